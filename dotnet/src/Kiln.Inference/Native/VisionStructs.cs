using System.Drawing;
using System.Runtime.InteropServices;

namespace Kiln.Native;

// The structs of vision.h, field for field. Box, RotatedBox and Keypoint are laid out as C's are.

[StructLayout(LayoutKind.Sequential)]
internal struct NativeSize
{
    public int Width;
    public int Height;

    public readonly Size ToSize() => new(Width, Height);

    public static NativeSize Of(Size size) => new() { Width = size.Width, Height = size.Height };
}

[StructLayout(LayoutKind.Sequential)]
internal struct NativeRect
{
    public int X;
    public int Y;
    public int Width;
    public int Height;

    public readonly Rectangle ToRectangle() => new(X, Y, Width, Height);

    public static NativeRect Of(Rectangle r) => new() { X = r.X, Y = r.Y, Width = r.Width, Height = r.Height };
}

[StructLayout(LayoutKind.Sequential)]
internal struct NativeOptionalInt
{
    public int IsSet;
    public int Value;

    public static NativeOptionalInt Of(int? given) => given is { } value ? new() { IsSet = 1, Value = value } : default;
}

[StructLayout(LayoutKind.Sequential)]
internal struct NativeOptionalFloat
{
    public int IsSet;
    public float Value;

    public static NativeOptionalFloat Of(float? given) =>
        given is { } value ? new() { IsSet = 1, Value = value } : default;
}

[StructLayout(LayoutKind.Sequential)]
internal struct NativeOptionalSize
{
    public int IsSet;
    public NativeSize Value;

    public static NativeOptionalSize Of(Size? given) =>
        given is { } value ? new() { IsSet = 1, Value = NativeSize.Of(value) } : default;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct NativeImageView
{
    public nuint StructSize;
    public void* Data;
    public nuint ByteSize;
    public long Stride;
    public PixelFormat Format;
    public NativeSize Size;
    public int HasRegion;
    public NativeRect Region;
    public int HasWindow;
    public float WindowLow;
    public float WindowHigh;
    public int Reserved;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct NativePredictorOptions
{
    public nuint StructSize;
    public NativeEngineOptions* Engine;
    public NativeString* Labels;
    public nuint LabelCount;
    public NativeString LabelsFile;
    public float* Mean;
    public nuint MeanCount;
    public float* Std;
    public nuint StdCount;
    public VisionTask Task;
    public Preset Preset;
    public ResizeKind Resize;
    public Interpolation Interpolation;
    public ColorOrder Color;
    public TensorLayout InputLayout;
    public NativeOptionalSize InputSize;
    public NativeOptionalFloat Scale;
    public NativeOptionalFloat Fill;
    public NativeOptionalInt SizeMultiple;
    public NativeOptionalFloat CropFraction;
    public DetectorHead Head;
    public TensorLayout OutputLayout;
    public ScoreKind Scores;
    public int MaxDetections;
    public int BatchSize;
    public NativeOptionalSize FrameSize;
    public int Reserved;
}

[StructLayout(LayoutKind.Sequential)]
internal struct NativePredictOptions
{
    public nuint StructSize;
    public NativeOptionalFloat Confidence;
    public NativeOptionalFloat Iou;
    public int ClassAgnostic;
    public int TopK;
    public int Tiled;
    public NativeOptionalSize TileSize;
    public NativeOptionalInt TileOverlap;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct NativePredictorInfo
{
    public nuint StructSize;
    public NativeString* Labels;
    public nuint LabelCount;
    public NativeString DeviceName;
    public NativeString DeviceReason;
    public DeviceKind Device;
    public int DeviceIndex;
    public Precision Precision;
    public VisionTask Task;
    public NativeSize InputSize;
    public int BatchSize;
    public int WeightCount;
}

[StructLayout(LayoutKind.Sequential)]
internal struct NativeClassScore
{
    public int ClassId;
    public float Score;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct NativeDetection
{
    public nuint StructSize;
    public int ClassId;
    public float Score;
    public Box Box;
    public int HasRotatedBox;
    public RotatedBox RotatedBox;
    public Keypoint* Keypoints;
    public nuint KeypointCount;
    public byte* Mask;
    public nuint MaskSize;
    public NativeRect MaskBounds;
    public int HasMask;
    public int Reserved;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct NativePredictionView
{
    public nuint StructSize;
    public NativeString* Labels;
    public nuint LabelCount;
    public NativeClassScore* Classes;
    public nuint ClassCount;
    public NativeDetection** Detections;
    public nuint DetectionCount;
    public NativeTensorView ClassMap;
    public double PreprocessMs;
    public double InferenceMs;
    public double PostprocessMs;
    public double TotalMs;
    public NativeSize Size;
    public VisionTask Task;
    public int Reserved;
}

[StructLayout(LayoutKind.Sequential)]
internal struct NativeRegion
{
    public nuint StructSize;
    public long Area;
    public NativeRect Bounds;
    public float CenterX;
    public float CenterY;
    public int ClassId;
    public int Reserved;
}
