using System.Runtime.InteropServices;

namespace Kiln.Native;

// The structs of kiln.h and runtime.h for calibration and overrides, field for field.

[StructLayout(LayoutKind.Sequential)]
internal struct NativeLayerPrecision
{
    public NativeString Layers;
    public Precision Precision;
    public int Reserved;
}

[StructLayout(LayoutKind.Sequential)]
internal struct NativeTensorRange
{
    public NativeString Tensor;
    public float Low;
    public float High;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct NativeSample
{
    public NativeInput* Inputs;
    public nuint InputCount;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct NativeCalibration
{
    public nuint StructSize;
    public NativeString Folder;
    public NativeSample* Samples;
    public nuint SampleCount;
    public NativeImageView* Images;
    public nuint ImageCount;
    public NativePredictorOptions* Preprocessing;
    public NativeString Cache;
    public CalibrationMethod Method;
    public float Percentile;
    public float AccuracyBudget;
    public float WindowLow;
    public float WindowHigh;
    public int Reserved;
}

[StructLayout(LayoutKind.Sequential)]
internal struct NativeRaisedLayer
{
    public NativeString Name;
    public NativeString Reason;
    public Precision Precision;
    public RaiseCause Cause;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct NativeCalibrationInfo
{
    public nuint StructSize;
    public nuint SampleCount;
    public NativeRaisedLayer* RaisedLayers;
    public nuint RaisedLayerCount;
    public NativeString AccuracyMeasure;
    public float AccuracyLoss;
    public int HasStaleScales;
}
