using System.Diagnostics;

namespace Kiln.Samples.Web;

/// <summary>An upload on its way to a worker. It stays compressed until then, so a long queue costs little.</summary>
internal sealed class Job(string? name, ReadOnlyMemory<byte> file, long pixels)
{
    private readonly long _start = Stopwatch.GetTimestamp();

    public string? Name { get; } = name;

    /// <summary>Valid until <see cref="Result"/> is set.</summary>
    public ReadOnlyMemory<byte> File { get; } = file;

    public long Pixels { get; } = pixels;

    public TimeSpan Age => Stopwatch.GetElapsedTime(_start);

    public TaskCompletionSource<Answer> Result { get; } = new(TaskCreationOptions.RunContinuationsAsynchronously);
}
