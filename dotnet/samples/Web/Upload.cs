using System.Buffers;
using System.IO.Pipelines;

namespace Kiln.Samples.Web;

/// <summary>A request's body, in pooled memory.</summary>
internal sealed class Upload : IDisposable
{
    private byte[] _buffer = [];
    private int _length;

    public ReadOnlyMemory<byte> Bytes => _buffer.AsMemory(0, _length);

    /// <exception cref="RefusalException">The body is too large or too slow, or the server is stopping.</exception>
    public async Task Receive(HttpRequest request, Settings settings, CancellationToken stopping)
    {
        if (request.ContentType?.StartsWith("multipart/", StringComparison.OrdinalIgnoreCase) == true)
        {
            throw new RefusalException(415, "Send the file itself as the body, not a form: curl --data-binary @FILE.");
        }

        CheckLength(request.ContentLength ?? 0, settings.MaxBytes);
        PipeReader body = request.BodyReader;
        using var deadline = CancellationTokenSource.CreateLinkedTokenSource(stopping);
        deadline.CancelAfter(settings.UploadTimeout);
        using CancellationTokenRegistration interruption = deadline.Token.Register(body.CancelPendingRead);
        ReadResult read;
        do
        {
            read = await body.ReadAsync(CancellationToken.None);
            try
            {
                CheckLength(_length + read.Buffer.Length, settings.MaxBytes);
                Append(read.Buffer);
            }
            finally
            {
                body.AdvanceTo(read.Buffer.End);
            }

            if (!read.IsCompleted && deadline.IsCancellationRequested)
            {
                throw stopping.IsCancellationRequested
                    ? new RefusalException(503, "The server is stopping.")
                    : new RefusalException(408, $"The upload took more than {settings.UploadTimeout.TotalSeconds} s.");
            }
        }
        while (!read.IsCompleted);
    }

    public void Dispose()
    {
        ArrayPool<byte>.Shared.Return(_buffer);
        (_buffer, _length) = ([], 0);
    }

    private static void CheckLength(long length, int most)
    {
        if (length > most)
        {
            throw new RefusalException(413, $"The file is larger than the limit of {most:N0} bytes.");
        }
    }

    // It grows with what arrives, not with what the client promised. The pool's sizes are powers of two.
    private void Append(in ReadOnlySequence<byte> part)
    {
        int length = _length + (int)part.Length;
        if (length > _buffer.Length)
        {
            byte[] larger = ArrayPool<byte>.Shared.Rent(length);
            Bytes.CopyTo(larger);
            ArrayPool<byte>.Shared.Return(_buffer);
            _buffer = larger;
        }

        part.CopyTo(_buffer.AsSpan(_length));
        _length = length;
    }
}
