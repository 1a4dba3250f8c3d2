using System.Diagnostics;
using Kiln.Training;
using static Kiln.Tests.Trainables;

namespace Kiln.Tests;

internal static class OptimizerTests
{
    public static void EachSettingReachesTheUpdate()
    {
        // From 1, with gradients of 2 and then 4.
        static void Check(double expected, Func<Tensor[], Optimizer> make)
        {
            Tensor x = Parameter(1);
            Optimizer optimizer = make([x]);
            foreach (float gradient in new[] { 2, 4 })
            {
                x.Grad = Vector(gradient);
                optimizer.Step();
            }

            Assert.Near([expected], x);
        }

        Check(0.3, x => new Sgd(x, 0.1, momentum: 0.5));
        Check(0.05, x => new Sgd(x, 0.1, momentum: 0.5, nesterov: true));
        Check(0.23, x => new Sgd(x, 0.1, weightDecay: 1));
        Check(0.8, x => new Sgd(x, 0.1, maxGradientNorm: 1));
        Check(0.6, x => new Sgd(x, 0.1, schedule: Schedule.Step(1, 0.5)));
        double second = 0.1 * (2.5 / 0.75) / (Math.Sqrt(4.75 / 0.4375) + 2);
        Check(0.95 - second, x => new Adam(x, 0.1, beta1: 0.5, beta2: 0.75, epsilon: 2));
        Check((0.85 * 0.9) - second, x => new AdamW(x, 0.1, beta1: 0.5, beta2: 0.75, epsilon: 2, weightDecay: 1));

        Tensor a = Parameter(0), b = Parameter(1);
        var sgd = new Sgd([a], 1) { LearningRate = 0.1 };
        sgd.AddGroup([b], rateFactor: 2, weightDecay: 1);
        (a.Grad, b.Grad) = (Vector(6), Vector(8));
        Assert.Near(10, sgd.ClipGradients(5));
        sgd.Step();
        Assert.Near([-0.3, 0], Tensor.Concat([a, b]));
        Assert.Throws<ArgumentException>(() => _ = new Sgd([Vector(1)], 1), "is not a parameter");
        Assert.Throws<ArgumentException>(() => _ = new Sgd([a.To(Device.Cpu)], 1), "Detach it");
        Assert.Fails(ErrorCode.InvalidArgument, () => _ = new Sgd([a], -1));
    }

    public static void SchedulesGiveTheirRates()
    {
        static void Check(Schedule schedule, params double[] rates)
        {
            Tensor x = Parameter(0);
            x.Grad = Vector(1);
            var optimizer = new Sgd([x], 2, schedule: schedule);
            foreach (double rate in rates)
            {
                Assert.Near(rate, optimizer.ScheduledRate, 1e-9);
                optimizer.Step();
            }
        }

        Check(Schedule.Warmup(2), 1, 2, 2, 2);
        Check(Schedule.Step(2, 0.5), 2, 2, 1, 1, 0.5);
        Check(Schedule.Linear(4, 0.5, warmupSteps: 2), 1, 2, 2, 1.5, 1, 1);
        Check(Schedule.Cosine(3), 2, 1.5, 0.5, 0, 0);
    }

    public static void ACompiledStepMatchesEagerOnes() => CheckCompiled(Device.Cpu);

    public static void ACompiledStepMatchesEagerOnesOnAGpu() => CheckCompiled(Gpu);

    public static void MixedPrecisionLearnsOnAGpu()
    {
        Sequential model = Mlp().To(Gpu);
        Tensor x = Tensor.Randn(4, 4).To(Gpu), y = Classes(0, 2, 1, 1).To(Gpu);
        using CompiledStep step =
            Compile(model, new Adam(model.Parameters(), 0.05), new() { Precision = Precision.Fp16 });
        double[] losses = [.. Enumerable.Range(0, 60).Select(_ => step.Run(x, y).Item())];
        Assert.True(losses[^1] < losses[0] / 10, string.Join(' ', losses));
    }

    public static void AnExceptionInATraceIsRethrownAndChangesNothing()
    {
        Sequential model = Cnn();
        var optimizer = new Adam(model.Parameters());
        Tensor x = Tensor.Randn(2, 2, 4, 4), y = Classes(0, 2);
        Action<Tensor> during = _ => throw new TimeoutException("mine");
        var step = new CompiledStep(optimizer, (input, classes) =>
        {
            Tensor loss = Loss.CrossEntropy(model.Forward(input), classes);
            during(loss);
            return loss;
        });

        double[] before = model.Weights();
        Assert.Throws<TimeoutException>(() => step.Run(x, y), "mine");
        during = loss => loss.Item();
        Assert.Fails(ErrorCode.InvalidArgument, () => step.Run(x, y), "compiled step");
        Assert.Throws<ArgumentException>(() => step.Run(x), "takes 2 arguments");
        during = _ => GC.Collect();
        Assert.Fails(ErrorCode.InvalidArgument, () => step.Run(x, Classes(0, 3)));
        Assert.Sequence(before, model.Weights());
        Tensor result = step.Run(x, y);
        step.Dispose();
        Assert.True(optimizer.Steps == 1 && result.Item() > 0);
        Assert.Throws<ObjectDisposedException>(() => step.Run(x, y));
    }

    public static void AStepIsTracedAgainWhenAModeThatItReadChanges()
    {
        var model = new ByMode();
        int traces = 0;
        using var step = new CompiledStep(null, x => [model.Forward(x[0]), x[0] + ++traces], resultCount: 2);
        Assert.Near([2, 2], Tensor.Concat(step.RunMany(Vector(1))));
        Assert.Near([4, 3], Tensor.Concat(step.RunMany(Vector(2))));
        model.Eval();
        Assert.Near([6, 4], Tensor.Concat(step.RunMany(Vector(2))));
        Assert.Near([3, 3], Tensor.Concat(step.RunMany(Vector(1))));
        using var wrong = new CompiledStep(null, x => x, resultCount: 2);
        Assert.Throws<InvalidOperationException>(() => wrong.Run(Vector(1)), "Expected 2 results");
    }

    public static void AStepSeesAnAssignmentToATensorThatWrappedAnArray()
    {
        Tensor factor = Tensor.From([2f], 1), count = Tensor.From([0f], 1);
        int traces = 0;
        using var scale = new CompiledStep(null, x => [x[0] * factor, x[0] + ++traces], resultCount: 2);
        Assert.Near([6], scale.Run(Vector(3)));
        foreach (int value in new[] { 4, 5 })
        {
            factor.Assign(Vector(value));
            Assert.Near([3 * value], scale.Run(Vector(3)));
        }

        Assert.Equal(2, traces);

        Tensor Add(Tensor a, Tensor b)
        {
            count.Assign(count + a + b);
            return count;
        }

        using var add = new CompiledStep(null, Add);
        Assert.Sequence([3.0, 6, 9], Enumerable.Range(0, 3).Select(_ => add.Run(Vector(1), Vector(2)).Item()).ToList());
    }

    public static void AKilledRunResumesToTheSameBits() => CheckResume(Device.Cpu);

    public static void AKilledRunResumesToTheSameBitsOnAGpu() => CheckResume(Gpu);

    private static void CheckCompiled(Device device)
    {
        double[] Train(bool compiled)
        {
            Sequential model = Cnn().To(device);
            var optimizer = new Sgd(model.Parameters(), 0.1, momentum: 0.9, schedule: Schedule.Linear(8));
            using CompiledStep step = Compile(model, optimizer);
            var losses = new List<double>();
            for (int i = 0; i < 6; i++)
            {
                int size = 3 + (i % 2);
                Tensor x = Tensor.Randn([size, 2, 4, 4], device: device), y = Tensor.RandInt([size], 0, 3).To(device);
                losses.Add(compiled ? step.Run(x, y).Item() : EagerStep(model, optimizer, x, y));
            }

            return [.. losses, .. model.Weights()];
        }

        double[] fused = Train(compiled: true);
        Assert.Near(Train(compiled: false), Tensor.From(fused, fused.Length), 1e-3);
    }

    private static void CheckResume(Device device)
    {
        using var folder = new TempFolder();
        string self = typeof(Trainee).Assembly.Location, whole = folder["whole"], broken = folder["broken"];
        string[] stalling = [self, Trainee.Command, broken, $"{device}", "stall"];
        var start = new ProcessStartInfo(Environment.ProcessPath!, stalling)
        {
            RedirectStandardInput = true,
            RedirectStandardOutput = true,
        };
        using (Process victim = Process.Start(start)!)
        {
            while (victim.StandardOutput.ReadLine() is not ("20" or null))
            {
            }

            victim.Kill();
            victim.WaitForExit();
        }

        Child resumed = Child.Run(self, folder.Root, Trainee.Command, broken, $"{device}");
        Assert.True(resumed.ExitCode == 0, resumed.Error);
        Assert.True(resumed.Output[..2] is "15" or "22" or "29" or "36", $"it took these steps: {resumed.Output}");
        Assert.Equal(0, Child.Run(self, folder.Root, Trainee.Command, whole, $"{device}").ExitCode);
        Assert.True(File.ReadAllBytes(whole).SequenceEqual(File.ReadAllBytes(broken)), "the checkpoints differ");
    }

    private sealed class ByMode : Module
    {
        public override Tensor Forward(Tensor input) => input * (IsTraining ? 2 : 3);
    }
}
