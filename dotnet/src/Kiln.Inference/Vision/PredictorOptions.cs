using System.Drawing;
using Kiln.Native;

namespace Kiln;

/// <summary>
/// How to load a <see cref="Classifier"/>, <see cref="Detector"/> or <see cref="Segmenter"/>. Whatever is unset comes
/// from the plan, then from the model's metadata, and then from the preset. The model is given
/// <c>(pixel * Scale - Mean) / Std</c>, where a pixel runs from 0 to 255.
/// </summary>
public sealed class PredictorOptions : EngineOptions
{
    /// <summary>Which of its four tasks a <see cref="Detector"/>'s model does.</summary>
    public VisionTask Task { get; set; }

    /// <summary>A name for each class.</summary>
    public IReadOnlyList<string>? Labels { get; set; }

    /// <summary>A text file with a name for each class, one on each line.</summary>
    public string? LabelsFile { get; set; }

    /// <summary>The preprocessing that the model was trained with.</summary>
    public Preset Preset { get; set; }

    /// <summary>How a picture is fitted to the model's input.</summary>
    public ResizeKind Resize { get; set; }

    /// <summary>How pixels are resampled.</summary>
    public Interpolation Interpolation { get; set; }

    /// <summary>The channels that the model expects.</summary>
    public ColorOrder Color { get; set; }

    /// <summary>Where the channels of the model's input are.</summary>
    public TensorLayout InputLayout { get; set; }

    /// <summary>The input size of a model that takes any.</summary>
    public Size? InputSize { get; set; }

    /// <summary>What each pixel is multiplied by, such as <c>1f / 255</c>.</summary>
    public float? Scale { get; set; }

    /// <summary>What is then subtracted: one value, or three in the model's colour order.</summary>
    public IReadOnlyList<float>? Mean { get; set; }

    /// <summary>What the result is divided by: one value, or three in the model's colour order.</summary>
    public IReadOnlyList<float>? Std { get; set; }

    /// <summary>A letterbox's padding, as a pixel from 0 to 255.</summary>
    public float? Fill { get; set; }

    /// <summary>A model with a dynamic size is padded only to a multiple of this.</summary>
    public int? SizeMultiple { get; set; }

    /// <summary>The part of the shorter side that a centre crop keeps.</summary>
    public float? CropFraction { get; set; }

    /// <summary>How a detector lays out its output.</summary>
    public DetectorHead Head { get; set; }

    /// <summary>Where the classes of a segmenter's output are.</summary>
    public TensorLayout OutputLayout { get; set; }

    /// <summary>What the values of a classifier's or a segmenter's output are.</summary>
    public ScoreKind Scores { get; set; }

    /// <summary>The most detections in one picture or tile. The default is 300.</summary>
    public int? MaxDetections { get; set; }

    /// <summary>How many pictures or tiles share a run. The default, 0, is the model's fixed batch, or 1.</summary>
    public int BatchSize { get; set; }

    /// <summary>The size of picture to tune a model with a dynamic size for. Others still run.</summary>
    public Size? FrameSize { get; set; }

    internal unsafe NativePredictorOptions ToNative(NativeEngineOptions* engine, Pins pins)
    {
        string[] labels = [.. Labels ?? []];
        float[] mean = [.. Mean ?? []], std = [.. Std ?? []];
        if (Array.IndexOf(labels, null) is >= 0 and int missing)
        {
            throw new ArgumentException($"Labels[{missing}] is null.");
        }

        Interop.Check(Interop.kiln_predictor_options_init(out var native, (nuint)sizeof(NativePredictorOptions)));
        native.Engine = engine;
        native.Labels = pins.PinTexts(labels);
        native.LabelCount = (nuint)labels.Length;
        native.LabelsFile = pins.PinText(LabelsFile ?? "");
        native.Mean = (float*)pins.Pin(mean);
        native.MeanCount = (nuint)mean.Length;
        native.Std = (float*)pins.Pin(std);
        native.StdCount = (nuint)std.Length;
        native.Task = Task;
        native.Preset = Preset;
        native.Resize = Resize;
        native.Interpolation = Interpolation;
        native.Color = Color;
        native.InputLayout = InputLayout;
        native.InputSize = NativeOptionalSize.Of(InputSize);
        native.Scale = NativeOptionalFloat.Of(Scale);
        native.Fill = NativeOptionalFloat.Of(Fill);
        native.SizeMultiple = NativeOptionalInt.Of(SizeMultiple);
        native.CropFraction = NativeOptionalFloat.Of(CropFraction);
        native.Head = Head;
        native.OutputLayout = OutputLayout;
        native.Scores = Scores;
        native.MaxDetections = MaxDetections ?? native.MaxDetections;
        native.BatchSize = BatchSize;
        native.FrameSize = NativeOptionalSize.Of(FrameSize);
        return native;
    }
}
