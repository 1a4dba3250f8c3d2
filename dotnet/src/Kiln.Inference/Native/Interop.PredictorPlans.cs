using System.Runtime.InteropServices;

namespace Kiln.Native;

// Plans and refitting for predictors.
internal static unsafe partial class Interop
{
    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_get_model_kind(byte* path, nuint pathSize, out ModelKind kind);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_predictor_inspect(PredictorHandle predictor, out TextHandle json);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_predictor_save(PredictorHandle predictor, byte* path, nuint pathSize);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_predictor_export_qdq(PredictorHandle predictor, byte* path, nuint pathSize);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_predictor_save_bytes(PredictorHandle predictor, out TensorHandle plan);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_predictor_get_weight(PredictorHandle predictor, int index, out NativeTensorInfo info);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_predictor_refit(
        PredictorHandle predictor, NativeInput* weights, nuint weightCount, out PredictorHandle refitted);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_predictor_refit_from(
        PredictorHandle predictor, byte* path, nuint pathSize, out PredictorHandle refitted);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_predictor_refit_from_bytes(
        PredictorHandle predictor, byte* model, nuint modelSize, out PredictorHandle refitted);
}
