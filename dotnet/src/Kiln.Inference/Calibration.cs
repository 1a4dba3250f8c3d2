using Kiln.Native;

namespace Kiln;

/// <summary>How a tensor's range follows from the values that it took.</summary>
public enum CalibrationMethod
{
    /// <summary>From its least value to its greatest, so nothing that was seen is clipped.</summary>
    MinMax = 0,

    /// <summary>The rare magnitudes past <see cref="Calibration.Percentile"/> are clipped.</summary>
    Percentile = 1,

    /// <summary>It is clipped where its quantised distribution loses the least information.</summary>
    Entropy = 2,
}

/// <summary>
/// Typical inputs, from which a load finds INT8's ranges, mends FP16 overflow and meets an accuracy budget. Give a
/// <see cref="Folder"/>, <see cref="Samples"/> or <see cref="Images"/>, or else only a <see cref="Cache"/>.
/// </summary>
public sealed class Calibration
{
    /// <summary>A folder of images, of .npy or .pb files, or of a folder of such files for each sample.</summary>
    public string? Folder { get; set; }

    /// <summary>Each is the inputs of one run, in the model's order.</summary>
    public IReadOnlyList<IReadOnlyList<Tensor>>? Samples { get; set; }

    /// <summary>Pictures in memory.</summary>
    public IReadOnlyList<Image>? Images { get; set; }

    /// <summary>
    /// How an <see cref="Engine"/>'s images become its input. A <see cref="Predictor"/> uses its own options.
    /// </summary>
    public PredictorOptions? Preprocessing { get; set; }

    /// <summary>For a folder's images, the sample values that become black and white.</summary>
    public (float Low, float High)? Window { get; set; }

    /// <summary>A TensorRT calibration cache, which gives the ranges in place of <see cref="Method"/>.</summary>
    public string? Cache { get; set; }

    /// <summary>The default is <see cref="CalibrationMethod.MinMax"/>.</summary>
    public CalibrationMethod Method { get; set; }

    /// <summary>For <see cref="CalibrationMethod.Percentile"/>. The default, 0, is 99.99.</summary>
    public float Percentile { get; set; }

    /// <summary>
    /// The share of agreement with FP32 that may be lost on this data, such as 0.02. Layers are raised until it is
    /// met. The default, 0, is no budget.
    /// </summary>
    public float AccuracyBudget { get; set; }

    internal unsafe NativeCalibration ToNative(Pins pins)
    {
        var native = new NativeCalibration
        {
            StructSize = (nuint)sizeof(NativeCalibration),
            Folder = pins.PinText(Folder ?? ""),
            Preprocessing = Preprocessing is null ? null : pins.PinOne(Preprocessing.ToNative(null, pins)),
            Cache = pins.PinText(Cache ?? ""),
            Method = Method,
            Percentile = Percentile,
            AccuracyBudget = AccuracyBudget,
            WindowLow = Window?.Low ?? 0,
            WindowHigh = Window?.High ?? 0,
        };
        native.Samples = pins.PinAll((Samples ?? []).Select(sample => ToNative(sample, pins)), out native.SampleCount);
        native.Images = pins.PinAll(
            (Images ?? []).Select(image => pins.PinImage(NotNull(image, "image"))), out native.ImageCount);
        return native;
    }

    private static unsafe NativeSample ToNative(IReadOnlyList<Tensor> sample, Pins pins)
    {
        IEnumerable<NativeInput> inputs = NotNull(sample, "sample")
            .Select(tensor => new NativeInput { Tensor = NotNull(tensor, "tensor").ToNative(pins) });
        NativeSample native;
        native.Inputs = pins.PinAll(inputs, out native.InputCount);
        return native;
    }

    private static T NotNull<T>(T? entry, string kind) where T : class =>
        entry ?? throw new ArgumentException($"A calibration {kind} is null.");
}
