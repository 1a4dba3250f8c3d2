using System.Runtime.InteropServices;
using System.Text;

namespace Kiln.Native;

// The structs of kiln.h and runtime.h, field for field.

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct NativeString
{
    public byte* Data;
    public nuint Size;

    public override readonly string ToString() => Size == 0 ? "" : Encoding.UTF8.GetString(Data, checked((int)Size));
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct NativeTensorView
{
    public ElementType ElementType;
    public int Rank;
    public long* Shape;
    public void* Data;
    public nuint ByteSize;
}

[StructLayout(LayoutKind.Sequential)]
internal struct NativeInput
{
    public NativeString Name;
    public NativeTensorView Tensor;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct NativeInputShape
{
    public NativeString Name;
    public long* Shape;
    public nuint Rank;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct NativeProfile
{
    public NativeInputShape* Min;
    public nuint MinCount;
    public NativeInputShape* Opt;
    public nuint OptCount;
    public NativeInputShape* Max;
    public nuint MaxCount;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct NativeTensorInfo
{
    public NativeString Name;
    public ElementType ElementType;
    public int Rank;
    public long* Shape;
    public NativeString* DimensionNames;
    public long* OptShape;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct NativeEngineOptions
{
    public nuint StructSize;
    public DeviceKind Device;
    public int DeviceIndex;
    public Precision Precision;
    public int Threads;
    public int OptimizationLevel;
    public int AllowExternalLinks;
    public NativeInputShape* Shapes;
    public nuint ShapeCount;
    public NativeString CacheDirectory;
    public nint Progress;
    public void* ProgressUser;
    public NativeProfile* Profiles;
    public nuint ProfileCount;
    public nuint WorkspaceLimit;
    public NativeString TimingCache;
    public NativeString* Targets;
    public nuint TargetCount;
    public NativeString* DebugTensors;
    public nuint DebugTensorCount;
    public int WarmupRuns;
    public int MaxContexts;
    public nint* CustomOperators;
    public nuint CustomOperatorCount;
    public NativeCalibration* Calibration;
    public NativeLayerPrecision* LayerPrecisions;
    public nuint LayerPrecisionCount;
    public NativeTensorRange* Ranges;
    public nuint RangeCount;
    public int Deterministic;
    public int Reserved;
}

[StructLayout(LayoutKind.Sequential)]
internal struct NativeEngineInfo
{
    public nuint StructSize;
    public DeviceKind Device;
    public int DeviceIndex;
    public Precision Precision;
    public int InputCount;
    public int OutputCount;
    public int MetadataCount;
    public NativeString DeviceName;
    public NativeString DeviceReason;
    public int WeightCount;
    public int ProfileCount;
    public int LayerCount;
    public int MaxContexts;
}

[StructLayout(LayoutKind.Sequential)]
internal struct NativeMemoryUsage
{
    public nuint StructSize;
    public nuint WeightBytes;
    public nuint ActivationBytes;
    public nuint OutputBytes;
    public nuint ModelBytes;
    public nuint ContextCount;
}

[StructLayout(LayoutKind.Sequential)]
internal struct NativeLayerInfo
{
    public nuint StructSize;
    public NativeString Name;
    public NativeString Operation;
    public NativeString Kernel;
}

internal enum MemoryKind
{
    Host = 0,
    Device = 1,
}
