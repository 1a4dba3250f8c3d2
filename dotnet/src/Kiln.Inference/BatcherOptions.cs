namespace Kiln;

/// <summary>What a <see cref="Batcher"/> does with a request for which it has no room.</summary>
public enum WhenFull
{
    /// <summary>The request waits its turn, blocks no thread, and can be cancelled meanwhile.</summary>
    Wait,

    /// <summary>The task fails at once with <see cref="ErrorCode.QueueFull"/>.</summary>
    Throw,
}

/// <summary>How a <see cref="Batcher"/> gathers requests.</summary>
public sealed class BatcherOptions
{
    /// <summary>The most rows, on axis 0, that requests are joined into. With 1, each runs alone.</summary>
    public int MaxBatchSize { get; set; } = 8;

    /// <summary>How long a request waits for a batch to fill: 1 ms by default, and at most an hour.</summary>
    public TimeSpan MaxDelay { get; set; } = TimeSpan.FromMilliseconds(1);

    /// <summary>The most requests that wait or run.</summary>
    public int Capacity { get; set; } = 256;

    /// <summary>What happens to a request beyond <see cref="Capacity"/>.</summary>
    public WhenFull WhenFull { get; set; }

    /// <summary>The most runs at once. The default, 0, is the engine's number of contexts.</summary>
    public int Workers { get; set; }
}

/// <summary>What a <see cref="Batcher"/> holds now, and has done so far.</summary>
public sealed class BatcherCounters
{
    internal BatcherCounters(in Native.NativeBatcherCounters counters) =>
        (Waiting, Running, Requests, Runs) = (counters.Waiting, counters.Running, counters.Requests, counters.Runs);

    /// <summary>The requests that have room and have not started.</summary>
    public long Waiting { get; }

    /// <summary>The requests that have started and not ended.</summary>
    public long Running { get; }

    /// <summary>The requests that have been given room so far.</summary>
    public long Requests { get; }

    /// <summary>The runs of the model that have started so far.</summary>
    public long Runs { get; }
}
