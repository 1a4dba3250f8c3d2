namespace Kiln.Training;

/// <summary>Loss functions, with PyTorch's meanings.</summary>
public static class Loss
{
    /// <summary>The cross-entropy of a softmax over axis 1, for each sample or each pixel.</summary>
    /// <param name="logits"><c>[batch, classes, ...]</c>, with no softmax applied.</param>
    /// <param name="classes">Integers, as <c>[batch, ...]</c>.</param>
    /// <param name="classWeights">A weight for each class.</param>
    /// <param name="labelSmoothing">The part of each target that is spread over all classes.</param>
    /// <param name="ignoredClass">Targets of this class add nothing.</param>
    /// <param name="reduction">How the losses are combined.</param>
    public static Tensor CrossEntropy(
        Tensor logits, Tensor classes, Tensor? classWeights = null, double labelSmoothing = 0, int ignoredClass = -100,
        Reduction reduction = Reduction.Mean) =>
        Tensor.Call(
            "cross_entropy",
            Functional.Operands(logits, classes, classWeights),
            [(long)reduction, ignoredClass],
            [labelSmoothing]);

    /// <summary>The squared differences between two tensors of one shape.</summary>
    public static Tensor Mse(Tensor prediction, Tensor target, Reduction reduction = Reduction.Mean) =>
        Tensor.Call("mse", [prediction, target], [(long)reduction]);

    /// <summary>The binary cross-entropy of a sigmoid.</summary>
    /// <param name="logits">With no sigmoid applied.</param>
    /// <param name="target">From 0 to 1, in the logits' shape.</param>
    /// <param name="positiveWeight">Multiplies the loss of positive targets, and broadcasts.</param>
    /// <param name="reduction">How the losses are combined.</param>
    public static Tensor BceWithLogits(
        Tensor logits, Tensor target, Tensor? positiveWeight = null, Reduction reduction = Reduction.Mean) =>
        Tensor.Call("bce_with_logits", Functional.Operands(logits, target, positiveWeight), [(long)reduction]);

    /// <summary>1 less the mean over classes of the Dice score of the whole batch.</summary>
    /// <param name="logits"><c>[batch, classes, ...]</c>.</param>
    /// <param name="target">Classes as <c>[batch, ...]</c> for a softmax, or the logits' shape for a sigmoid.</param>
    /// <param name="smoothing">Added above and below each score's fraction.</param>
    public static Tensor Dice(Tensor logits, Tensor target, double smoothing = 1) =>
        Tensor.Call("dice", [logits, target], reals: [smoothing]);
}

/// <summary>How a loss combines its elements.</summary>
public enum Reduction
{
    /// <summary>Their mean.</summary>
    Mean = 0,

    /// <summary>Their sum.</summary>
    Sum = 1,

    /// <summary>It gives them all.</summary>
    None = 2,
}
