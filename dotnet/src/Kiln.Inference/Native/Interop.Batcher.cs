using System.Runtime.InteropServices;
using Microsoft.Win32.SafeHandles;

namespace Kiln.Native;

// batcher.h.

[StructLayout(LayoutKind.Sequential)]
internal struct NativeBatcherOptions
{
    public nuint StructSize;
    public long MaxBatchSize;
    public long MaxDelayMicroseconds;
    public int Capacity;
    public int Workers;
}

[StructLayout(LayoutKind.Sequential)]
internal struct NativeBatcherCounters
{
    public nuint StructSize;
    public long Waiting;
    public long Running;
    public long Requests;
    public long Runs;
}

internal sealed class BatcherHandle() : SafeHandleZeroOrMinusOneIsInvalid(ownsHandle: true)
{
    protected override bool ReleaseHandle()
    {
        Interop.kiln_batcher_release(handle);
        return true;
    }
}

internal static unsafe partial class Interop
{
    [UnmanagedFunctionPointer(Cdecl)]
    public delegate void CompletionCallback(nint user, int status, nint* outputs, nuint outputCount);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_batcher_create(
        EngineHandle engine, in NativeBatcherOptions options, out BatcherHandle batcher);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern void kiln_batcher_release(nint batcher);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_batcher_submit(
        BatcherHandle batcher, NativeInput* inputs, nuint inputCount, nint completion, nint user, out ulong id);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_batcher_cancel(BatcherHandle batcher, ulong id, out int cancelled);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_batcher_flush(BatcherHandle batcher);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_batcher_get_counters(BatcherHandle batcher, ref NativeBatcherCounters counters);
}
