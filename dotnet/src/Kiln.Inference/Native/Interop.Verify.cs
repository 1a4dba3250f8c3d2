using System.Runtime.InteropServices;
using Microsoft.Win32.SafeHandles;

namespace Kiln.Native;

// verify.h.

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct NativeVerifyOptions
{
    public nuint StructSize;
    public NativeString* Images;
    public nuint ImageCount;
    public NativePredictOptions* Predict;
    public NativeInput* Inputs;
    public nuint InputCount;
    public NativeInput* ReferenceOutputs;
    public nuint ReferenceOutputCount;
    public NativeString Baseline;
    public NativeString ReferenceModel;
    public nint Progress;
    public nint ProgressUser;
    public DeviceKind ReferenceDevice;
    public int ReferenceDeviceIndex;
    public Precision ReferencePrecision;
    public int SkipLayers;
    public float WindowLow;
    public float WindowHigh;
    public NativeOptionalFloat MatchIou;
    public NativeOptionalFloat MaxError;
    public NativeOptionalFloat MinAgreement;
    public NativeOptionalFloat MaxScoreDifference;
}

[StructLayout(LayoutKind.Sequential)]
internal struct NativeVerificationInfo
{
    public nuint StructSize;
    public NativeString Summary;
    public NativeString Json;
    public int Passed;
    public int MeasureCount;
    public int LayerCount;
    public int DivergingLayer;
    public int NotFiniteLayer;
    public int OverflowingLayer;
}

[StructLayout(LayoutKind.Sequential)]
internal struct NativeVerifiedMeasure
{
    public nuint StructSize;
    public NativeString Name;
    public double Value;
    public double Limit;
    public int HigherIsBetter;
    public int Passed;
}

[StructLayout(LayoutKind.Sequential)]
internal struct NativeVerifiedLayer
{
    public nuint StructSize;
    public NativeString Name;
    public NativeString Op;
    public double Error;
    public double AddedError;
    public double LargestValue;
}

internal sealed class VerificationHandle() : SafeHandleZeroOrMinusOneIsInvalid(ownsHandle: true)
{
    protected override bool ReleaseHandle()
    {
        Interop.kiln_verification_release(handle);
        return true;
    }
}

internal static unsafe partial class Interop
{
    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_engine_verify(
        EngineHandle engine, in NativeVerifyOptions options, out VerificationHandle verification);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_predictor_verify(
        PredictorHandle predictor, in NativeVerifyOptions options, out VerificationHandle verification);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_engine_record_baseline(
        EngineHandle engine, in NativeVerifyOptions options, byte* folder, nuint folderSize);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_predictor_record_baseline(
        PredictorHandle predictor, in NativeVerifyOptions options, byte* folder, nuint folderSize);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_verify_baseline(
        byte* path,
        nuint pathSize,
        NativePredictorOptions* overrides,
        in NativeVerifyOptions options,
        out VerificationHandle verification);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_verification_get_info(
        VerificationHandle verification, ref NativeVerificationInfo info);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_verification_get_measure(
        VerificationHandle verification, int index, ref NativeVerifiedMeasure measure);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_verification_get_layer(
        VerificationHandle verification, int index, ref NativeVerifiedLayer layer);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern int kiln_verification_save_report(VerificationHandle verification, byte* path, nuint pathSize);

    [DllImport(Library, CallingConvention = Cdecl)]
    public static extern void kiln_verification_release(nint verification);
}
