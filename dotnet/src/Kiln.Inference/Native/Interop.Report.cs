using System.Runtime.InteropServices;

namespace Kiln.Native;

// report.h.

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct NativeTimingReport
{
    public nuint StructSize;
    public double* LayerMilliseconds;
    public nuint LayerTimeCount;
    public double* RunMilliseconds;
    public nuint RunCount;
    public NativeString Caption;
}

internal static unsafe partial class Interop
{
    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_engine_save_timing_report(
        EngineHandle engine, in NativeTimingReport report, byte* path, nuint pathSize);
}
