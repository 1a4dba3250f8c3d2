using Kiln.Native;

namespace Kiln;

/// <summary>
/// What to run a model on, and what to compare it with. The reference is <see cref="Baseline"/>, or
/// <see cref="ReferenceOutputs"/>, or else a second engine. A limit that is null suits the less exact precision.
/// </summary>
public sealed class VerifyOptions
{
    /// <summary>For a predictor: image files, and folders of them.</summary>
    public IReadOnlyList<string>? Images { get; set; }

    /// <summary>For an engine: its inputs. Those that are left out are seeded random values.</summary>
    public IReadOnlyDictionary<string, Tensor>? Inputs { get; set; }

    /// <summary>
    /// The least score of a detection, or of a one-channel mask's pixel. A classifier's image counts only if the
    /// reference is this sure.
    /// </summary>
    public float? Confidence { get; set; }

    /// <inheritdoc cref="DetectOptions.Iou"/>
    public float? Iou { get; set; }

    /// <inheritdoc cref="DetectOptions.ClassAgnostic"/>
    public bool ClassAgnostic { get; set; }

    /// <inheritdoc cref="DetectOptions.Tiling"/>
    public Tiling? Tiling { get; set; }

    /// <summary>The images' sample values that become black and white.</summary>
    public (float Low, float High)? Window { get; set; }

    /// <summary>The least overlap of two boxes that are one object. The default is 0.8.</summary>
    public float? MatchIou { get; set; }

    /// <summary>A folder that <c>RecordBaseline</c> wrote. It has its own inputs and thresholds.</summary>
    public string? Baseline { get; set; }

    /// <summary>Saved outputs for <see cref="Inputs"/>, such as another runtime's.</summary>
    public IReadOnlyDictionary<string, Tensor>? ReferenceOutputs { get; set; }

    /// <summary>The second engine's ONNX file or plan. The default is the same model.</summary>
    public string? ReferenceModel { get; set; }

    /// <summary>The second engine's device. The default is the CPU.</summary>
    public Device ReferenceDevice { get; set; } = Device.Cpu;

    /// <summary>The second engine's precision. The default is FP32.</summary>
    public Precision ReferencePrecision { get; set; } = Precision.Fp32;

    /// <summary>The limit on an output's error: the L2 norm of the difference, over the reference's.</summary>
    public float? MaxError { get; set; }

    /// <summary>The limit on each task measure, such as top-1 agreement or Dice.</summary>
    public float? MinAgreement { get; set; }

    /// <summary>The limit on the change in a class's or a detection's score.</summary>
    public float? MaxScoreDifference { get; set; }

    /// <summary>Measures neither the error nor the time of each layer, which is quicker.</summary>
    public bool SkipLayers { get; set; }

    /// <summary>Called on the calling thread. If it throws, the work stops, and that exception is rethrown.</summary>
    public Action<LoadProgress>? Progress { get; set; }

    /// <summary>Stops the work between two inputs, with an <see cref="OperationCanceledException"/>.</summary>
    public CancellationToken CancellationToken { get; set; }

    /// <summary>Makes a native call with these options, and throws if it fails.</summary>
    internal unsafe void Call(Func<NativeVerifyOptions, Pins, int> call)
    {
        CancellationToken.ThrowIfCancellationRequested();
        Interop.EnsureLoaded();
        using var pins = new Pins();
        var relay = new ProgressRelay(Progress, CancellationToken);
        NativePredictOptions predict = Predictor.CallOptions(Confidence, Tiling) with
        {
            Iou = NativeOptionalFloat.Of(Iou),
            ClassAgnostic = ClassAgnostic ? 1 : 0,
        };
        string[] images = [.. (Images ?? []).Select(path => path ?? throw new ArgumentException("An image is null."))];
        NativeInput[] inputs = Inputs is null ? [] : Engine.ByName(Inputs, "Input", nameof(Inputs), pins);
        NativeInput[] outputs =
            ReferenceOutputs is null ? [] : Engine.ByName(ReferenceOutputs, "Output", nameof(ReferenceOutputs), pins);
        var native = new NativeVerifyOptions
        {
            StructSize = (nuint)sizeof(NativeVerifyOptions),
            Images = pins.PinTexts(images),
            ImageCount = (nuint)images.Length,
            Predict = &predict,
            Inputs = (NativeInput*)pins.Pin(inputs),
            InputCount = (nuint)inputs.Length,
            ReferenceOutputs = (NativeInput*)pins.Pin(outputs),
            ReferenceOutputCount = (nuint)outputs.Length,
            Baseline = PinPath(Baseline, nameof(Baseline), pins),
            ReferenceModel = PinPath(ReferenceModel, nameof(ReferenceModel), pins),
            Progress = relay.FunctionPointer,
            ReferenceDevice = ReferenceDevice.Kind,
            ReferenceDeviceIndex = ReferenceDevice.Index,
            ReferencePrecision = ReferencePrecision,
            SkipLayers = SkipLayers ? 1 : 0,
            WindowLow = Window?.Low ?? 0,
            WindowHigh = Window?.High ?? 0,
            MatchIou = NativeOptionalFloat.Of(MatchIou),
            MaxError = NativeOptionalFloat.Of(MaxError),
            MinAgreement = NativeOptionalFloat.Of(MinAgreement),
            MaxScoreDifference = NativeOptionalFloat.Of(MaxScoreDifference),
        };
        int status = call(native, pins);
        relay.Finish();
        Interop.Check(status);
    }

    // The C ABI would take an empty path to mean none, and then compare the model with itself.
    private static NativeString PinPath(string? path, string name, Pins pins) =>
        path is { Length: 0 } ? throw new ArgumentException($"{name} is empty.") : pins.PinText(path ?? "");
}
