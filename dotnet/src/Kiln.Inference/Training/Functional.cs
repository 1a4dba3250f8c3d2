namespace Kiln.Training;

/// <summary>
/// What the layers compute, with weights that you give. Pictures are <c>[batch, channels, ...]</c>, and weights have
/// PyTorch's shapes.
/// </summary>
public static class Functional
{
    /// <summary><c>input * transpose(weight) + bias</c>, for a weight of <c>[outputs, inputs]</c>.</summary>
    public static Tensor Linear(this Tensor input, Tensor weight, Tensor? bias = null) =>
        Tensor.Call("linear", Operands(input, weight, bias));

    /// <summary>A convolution. The weight is <c>[outputs, inputs / groups, ...]</c>.</summary>
    /// <remarks>The stride and dilation default to 1, and the padding to 0.</remarks>
    public static Tensor Conv(
        this Tensor input, Tensor weight, Tensor? bias = null, Extents stride = default, Extents padding = default,
        Extents dilation = default, int groups = 1) =>
        Tensor.Call(
            "conv",
            Operands(input, weight, bias),
            [groups, .. ByAxis(input, stride.Or(1), padding.Or(0), dilation.Or(1))]);

    /// <summary>A transposed convolution. The weight is <c>[inputs, outputs / groups, ...]</c>.</summary>
    /// <remarks>The stride and dilation default to 1, and both paddings to 0.</remarks>
    public static Tensor ConvTranspose(
        this Tensor input, Tensor weight, Tensor? bias = null, Extents stride = default, Extents padding = default,
        Extents outputPadding = default, Extents dilation = default, int groups = 1) =>
        Tensor.Call(
            "conv_transpose",
            Operands(input, weight, bias),
            [groups, .. ByAxis(input, stride.Or(1), padding.Or(0), dilation.Or(1), outputPadding.Or(0))]);

    /// <summary>Normalises over the last axes, and then scales and shifts.</summary>
    /// <exception cref="ArgumentException">There is a bias, and no weight.</exception>
    public static Tensor LayerNorm(
        this Tensor input, Tensor? weight = null, Tensor? bias = null, int axisCount = 1, double epsilon = 1e-5) =>
        weight is null && bias is not null
            ? throw new ArgumentException("A bias needs a weight.", nameof(bias))
            : Tensor.Call(
                "layer_norm", weight is null ? [input] : Operands(input, weight, bias), [axisCount], [epsilon]);

    /// <summary>Zeroes each element with this probability, and scales up the rest, in any mode.</summary>
    public static Tensor Dropout(this Tensor input, double rate = 0.5) =>
        Tensor.Call("dropout", [input], reals: [rate]);

    /// <summary>The greatest value in each window. The stride defaults to the size, and the padding to 0.</summary>
    public static Tensor MaxPool(
        this Tensor input, Extents size, Extents stride = default, Extents padding = default) =>
        Tensor.Call("max_pool", [input], ByAxis(input, size, stride.Or(size), padding.Or(0)));

    /// <summary>The mean of each window. The stride defaults to the size, and the padding to 0.</summary>
    public static Tensor AveragePool(
        this Tensor input, Extents size, Extents stride = default, Extents padding = default) =>
        Tensor.Call("average_pool", [input], ByAxis(input, size, stride.Or(size), padding.Or(0)));

    /// <summary>Averages down to this size. A size of 1 is global pooling.</summary>
    public static Tensor AdaptiveAveragePool(this Tensor input, Extents size) =>
        Tensor.Call("adaptive_average_pool", [input], ByAxis(input, size));

    /// <summary>Scales each spatial axis by a factor.</summary>
    public static Tensor Upsample(this Tensor input, double factor, UpsampleMode mode = UpsampleMode.Nearest) =>
        Resample(input, mode, [], [.. Enumerable.Repeat(factor, SpatialAxes(input))]);

    /// <summary>Scales the spatial axes to this size.</summary>
    public static Tensor Resize(this Tensor input, Extents size, UpsampleMode mode = UpsampleMode.Nearest) =>
        Resample(input, mode, ByAxis(input, size), []);

    internal static Tensor[] Operands(Tensor first, Tensor second, Tensor? optional) =>
        optional is null ? [first, second] : [first, second, optional];

    private static Tensor Resample(Tensor input, UpsampleMode mode, long[] sizes, double[] factors) => mode switch
    {
        UpsampleMode.Nearest => Tensor.Call("upsample_nearest", [input], sizes, factors),
        UpsampleMode.Linear => Tensor.Call("upsample_linear", [input], [0, .. sizes], factors),
        UpsampleMode.LinearAlignCorners => Tensor.Call("upsample_linear", [input], [1, .. sizes], factors),
        _ => throw new ArgumentOutOfRangeException(nameof(mode)),
    };

    private static long[] ByAxis(Tensor input, params Extents[] settings)
    {
        int axes = SpatialAxes(input);
        return [.. Enumerable.Range(0, axes).SelectMany(axis => settings.Select(setting => setting.For(axes)[axis]))];
    }

    private static int SpatialAxes(Tensor input) => Module.Required(input).Shape.Count > 2
        ? input.Shape.Count - 2
        : throw new ArgumentException($"Expected a batch, channels and spatial axes, not {input}.", nameof(input));
}

/// <summary>How new pixels are made.</summary>
public enum UpsampleMode
{
    /// <summary>Repeats the nearest pixel.</summary>
    Nearest,

    /// <summary>Interpolates along each axis, as PyTorch's <c>bilinear</c> does for pictures.</summary>
    Linear,

    /// <summary>The same, with the centres of the corner pixels aligned.</summary>
    LinearAlignCorners,
}
