using System.Runtime.InteropServices;
using Kiln.Native;

namespace Kiln;

/// <summary>
/// A bounded queue that joins waiting requests along axis 0 and runs them as one. The model must compute each row from
/// that row alone. Any number of threads may use it at once, and it works even after its engine is disposed.
/// </summary>
public sealed class Batcher : IDisposable
{
    private readonly BatcherHandle _handle;
    private readonly IReadOnlyList<TensorInfo> _outputs;

    // It is never disposed: it holds no handle, and requests may still be waiting on it.
    private readonly SemaphoreSlim? _room;
    private int _disposed;

    /// <summary>Makes a queue for an engine. Its threads start when they are first needed.</summary>
    /// <exception cref="KilnException">
    /// An option is out of range, or the batch is not the first size of every input and output.
    /// </exception>
    /// <exception cref="ObjectDisposedException">The engine was disposed.</exception>
    public Batcher(Engine engine, BatcherOptions? options = null)
    {
        _outputs = (engine ?? throw new ArgumentNullException(nameof(engine))).Outputs;
        options ??= new();
        if (options.WhenFull is not (WhenFull.Wait or WhenFull.Throw))
        {
            throw new ArgumentException($"WhenFull must be Wait or Throw, not {options.WhenFull}.", nameof(options));
        }

        var native = new NativeBatcherOptions
        {
            StructSize = (nuint)Marshal.SizeOf<NativeBatcherOptions>(),
            MaxBatchSize = options.MaxBatchSize,
            MaxDelayMicroseconds = options.MaxDelay.Ticks / (TimeSpan.TicksPerMillisecond / 1000),
            Capacity = options.Capacity,
            Workers = options.Workers,
        };
        Interop.Check(Interop.kiln_batcher_create(engine.Handle, native, out _handle));
        _room = options.WhenFull == WhenFull.Wait ? new SemaphoreSlim(native.Capacity) : null;
    }

    /// <summary>The counters at this moment.</summary>
    /// <exception cref="ObjectDisposedException">The batcher was disposed.</exception>
    public BatcherCounters Counters
    {
        get
        {
            var counters = new NativeBatcherCounters { StructSize = (nuint)Marshal.SizeOf<NativeBatcherCounters>() };
            Interop.Check(Interop.kiln_batcher_get_counters(Handle, ref counters));
            return new(counters);
        }
    }

    private bool IsDisposed => Volatile.Read(ref _disposed) != 0;

    private BatcherHandle Handle => IsDisposed ? throw new ObjectDisposedException(nameof(Batcher)) : _handle;

    /// <inheritdoc cref="Engine.RunAsync(Tensor, CancellationToken)"/>
    public Task<RunOutputs> RunAsync(Tensor input, CancellationToken cancellationToken = default) =>
        RunAsync([input ?? throw new ArgumentNullException(nameof(input))], cancellationToken);

    /// <inheritdoc cref="Engine.RunAsync(IReadOnlyList{Tensor}, CancellationToken)"/>
    public Task<RunOutputs> RunAsync(IReadOnlyList<Tensor> inputs, CancellationToken cancellationToken = default)
    {
        var named = new (string, Tensor)[(inputs ?? throw new ArgumentNullException(nameof(inputs))).Count];
        for (int i = 0; i < named.Length; i++)
        {
            named[i] = ("", inputs[i] ?? throw new ArgumentException($"Input {i} is null.", nameof(inputs)));
        }

        return Start(named, cancellationToken);
    }

    /// <inheritdoc cref="Engine.RunAsync(IReadOnlyDictionary{string, Tensor}, CancellationToken)"/>
    public Task<RunOutputs> RunAsync(
        IReadOnlyDictionary<string, Tensor> inputs, CancellationToken cancellationToken = default)
    {
        var named = new List<(string, Tensor)>();
        foreach (KeyValuePair<string, Tensor> input in inputs ?? throw new ArgumentNullException(nameof(inputs)))
        {
            // The C ABI would take an empty name to mean "by position".
            if (string.IsNullOrEmpty(input.Key))
            {
                throw new ArgumentException("An input's name is empty.", nameof(inputs));
            }

            _ = input.Value ?? throw new ArgumentException($"Input '{input.Key}' is null.", nameof(inputs));
            named.Add((input.Key, input.Value));
        }

        return Start([.. named], cancellationToken);
    }

    /// <summary>Ends the delay of the requests now waiting. It does not wait for them.</summary>
    /// <exception cref="ObjectDisposedException">The batcher was disposed.</exception>
    public void Flush() => Interop.Check(Interop.kiln_batcher_flush(Handle));

    /// <summary>Returns at once, and takes no more requests. Those already made still run, undelayed.</summary>
    public void Dispose()
    {
        if (Interlocked.Exchange(ref _disposed, 1) == 0)
        {
            _ = Interop.kiln_batcher_flush(_handle);
            _handle.Dispose();
        }
    }

    private Task<RunOutputs> Start((string Name, Tensor Tensor)[] inputs, CancellationToken cancellationToken)
    {
        // Each request holds the native queue until it ends, so that it can still get room or be cancelled.
        bool isHeld = false;
        Handle.DangerousAddRef(ref isHeld);
        return RunHeldAsync(inputs, cancellationToken);
    }

    private async Task<RunOutputs> RunHeldAsync((string, Tensor)[] inputs, CancellationToken cancellationToken)
    {
        SemaphoreSlim? taken = null;
        try
        {
            cancellationToken.ThrowIfCancellationRequested();
            if (_room is not null)
            {
                await _room.WaitAsync(cancellationToken).ConfigureAwait(false);
                taken = _room;
            }

            using var pins = new Pins();
            QueuedRequest request = Submit(inputs, pins);
            using CancellationTokenRegistration registration = cancellationToken.Register(request.Cancel);
            return new RunOutputs(_outputs, await request.Outputs.ConfigureAwait(false));
        }
        catch (KilnException e) when (e.Code == ErrorCode.Cancelled && cancellationToken.IsCancellationRequested)
        {
            throw new OperationCanceledException(cancellationToken);
        }
        finally
        {
            taken?.Release();
            _handle.DangerousRelease();
        }
    }

    private QueuedRequest Submit((string Name, Tensor Tensor)[] inputs, Pins pins)
    {
        var native = new NativeInput[inputs.Length];
        for (int i = 0; i < inputs.Length; i++)
        {
            native[i].Name = inputs[i].Name.Length > 0 ? pins.PinText(inputs[i].Name) : default;
            native[i].Tensor = inputs[i].Tensor.ToNative(pins);
        }

        var request = new QueuedRequest(_handle, native);
        if (IsDisposed)
        {
            _ = Interop.kiln_batcher_flush(_handle);
        }

        return request;
    }
}
