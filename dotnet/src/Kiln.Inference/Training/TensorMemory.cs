using Kiln.Native;

namespace Kiln.Training;

/// <summary>The memory that Kiln holds for tensors at one moment, in bytes. Engines and arrays are not in it.</summary>
public readonly record struct TensorMemory
{
    private TensorMemory(NativeTrainMemory memory)
    {
        InUse = (long)memory.InUse;
        Cached = (long)memory.Cached;
        Peak = (long)memory.Peak;
    }

    /// <summary>In tensors and their histories.</summary>
    public long InUse { get; }

    /// <summary>Freed, and kept for reuse. It is never more than <see cref="Peak"/>.</summary>
    public long Cached { get; }

    /// <summary>The most in use since the last <see cref="Trim"/>.</summary>
    public long Peak { get; }

    /// <summary>The memory on one device, or the sums over every device in use.</summary>
    public static unsafe TensorMemory Of(Device? device = null)
    {
        Interop.EnsureLoaded();
        var native = NativeDevice.Of(device ?? default);
        var memory = new NativeTrainMemory { StructSize = (nuint)sizeof(NativeTrainMemory) };
        Interop.Check(Interop.kiln_train_get_memory(device is null ? null : &native, ref memory));
        return new(memory);
    }

    /// <summary>Collects the tensors that nothing refers to, and gives back what every device has cached.</summary>
    public static void Trim()
    {
        Interop.EnsureLoaded();
        Reclaimer.Reset();
        Interop.kiln_train_trim_memory();
    }
}
