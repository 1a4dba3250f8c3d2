using Kiln.Cuda;
using Kiln.Training;

namespace Kiln.Tests;

/// <summary>What the tests of training share.</summary>
internal static class Trainables
{
    /// <summary>Skips the case if there is none.</summary>
    public static Device Gpu => CudaDevice.Count > 0 ? Device.Cuda() : throw new SkipException("there is no GPU");

    public static StepOptions Exact => new() { Precision = Precision.Fp32 };

    public static double[] Doubles(this Tensor tensor) => tensor.To(ElementType.Float64).ToArray<double>();

    public static Tensor Vector(params float[] elements) => Tensor.From(elements, elements.Length);

    public static Tensor Classes(params long[] elements) => Tensor.From(elements, elements.Length);

    public static Tensor Parameter(params float[] elements)
    {
        Tensor parameter = Vector(elements);
        parameter.RequiresGrad = true;
        return parameter;
    }

    /// <summary>From [N, 4] to [N, 3].</summary>
    public static Sequential Mlp(int seed = 1)
    {
        Tensor.Seed(seed);
        return [new Linear(4, 8), new Tanh(), new Linear(8, 3)];
    }

    /// <summary>From [N, 2, height, width] to [N, 3].</summary>
    public static Sequential Cnn(int seed = 1)
    {
        Tensor.Seed(seed);
        return
        [
            new Conv2d(2, 4, 3, padding: 1, bias: false),
            new BatchNorm(4),
            new Relu(),
            new MaxPool(2),
            new AdaptiveAveragePool(1),
            new Flatten(),
            new Dropout(0.2),
            new Linear(4, 3),
        ];
    }

    public static double EagerStep(Module model, Optimizer optimizer, Tensor x, Tensor y)
    {
        optimizer.ZeroGrad();
        Tensor loss = Loss.CrossEntropy(model.Forward(x), y);
        loss.Backward();
        optimizer.Step();
        return loss.Item();
    }

    public static CompiledStep Compile(Module model, Optimizer optimizer, StepOptions? options = null) =>
        new(optimizer, (x, y) => Loss.CrossEntropy(model.Forward(x), y), options ?? Exact);

    public static double[] Weights(this Module model) => [.. model.State().Values.SelectMany(Doubles)];
}
