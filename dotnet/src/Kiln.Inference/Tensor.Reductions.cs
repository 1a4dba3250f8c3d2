namespace Kiln;

// What combines elements along axes. A negative axis counts from the last.
public sealed partial class Tensor
{
    /// <summary>The matrix product over the last two axes. Those before them broadcast.</summary>
    public Tensor MatMul(Tensor other) => Call("matmul", [this, other]);

    /// <summary>The sum over some axes, or with none given, over all.</summary>
    public Tensor Sum(params int[] axes) => Reduce("sum", axes, keepAxes: false);

    /// <summary>The sum over some axes, which may be kept with a size of 1.</summary>
    public Tensor Sum(int[] axes, bool keepAxes) => Reduce("sum", axes, keepAxes);

    /// <summary>The mean over some axes, or with none given, over all.</summary>
    public Tensor Mean(params int[] axes) => Reduce("mean", axes, keepAxes: false);

    /// <summary>The mean over some axes, which may be kept with a size of 1.</summary>
    public Tensor Mean(int[] axes, bool keepAxes) => Reduce("mean", axes, keepAxes);

    /// <summary>The product over some axes, or with none given, over all.</summary>
    public Tensor Product(params int[] axes) => Reduce("prod", axes, keepAxes: false);

    /// <summary>The product over some axes, which may be kept with a size of 1.</summary>
    public Tensor Product(int[] axes, bool keepAxes) => Reduce("prod", axes, keepAxes);

    /// <summary>The greatest value over some axes, or with none given, over all.</summary>
    public Tensor Max(params int[] axes) => Reduce("max", axes, keepAxes: false);

    /// <summary>The greatest value over some axes, which may be kept with a size of 1.</summary>
    public Tensor Max(int[] axes, bool keepAxes) => Reduce("max", axes, keepAxes);

    /// <summary>The least value over some axes, or with none given, over all.</summary>
    public Tensor Min(params int[] axes) => Reduce("min", axes, keepAxes: false);

    /// <summary>The least value over some axes, which may be kept with a size of 1.</summary>
    public Tensor Min(int[] axes, bool keepAxes) => Reduce("min", axes, keepAxes);

    /// <summary>The unbiased variance over some axes, or with none given, over all.</summary>
    public Tensor Variance(params int[] axes) => Reduce("var", axes, keepAxes: false);

    /// <summary>The unbiased variance over some axes, which may be kept with a size of 1.</summary>
    public Tensor Variance(int[] axes, bool keepAxes) => Reduce("var", axes, keepAxes);

    /// <summary>The root of the unbiased variance over some axes, or with none given, over all.</summary>
    public Tensor Std(params int[] axes) => Reduce("std", axes, keepAxes: false);

    /// <summary>The root of the unbiased variance over some axes, which may be kept with a size of 1.</summary>
    public Tensor Std(int[] axes, bool keepAxes) => Reduce("std", axes, keepAxes);

    /// <summary>The index of the first greatest value along an axis, as <see cref="ElementType.Int64"/>.</summary>
    public Tensor ArgMax(int axis, bool keepAxis = false) => Reduce("argmax", [axis], keepAxis);

    /// <summary>The index of the first least value along an axis, as <see cref="ElementType.Int64"/>.</summary>
    public Tensor ArgMin(int axis, bool keepAxis = false) => Reduce("argmin", [axis], keepAxis);

    /// <summary>The running sum along an axis.</summary>
    public Tensor CumulativeSum(int axis) => Call("cumsum", [this], [axis]);

    /// <summary>Turns scores into probabilities that add up to 1 along an axis.</summary>
    public Tensor Softmax(int axis = -1) => Call("softmax", [this], [axis]);

    /// <summary>The logarithm of <see cref="Softmax"/>, which stays exact for small probabilities.</summary>
    public Tensor LogSoftmax(int axis = -1) => Call("log_softmax", [this], [axis]);

    private Tensor Reduce(string function, int[] axes, bool keepAxes) =>
        Call(function, [this], [keepAxes ? 1 : 0, .. Widen(axes, nameof(axes))]);
}
