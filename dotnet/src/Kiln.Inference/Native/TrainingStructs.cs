using System.Runtime.InteropServices;

namespace Kiln.Native;

// The types of train.h and train_files.h, field for field.

internal enum Fill
{
    Constant = 0,
    Uniform = 1,
    Normal = 2,
    Range = 3,
}

[Flags]
internal enum TrainModes
{
    None = 0,
    NoGrad = 1,
    Anomalies = 2,
}

internal enum LayerKind
{
    Linear = 1,
    Conv2d = 2,
    ConvTranspose2d = 3,
    BatchNorm = 4,
    LayerNorm = 5,
    Embedding = 6,
    Dropout = 7,
}

internal enum OptimizerKind
{
    Sgd = 1,
    Adam = 2,
    AdamW = 3,
}

internal enum ScheduleKind
{
    Constant = 0,
    Step = 1,
    Linear = 2,
    Cosine = 3,
}

[StructLayout(LayoutKind.Sequential)]
internal struct NativeDevice
{
    public DeviceKind Kind;
    public int Index;

    public static NativeDevice Of(Device device) => new() { Kind = device.Kind, Index = device.Index };
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct NativeVariableInfo
{
    public nuint StructSize;
    public ulong Identity;
    public ElementType ElementType;
    public int Rank;
    public fixed long Shape[8];
    public NativeDevice Device;
    public int RequiresGrad;
    public int Reserved;
}

[StructLayout(LayoutKind.Sequential)]
internal struct NativeTrainMemory
{
    public nuint StructSize;
    public ulong InUse;
    public ulong Cached;
    public ulong Peak;
}

[StructLayout(LayoutKind.Sequential)]
internal struct NativePair
{
    public long Height;
    public long Width;
}

[StructLayout(LayoutKind.Sequential)]
internal struct NativeLayerOptions
{
    public nuint StructSize;
    public LayerKind Kind;
    public int Bias;
    public long Inputs;
    public long Outputs;
    public NativePair Window;
    public NativePair Stride;
    public NativePair Padding;
    public NativePair Dilation;
    public NativePair OutputPadding;
    public long Groups;
    public double Epsilon;
    public double Momentum;
    public double Rate;
}

[StructLayout(LayoutKind.Sequential)]
internal struct NativeOptimizerOptions
{
    public nuint StructSize;
    public OptimizerKind Kind;
    public int Nesterov;
    public double LearningRate;
    public double WeightDecay;
    public double Momentum;
    public double Beta1;
    public double Beta2;
    public double Epsilon;
    public double MaxGradientNorm;
    public ScheduleKind Schedule;
    public int Reserved;
    public long WarmupSteps;
    public long ScheduleSteps;
    public double ScheduleFactor;
}

[StructLayout(LayoutKind.Sequential)]
internal struct NativeOptimizerInfo
{
    public nuint StructSize;
    public long Steps;
    public double LearningRate;
    public double ScheduledRate;
    public double LossScale;
}

[StructLayout(LayoutKind.Sequential)]
internal struct NativeStepOptions
{
    public nuint StructSize;
    public Precision Precision;
    public int OptimizationLevel;
}

[StructLayout(LayoutKind.Sequential)]
internal struct NativeNamedVariable
{
    public NativeString Name;
    public nint Variable;
}

[StructLayout(LayoutKind.Sequential)]
internal struct NativeMetadataEntry
{
    public NativeString Key;
    public NativeString Value;
}

[StructLayout(LayoutKind.Sequential)]
internal struct NativeCheckpointInfo
{
    public nuint StructSize;
    public int TensorCount;
    public int MetadataCount;
    public int HasOptimizer;
    public int Reserved;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct NativeExportInput
{
    public NativeString Name;
    public nint Example;
    public NativeString* DimensionNames;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct NativeExport
{
    public nuint StructSize;
    public nint Function;
    public void* User;
    public NativeExportInput* Inputs;
    public nuint InputCount;
    public NativeString* OutputNames;
    public nuint OutputCount;
    public NativeNamedVariable* Weights;
    public nuint WeightCount;
    public NativeMetadataEntry* Metadata;
    public nuint MetadataCount;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct NativeOnnxLayerOptions
{
    public nuint StructSize;
    public NativeString* Outputs;
    public nuint OutputCount;
    public int WithoutHead;
    public int AllowExternalLinks;
}

[StructLayout(LayoutKind.Sequential)]
internal struct NativeOnnxLayerInfo
{
    public nuint StructSize;
    public int InputCount;
    public int OutputCount;
    public int MetadataCount;
    public int Reserved;
}
