using Kiln.Training;
using static Kiln.Tests.Trainables;

namespace Kiln.Tests;

internal static class TensorMathTests
{
    public static void EveryMethodCallsItsFunction() => CheckFunctions(Device.Cpu);

    public static void EveryMethodCallsItsFunctionOnAGpu() => CheckFunctions(Gpu);

    public static void CreatesTensors()
    {
        Assert.Equal("Float32[2, 3]", Tensor.Zeros(2, 3).ToString());
        Assert.Equal("Int32[2, 1, 3]", Tensor.From(new int[2, 1, 3]).ToString());
        Assert.Sequence([1L, 1L], Tensor.Ones([2], ElementType.Int64).ToArray<long>());
        Assert.Near([5, 3, 1], Tensor.Arange(5, 0, -2));
        Assert.Equal(0, Tensor.Arange(3, 1).Length);
        Assert.Throws<ArgumentException>(() => Tensor.Arange(0, 1, 0), "steps of 0");
        Assert.Equal(2.5, Tensor.Full([], 2.5, ElementType.Float16).Item());
        Assert.Equal(1, Tensor.From([true]).Item());
        Assert.Throws<InvalidOperationException>(() => Tensor.Zeros(2).Item(), "Float32[2]");
        Assert.Contains("2.5", Vector(1, 2.5f).ToText());
        Assert.True(Tensor.Zeros([1], device: Device.Auto).Device != Device.Auto);

        Tensor.Seed(7);
        Tensor uniform = Tensor.Rand(4000), normal = Tensor.Randn(4000), dice = Tensor.RandInt([4000], 1, 7);
        Assert.Near([0.5, 0, 1], Tensor.Stack([uniform.Mean(), normal.Mean(), normal.Std()]), 0.06);
        Assert.Near([1, 6], Tensor.Stack([dice.Min(), dice.Max()]));
        Tensor.Seed(7);
        Assert.Near(uniform, Tensor.Rand(4000), 0);
    }

    public static void Indexes()
    {
        Tensor x = Tensor.Arange(0, 24).Reshape(2, 3, 4);
        Assert.Near([20, 21, 22, 23], x[1, -1]);
        Assert.Equal(6, x[0, 1, 2].Item());
        Assert.Throws<ArgumentException>(() => _ = x[0, 0, 0, 0], "too many");
        Assert.Fails(ErrorCode.InvalidArgument, () => _ = x[2]);
#if !KILN_NETSTANDARD
        Assert.Near(Tensor.From(new float[,] { { 9, 10 }, { 21, 22 } }), x[.., ^1, 1..^1]);
        Assert.Near([14, 15], x[1, 0, 2..99]);
        Assert.Equal(0, x[0, 0, ^0..].Length);
        Assert.Fails(ErrorCode.InvalidArgument, () => _ = x[^0]);
        Assert.Throws<InvalidOperationException>(() => x.AsSpan<float>(), "ToArray");
#endif
    }

    public static void AnArrayIsReadByEachOperationUntilItIsAssigned()
    {
        float[] elements = [1, 2];
        Tensor x = Vector(elements), before = x * 2;
        elements[0] = 5;
        Assert.Near([2, 4], before);
        Assert.Fails(ErrorCode.InvalidArgument, () => x.Assign(Vector(1, 2, 3)));
        elements[1] = 6;
        Assert.Near([10, 12], x * 2);
        x.Assign(before);
        Assert.Sequence([5f, 6f], elements);
        elements[0] = 0;
        Assert.Near([2, 4], x);
    }

    public static void EnginesTakeEitherKind()
    {
        using Engine engine = Models.OnCpu(Models.SumAndDifference);
        Tensor left = Tensor.Full([1, 2], 3), right = Tensor.From([1f, 2f], 1, 2), sum = Tensor.Zeros(1, 2);
        using RunOutputs outputs = engine.Run(left, right);
        Assert.Near([8, 10], outputs[0] * 2);
        engine.Run([left, right], [sum, Tensor.From(new float[2], 1, 2)]);
        Assert.Near([4, 5], sum);
        using EngineContext context = engine.CreateContext();
        Assert.Throws<ArgumentException>(() => context.SetOutput("sum", sum), "wraps an array");
    }

    public static void GradientsAddUp()
    {
        Tensor x = Parameter(1, 2), unused = Parameter(0), square = x * x, loss = (3 * square).Sum();
        IReadOnlyList<Tensor?> gradients = loss.Gradients([x, square, unused], keepHistory: true);
        Assert.Near([6, 12], gradients[0]!);
        Assert.Near([3, 3], gradients[1]!);
        Assert.True(gradients[2] is null && x.Grad is null);
        loss.Backward();
        (x * x.Detach()).Backward(Vector(1, 10));
        Assert.Near([7, 32], x.Grad!);
        Assert.Fails(ErrorCode.InvalidArgument, () => loss.Backward());
        Assert.Fails(ErrorCode.InvalidArgument, () => Classes(1).RequiresGrad = true);
        x.Grad = null;
        Assert.True(x.Grad is null);
    }

    public static void NoGradFollowsAwaitAndLeavesOtherThreadsAlone()
    {
        Tensor x = Parameter(1);
        var gate = new TaskCompletionSource(TaskCreationOptions.RunContinuationsAsynchronously);
        async Task<bool[]> Evaluate()
        {
            bool inside;
            using (Tensor.NoGrad())
            {
                Tensor.NoGrad().Dispose();
                await gate.Task;
                inside = (x * 2).RequiresGrad;
            }

            return [inside, (x * 2).RequiresGrad];
        }

        Task<bool[]> evaluation = Evaluate();
        Assert.True((x * 2).RequiresGrad);
        gate.SetResult();
        Assert.Sequence([false, true], evaluation.Result);
        Assert.True(Enumerable.Range(0, 50).All(_ => Task.Run(() => (x * 2).RequiresGrad).Result));
    }

    public static void AnomalyModeNamesTheFirstNaN()
    {
        Tensor x = Parameter(-1);
        using (Tensor.DetectAnomalies())
        {
            Assert.Throws<KilnException>(() => (x * 2).Log().Exp(), "log");
            Assert.Throws<KilnException>(() => ((x + 1).Sqrt() * 0).Sum().Backward(), "sqrt");
        }

        Assert.True(double.IsNaN(x.Log().Item()));
    }

    public static void AMissingGpuIsAnError() =>
        Assert.Fails(ErrorCode.Device, () => Tensor.Zeros(1).To(Device.Cuda(99)));

    public static void MixingDevicesNamesBoth()
    {
        Tensor onGpu = Tensor.Ones([2], device: Gpu);
        Assert.Contains("cpu", Assert.Throws<KilnException>(() => _ = onGpu + Vector(1, 2), "cuda:0").Message);
        Tensor x = Parameter(1, 2);
        (x.To(Gpu) * onGpu * 3).Sum().Backward();
        Assert.Near([3, 3], x.Grad!);
        Assert.Equal(Device.Cpu, x.Grad!.Device);
    }

    public static void LossesHaveTheirDefinitions()
    {
        // The probabilities are 1/4, 3/4 and then 1/2, 1/2.
        Tensor logits = Tensor.From(new float[,] { { 1, 3 }, { 1, 1 } }).Log(), classes = Classes(1, 0);
        double first = -Math.Log(0.75), second = Math.Log(2), smoothed = (0.9 * first) + (0.1 * Math.Log(4));
        Assert.Near([(first + second) / 2], Loss.CrossEntropy(logits, classes));
        Assert.Near([first], Loss.CrossEntropy(logits, classes, ignoredClass: 0));
        Assert.Near([(3 * first) + second], Loss.CrossEntropy(logits, classes, Vector(1, 3), reduction: Reduction.Sum));
        Assert.Near([smoothed, second], Loss.CrossEntropy(logits, classes, null, 0.2, reduction: Reduction.None));
        Assert.Near([2.5], Loss.Mse(Vector(1, 2), Vector(0, 0)));
        Assert.Near([2 * first], Loss.BceWithLogits(Vector(3).Log(), Vector(1), Vector(2)));
        Assert.Near([1 - (((1 / 1.75) + (1.5 / 2.25)) / 2)], Loss.Dice(logits, classes, smoothing: 0));
    }

    private static void CheckFunctions(Device device)
    {
        Tensor x = Tensor.From(new float[,] { { 1, -2, 3 }, { 4, 0.5f, -6 } }).To(device), row = x[0];
        void Each(Func<double, double> expected, Tensor actual) =>
            Assert.Near([.. x.Doubles().Select(expected)], actual, 1e-4);
        static double Flag(bool holds) => holds ? 1 : 0;
        static double Sigmoid(double v) => 1 / (1 + Math.Exp(-v));

        Each(v => (2 - v) / 4 * (1 + v), (2 - x) / 4 * (1 + x));
        Each(v => (3 / v) - (2 * (v - 1)) + ((v + 1) * 3), (3 / x) - (2 * (x - 1)) + ((x + 1) * 3));
        Each(v => Flag(v is < 1 or > 3), (x < 1) | (x > 3));
        Each(v => Flag(v is >= 1 and <= 3), (x >= 1) & (x <= 3));
        Each(v => Flag(v is > 1 or < -2), (1 < x) | (-2 > x));
        Each(v => Flag(v is >= 1 and <= 3), (1 <= x) & (3 >= x));
        Each(v => Flag(v > 0), (x > -x) & (x >= -x) & !(x < -x) & !(x <= -x));
        Each(v => Flag(v == 3), x.EqualTo(3) & x.EqualTo(x) & x.NotEqualTo(1) & x.NotEqualTo(-x));
        Each(Math.Abs, Tensor.Where(x > 0, x, -x));
        Each(v => Math.Clamp(v, -1, 2), x.Maximum(-1).Minimum(2));
        Each(v => Math.Clamp(v, -1, 2), x.Clamp(-1).Clamp(max: 2));
        Each(v => 2 * Math.Abs(v), x.Maximum(-x) - x.Minimum(-x));
        Each(v => (v * v) + Math.Pow(Math.Abs(v), v / 6), x.Pow(2) + x.Abs().Pow(x / 6));
        Each(v => Math.Sign(v) * Math.Sqrt(Math.Abs(v)), x.Sign() * (x.Abs().Sqrt().Log()).Exp());
        Each(v => Math.Sin(v) + (2 * Math.Cos(v)) + (3 * Math.Tan(v)), x.Sin() + (2 * x.Cos()) + (3 * x.Tan()));
        Each(v => Math.Floor(v) + (3 * Math.Ceiling(v)), x.Floor() + (3 * x.Ceiling()));
        Each(v => Math.Round(v * 1.5), (x * 1.5).Round());
        Each(v => Flag(v < 0), x.Sqrt().IsNaN());
        Each(Math.Tanh, new Tanh().Forward(x));
        Each(v => Math.Max(v, 0), new Relu().Forward(x));
        Each(Sigmoid, new Sigmoid().Forward(x));
        Each(v => v * Sigmoid(v), new Silu().Forward(x));
        Each(v => Math.Log(1 + Math.Exp(v)), new Softplus().Forward(x));
        Each(v => Math.Clamp((v / 6) + 0.5, 0, 1), new HardSigmoid().Forward(x));
        Each(v => v * Math.Clamp((v / 6) + 0.5, 0, 1), new HardSwish().Forward(x));
        Each(v => Math.Max(v, v / 10), new LeakyRelu(0.1).Forward(x));
        Each(v => v > 0 ? v : 2 * (Math.Exp(v) - 1), new Elu(2).Forward(x));
        Each(v => v / 2 * (1 + Math.Tanh(0.7978846 * (v + (0.044715 * v * v * v)))), new Gelu(true).Forward(x));
        Assert.Near(x / 2 * (1 + (x / Math.Sqrt(2)).Erf()), new Gelu().Forward(x));
        Assert.Near(x.Exp() / x.Exp().Sum([1], keepAxes: true), new Softmax().Forward(x));
        Assert.Near(x.Softmax(0).Log(), new LogSoftmax(0).Forward(x), 1e-4);

        Assert.Near([0.5, 72, 4, -6], Tensor.Stack([x.Sum(), x.Product(), x.Max(), x.Min()]));
        Assert.Near([2.5, -0.75, -1.5, 4.5, 3.125, 40.5], Tensor.Concat([x.Mean(0), x.Variance(0)]));
        Assert.Near([2, 0, 1, 2], Tensor.Concat([x.ArgMax(1), x.ArgMin(-1)]));
        Assert.Near([1, -1, 2], row.CumulativeSum(0));
        Assert.Near([14, -15, -15, 52.25], x.MatMul(x.Transpose()));
        Assert.Near([1, 4, -2, 0.5, 3, -6], x.Unsqueeze(0).Permute(2, 0, 1).Squeeze(1).View(-1));
        Assert.Near([3, -2, 1, 3, -2, 1], row.Flip(0).Expand(2, -1).Flatten());
        Assert.Near([9, 1, 3, 9, 9], row.Slice(0, 0, step: 2).Pad([1, 2], 9));
        Assert.Near([-2, 0.5], x.Select(1, 1));
        Tensor picks = Classes(2, 0).To(device);
        Assert.Near([3, 1, -6, 4], x.Take(picks, 1));
        Assert.Near([3, 4], x.Gather(picks.Unsqueeze(1), 1));
        Assert.Near([0, 0, 1, 1, 0, 0], picks.OneHot(3));

        Tensor picture = x.View(1, 1, 2, 3), ones = Tensor.Ones([1, 1, 1, 2], device: device);
        Assert.Near([15, -14], x.Linear(row.Unsqueeze(0), row.Slice(0, 0, 1)));
        Assert.Near([1, 1, 4, -5.5], picture.Conv(ones, stride: (1, 2), padding: (0, 1)));
        Assert.Near([4, -2], picture.Conv(ones, dilation: (1, 2)));
        Tensor spread = picture.ConvTranspose(ones, stride: (1, 2), outputPadding: (0, 1));
        Assert.Near([1, 1, -2, -2, 3, 3, 0], spread[0, 0, 0]);
        Assert.Near([4, 3], picture.MaxPool(2, stride: 1));
        Assert.Near([2.5, -0.75, -1.5], new AveragePool((2, 1)).Forward(picture));
        Assert.Near([1, 1, -2, -2, 3, 3], new Upsample(2).Forward(picture)[0, 0, 1]);
        Assert.Near([1, 0.25], picture.Upsample(2, UpsampleMode.Linear)[0, 0, 0].Slice(0, 0, 2));
        Assert.Near([1, -0.5, -2, 0.5, 3], picture.Resize((2, 5), UpsampleMode.LinearAlignCorners)[0, 0, 0]);
        Assert.Near([-1, 1], x.Transpose()[0].LayerNorm(epsilon: 1e-9));
        Assert.Sequence([0.0, 4.0], Tensor.Ones([99], device: device).Dropout(0.75).Doubles().Distinct().Order());
    }
}
