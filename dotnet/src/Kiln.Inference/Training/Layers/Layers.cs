using Kiln.Native;

namespace Kiln.Training;

/// <summary>A fully connected layer over the last axis.</summary>
public sealed class Linear(int inputs, int outputs, bool bias = true)
    : Layer(Options(LayerKind.Linear, inputs, outputs, bias))
{
    /// <summary><c>[outputs, inputs]</c>.</summary>
    public Tensor Weight => Find("weight")!;

    /// <summary><c>[outputs]</c>, if it has one.</summary>
    public Tensor? Bias => Find("bias");
}

/// <summary>A convolution of <c>[batch, inputs, height, width]</c>.</summary>
/// <remarks>The stride and dilation default to 1, and the padding to 0.</remarks>
public sealed class Conv2d(
    int inputs, int outputs, Extents size, Extents stride = default, Extents padding = default,
    Extents dilation = default, int groups = 1, bool bias = true)
    : Layer(Options(LayerKind.Conv2d, inputs, outputs, bias) with
    {
        Window = size.ToPair(),
        Stride = stride.Or(1).ToPair(),
        Padding = padding.Or(0).ToPair(),
        Dilation = dilation.Or(1).ToPair(),
        Groups = groups,
    })
{
    /// <summary><c>[outputs, inputs / groups, height, width]</c>.</summary>
    public Tensor Weight => Find("weight")!;

    /// <summary><c>[outputs]</c>, if it has one.</summary>
    public Tensor? Bias => Find("bias");
}

/// <summary>A transposed convolution of <c>[batch, inputs, height, width]</c>.</summary>
/// <remarks>The stride and dilation default to 1, and both paddings to 0.</remarks>
public sealed class ConvTranspose2d(
    int inputs, int outputs, Extents size, Extents stride = default, Extents padding = default,
    Extents outputPadding = default, Extents dilation = default, int groups = 1, bool bias = true)
    : Layer(Options(LayerKind.ConvTranspose2d, inputs, outputs, bias) with
    {
        Window = size.ToPair(),
        Stride = stride.Or(1).ToPair(),
        Padding = padding.Or(0).ToPair(),
        OutputPadding = outputPadding.Or(0).ToPair(),
        Dilation = dilation.Or(1).ToPair(),
        Groups = groups,
    })
{
    /// <summary><c>[inputs, outputs / groups, height, width]</c>.</summary>
    public Tensor Weight => Find("weight")!;

    /// <summary><c>[outputs]</c>, if it has one.</summary>
    public Tensor? Bias => Find("bias");
}

/// <summary>
/// Normalises each channel of <c>[batch, channels, ...]</c>. In training mode it uses the batch's statistics and
/// updates its running ones, even if it is frozen. In evaluation mode it uses the running ones.
/// </summary>
public sealed class BatchNorm(int channels, double epsilon = 1e-5, double momentum = 0.1)
    : Layer(Options(LayerKind.BatchNorm, channels) with { Epsilon = epsilon, Momentum = momentum })
{
    /// <summary>The scale of each channel.</summary>
    public Tensor Weight => Find("weight")!;

    /// <summary>The shift of each channel.</summary>
    public Tensor Bias => Find("bias")!;

    /// <summary>The running mean of each channel.</summary>
    public Tensor RunningMean => Find("running_mean")!;

    /// <summary>The running variance of each channel.</summary>
    public Tensor RunningVariance => Find("running_var")!;
}

/// <summary>Normalises over the last axis.</summary>
public sealed class LayerNorm(int size, double epsilon = 1e-5, bool bias = true)
    : Layer(Options(LayerKind.LayerNorm, size, bias: bias) with { Epsilon = epsilon })
{
    /// <summary>The scale of each element.</summary>
    public Tensor Weight => Find("weight")!;

    /// <summary>The shift of each element, if it has one.</summary>
    public Tensor? Bias => Find("bias");
}

/// <summary>Turns each integer into its row of a table.</summary>
public sealed class Embedding(int rows, int size) : Layer(Options(LayerKind.Embedding, rows, size))
{
    /// <summary>The table, as <c>[rows, size]</c>.</summary>
    public Tensor Weight => Find("weight")!;
}

/// <summary>In training mode, zeroes each element with this probability and scales up the rest.</summary>
public sealed class Dropout(double rate = 0.5) : Layer(Options(LayerKind.Dropout, 0) with { Rate = rate });
