namespace Kiln.Samples.Web;

/// <summary>Why a request gets no result: an HTTP status, and a message for the client.</summary>
internal sealed class RefusalException(int status, string message) : Exception(message)
{
    public int Status { get; } = status;
}
