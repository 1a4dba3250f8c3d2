using System.Globalization;
using System.Runtime.InteropServices;
using Kiln.Training;
using static Kiln.Tests.Trainables;

namespace Kiln.Tests;

internal static class TensorScopeTests
{
    public static void FreesResultsAndNothingElse()
    {
        Tensor wrapped, parameter, gradient, kept, freed, handedOn;
        Sequential model;
        Optimizer optimizer;
        using (var outer = new TensorScope())
        {
            using (var inner = new TensorScope())
            {
                (wrapped, parameter, model) = (Vector(1, 2), Tensor.Ones(2), Cnn());
                parameter.RequiresGrad = true;
                freed = parameter * wrapped;
                freed.RequiresGrad = true;
                (kept, handedOn) = (inner.Keep(freed + 1), inner.Keep(freed.Sum()));
                optimizer = new Adam(model.Parameters());
                EagerStep(model, optimizer, Tensor.Randn(2, 2, 4, 4), Classes(0, 1));
            }

            handedOn.Backward();
            gradient = parameter.Grad!;
            outer.Keep(kept);
        }

        Assert.Near([1, 2, 1, 1, 1, 2, 2, 3], Tensor.Concat([wrapped, parameter, gradient, kept]));
        EagerStep(model, optimizer, Tensor.Randn(2, 2, 4, 4), Classes(0, 1));
        Assert.Throws<ObjectDisposedException>(() => _ = wrapped + freed, "Float32[2] was freed");
        Assert.Throws<ObjectDisposedException>(() => handedOn.Item(), "Keep");
    }

    public static void FollowsAwaitAndLeavesOtherFlowsAlone()
    {
        var gate = new TaskCompletionSource(TaskCreationOptions.RunContinuationsAsynchronously);
        async Task<Tensor> Step()
        {
            using var scope = new TensorScope();
            await gate.Task;
            return Tensor.Ones(1);
        }

        Task<Tensor> step = Step();
        Tensor mine = Tensor.Ones(1);
        gate.SetResult();
        Assert.Throws<ObjectDisposedException>(() => step.Result.Item());
        Assert.Equal(1, mine.Item());
    }

    public static void MemoryIsFlatWithAScope() => CheckFlat(Device.Cpu);

    public static void MemoryIsFlatWithAScopeOnAGpu() => CheckFlat(Gpu);

    public static void MemoryIsBoundedWithoutAScope() => CheckBounded(Device.Cpu);

    public static void MemoryIsBoundedWithoutAScopeOnAGpu() => CheckBounded(Gpu);

    // 192 MB are alive, so no collection is due until there is as much garbage, and there is room for half of that.
    public static void RunningOutOfMemoryCollectsAndTriesAgain()
    {
        const int DataSize = 2, Floats = 10 << 20;
        if (!OperatingSystem.IsLinux())
        {
            throw new SkipException("it needs Linux's limit on a process's data");
        }

        Tensor alive = Tensor.Ones(48 << 20) + 1;
        static void Drop() => Assert.Equal(3, (Tensor.Ones(Floats) + 2)[-1].Item());
        Drop();
        TensorMemory.Trim();
        string used = File.ReadLines("/proc/self/status").First(line => line.Contains("VmData"));
        ulong[] limits = new ulong[2];
        Assert.Equal(0, getrlimit(DataSize, limits));
        try
        {
            ulong bytes = 1024 * ulong.Parse(used[7..^2], CultureInfo.InvariantCulture);
            Assert.Equal(0, setrlimit(DataSize, [bytes + (104 << 20), limits[1]]));
            for (int i = 0; i < 6; i++)
            {
                Drop();
            }

            Assert.Fails(ErrorCode.OutOfMemory, () => _ = alive + 1);
        }
        finally
        {
            Assert.Equal(0, setrlimit(DataSize, limits));
        }
    }

    [DllImport("libc")]
    private static extern int getrlimit(int resource, [Out] ulong[] limits);

    [DllImport("libc")]
    private static extern int setrlimit(int resource, ulong[] limits);

    private static void CheckFlat(Device device)
    {
        Sequential model = Mlp().To(device);
        var optimizer = new Adam(model.Parameters());
        Tensor x = Tensor.Randn(2, 4).To(device), y = Classes(0, 2).To(device);
        using CompiledStep compiled = Compile(model, optimizer);
        long settled = 0;
        for (int i = 0; i < 10_000; i++)
        {
            using (new TensorScope())
            {
                _ = i % 10 == 0 ? EagerStep(model, optimizer, x, y) : compiled.Run(x, y).Item();
            }

            if (i == 9)
            {
                TensorMemory.Trim();
                settled = TensorMemory.Of(device).InUse;
            }
            else if (i % 10 == 9)
            {
                // A collection within a step leaves that step's dead tensors to the finalizer. This starts none.
                GC.WaitForPendingFinalizers();
                Assert.Equal(settled, TensorMemory.Of(device).InUse);
            }
        }

        Assert.True(settled > 0 && compiled.Run(x, y).Item() < 1e-3);
        GC.KeepAlive(model);
    }

    // Each step drops 256 KB and a history, and too little managed memory for the collector to start by itself.
    // Half of the steps are inside one long scope.
    private static void CheckBounded(Device device)
    {
        Tensor weights = Tensor.Ones([1 << 16], device: device);
        weights.RequiresGrad = true;
        var optimizer = new Sgd([weights], 0.1);
        void Steps()
        {
            for (int i = 0; i < 5000; i++)
            {
                Tensor loss = (weights * 2).Sum();
                if (i % 10 == 0)
                {
                    optimizer.ZeroGrad();
                    loss.Backward();
                    optimizer.Step();
                }
            }
        }

        TensorMemory.Trim();
        Steps();
        using var scope = new TensorScope();
        Steps();
        long peak = TensorMemory.Of(device).Peak;
        Assert.True(peak is > 1 << 18 and < 40 << 20, $"the peak was {peak} bytes");
        Assert.Near(-199, weights[0].Item(), 0.01);
    }
}
