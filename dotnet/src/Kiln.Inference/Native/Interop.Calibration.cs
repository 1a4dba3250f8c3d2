using System.Runtime.InteropServices;

namespace Kiln.Native;

// What calibration found.
internal static partial class Interop
{
    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_engine_get_calibration(EngineHandle engine, ref NativeCalibrationInfo info);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_predictor_get_calibration(PredictorHandle predictor, ref NativeCalibrationInfo info);
}
