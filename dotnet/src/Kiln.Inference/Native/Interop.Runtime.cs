using System.Runtime.InteropServices;

namespace Kiln.Native;

// runtime.h. Callbacks are delegates that their owners keep alive, so none has a user pointer or a release function.
internal static unsafe partial class Interop
{
    [UnmanagedFunctionPointer(Cdecl)]
    public delegate void LogCallback(void* user, KilnLogLevel level, NativeString* message);

    [UnmanagedFunctionPointer(Cdecl)]
    public delegate void ProfilerCallback(void* user, double* layerMilliseconds, nuint layerCount);

    [UnmanagedFunctionPointer(Cdecl)]
    public delegate void DebugCallback(void* user, NativeInput* tensor);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_set_logger(KilnLogLevel least, LogCallback? callback, nint user, nint release);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_engine_save(EngineHandle engine, byte* path, nuint pathSize);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_engine_export_qdq(EngineHandle engine, byte* path, nuint pathSize);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_engine_save_bytes(EngineHandle engine, out TensorHandle plan);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_engine_get_profile(
        EngineHandle engine, int profile, int input, long* min, long* opt, long* max, nuint rank);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_engine_get_weight(EngineHandle engine, int index, out NativeTensorInfo info);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_engine_refit(
        EngineHandle engine, NativeInput* weights, nuint weightCount, out EngineHandle refitted);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_engine_refit_from(
        EngineHandle engine, byte* path, nuint pathSize, out EngineHandle refitted);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_engine_refit_from_bytes(
        EngineHandle engine, byte* model, nuint modelSize, out EngineHandle refitted);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_engine_get_memory(EngineHandle engine, ref NativeMemoryUsage usage);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_engine_get_layer(EngineHandle engine, int index, ref NativeLayerInfo info);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_context_create(EngineHandle engine, out ContextHandle context);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern void kiln_context_release(nint context);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_context_set_input(ContextHandle context, in NativeInput input, MemoryKind memory);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_context_set_output(
        ContextHandle context, byte* name, nuint nameSize, nint data, nuint byteSize, MemoryKind memory);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_context_get_shape(
        ContextHandle context, byte* name, nuint nameSize, long* shape, nuint capacity, ref nuint rank);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_context_check_ready(ContextHandle context);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_context_run(ContextHandle context);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_context_enqueue(ContextHandle context, nint stream);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_context_synchronize(ContextHandle context);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_context_set_profiler(
        ContextHandle context, ProfilerCallback? callback, nint user, nint release);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_context_set_debug_listener(
        ContextHandle context, DebugCallback? callback, nint user, nint release);
}
