using System.Runtime.InteropServices;

namespace Kiln.Native;

/// <summary>The C ABI. Functions keep their C names, so that the two can be read side by side.</summary>
internal static unsafe partial class Interop
{
    private const string Library = "kiln";
    private const string Release = "0.1.0";
    private const int AbiVersion = 5;
    private const CallingConvention Cdecl = CallingConvention.Cdecl;

    private static volatile bool s_loaded;

    [UnmanagedFunctionPointer(Cdecl)]
    public delegate int ProgressCallback(void* user, NativeString* stage, int done, int total);

    /// <summary>Precedes any call that takes no handle. A static constructor would bury the message.</summary>
    public static void EnsureLoaded()
    {
        if (s_loaded)
        {
            return;
        }

        NativeString release;
        try
        {
            kiln_version(out release);
        }
        catch (Exception e) when (e is DllNotFoundException or BadImageFormatException or EntryPointNotFoundException)
        {
            throw new KilnException(
                ErrorCode.NativeLibrary, $"Cannot load Kiln's native library. {Remedy} The system said: {e.Message}", e);
        }

        int abi = kiln_abi_version();
        string halves =
            $"Kiln.Inference.dll is from release {Release} (ABI {AbiVersion}), and {FileName} from {release} (ABI {abi})";
        if (!Version.TryParse(release.ToString(), out Version? native) || native < new Version(Release) || abi < AbiVersion)
        {
            throw new KilnException(
                ErrorCode.NativeLibrary, $"{halves}, which is too old for it. Deploy both from the same package.");
        }

        if (kiln_require_abi(AbiVersion) != 0)
        {
            kiln_last_error(out NativeString reason);
            throw new KilnException(ErrorCode.NativeLibrary, $"{halves}, which refuses it: {reason}");
        }

        s_loaded = true;
    }

    /// <summary>Throws the failure of the call that this thread just made.</summary>
    public static void Check(int status)
    {
        if (status != 0)
        {
            kiln_last_error(out NativeString message);
            throw new KilnException((ErrorCode)status, message.ToString());
        }
    }

    private static string FileName => RuntimeInformation.IsOSPlatform(OSPlatform.Windows) ? "kiln.dll" : "libkiln.so";

    private static string Remedy => RuntimeInformation.ProcessArchitecture == Architecture.X64
        ? $"Put {FileName} in '{AppContext.BaseDirectory}'. If it is there, it is damaged or is not Kiln's: copy it again."
        : $"It needs an x64 process, and this one is {RuntimeInformation.ProcessArchitecture}. Set PlatformTarget to x64.";

    [DllImport(Library, CallingConvention = Cdecl)]
    private static extern void kiln_version(out NativeString version);

    [DllImport(Library, CallingConvention = Cdecl)]
    private static extern int kiln_abi_version();

    [DllImport(Library, CallingConvention = Cdecl)]
    private static extern int kiln_require_abi(int version);

    [DllImport(Library, CallingConvention = Cdecl)]
    private static extern void kiln_last_error(out NativeString message);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_doctor(out TextHandle json);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_text_get(TextHandle text, out NativeString content);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern void kiln_text_release(nint text);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_tensor_load(byte* path, nuint pathSize, out TensorHandle tensor);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_tensor_save(in NativeTensorView tensor, byte* path, nuint pathSize);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_tensor_get(TensorHandle tensor, out NativeTensorView view);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern void kiln_tensor_release(nint tensor);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_engine_options_init(out NativeEngineOptions options, nuint structSize);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_engine_load(
        byte* path, nuint pathSize, in NativeEngineOptions options, out EngineHandle engine);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_engine_load_bytes(
        byte* model, nuint modelSize, in NativeEngineOptions options, out EngineHandle engine);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern void kiln_engine_release(nint engine);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_engine_get_info(EngineHandle engine, ref NativeEngineInfo info);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_engine_get_input(EngineHandle engine, int index, out NativeTensorInfo info);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_engine_get_output(EngineHandle engine, int index, out NativeTensorInfo info);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_engine_get_metadata(
        EngineHandle engine, int index, out NativeString key, out NativeString value);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_engine_inspect(EngineHandle engine, out TextHandle json);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_engine_run(
        EngineHandle engine, NativeInput* inputs, nuint inputCount, nint* outputs, nuint outputCount);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_engine_run_into(
        EngineHandle engine, NativeInput* inputs, nuint inputCount, NativeInput* outputs, nuint outputCount);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_image_load(byte* path, nuint pathSize, out ImageHandle image);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_image_decode(byte* file, nuint fileSize, out ImageHandle image);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_image_get(ImageHandle image, ref NativeImageView view);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern void kiln_image_release(nint image);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_image_check(in NativeImageView image);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_image_save(in NativeImageView image, byte* path, nuint pathSize);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_image_encode(in NativeImageView image, ImageEncoding encoding, out TensorHandle file);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_image_copy(
        in NativeImageView image, void* buffer, nuint bufferSize, long stride, PixelFormat format);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_predictor_options_init(out NativePredictorOptions options, nuint structSize);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_predict_options_init(out NativePredictOptions options, nuint structSize);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_predictor_load(
        byte* path, nuint pathSize, in NativePredictorOptions options, out PredictorHandle predictor);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_predictor_load_bytes(
        byte* model, nuint modelSize, in NativePredictorOptions options, out PredictorHandle predictor);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern void kiln_predictor_release(nint predictor);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_predictor_get_info(PredictorHandle predictor, ref NativePredictorInfo info);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_predictor_predict(
        PredictorHandle predictor, NativeImageView* images, nuint count, in NativePredictOptions options,
        nint* predictions);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_predictor_preprocess(
        PredictorHandle predictor, in NativeImageView image, out TensorHandle tensor);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_prediction_get(PredictionHandle prediction, ref NativePredictionView view);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern void kiln_prediction_release(nint prediction);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_draw_overlay(
        in NativeImageView image, in NativePredictionView prediction, out ImageHandle overlay);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_class_areas(in NativeTensorView classMap, long* areas, nuint classCount);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_find_regions(
        in NativeTensorView classMap, long minArea, out RegionsHandle regions, out nuint count);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_regions_get(RegionsHandle regions, nuint index, ref NativeRegion region);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern void kiln_regions_release(nint regions);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_pinned_buffer_create(nuint size, out PinnedBufferHandle buffer, out nint data);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern void kiln_pinned_buffer_release(nint buffer);
}
