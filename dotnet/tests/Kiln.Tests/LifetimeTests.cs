using System.Runtime.CompilerServices;

namespace Kiln.Tests;

internal static class LifetimeTests
{
    public static void OutputsOutliveTheirEngine()
    {
        Engine engine = Models.OnCpu(Models.SumAndDifference);
        using RunOutputs outputs = engine.RunRow(5, 3);
        engine.Dispose();
        Assert.Sequence([8f, 8f], outputs[0].ToArray<float>());
    }

    public static void ATensorOutlivesItsOutputs()
    {
        using Engine engine = Models.OnCpu(Models.SumAndDifference);
        RunOutputs outputs = engine.RunRow(5, 3);
        Tensor sum = outputs[0];
        outputs.Dispose();
        engine.RunRow(100, 100).Dispose();
        Assert.Sequence([8f, 8f], sum.ToArray<float>());
    }

    public static void UseAfterDisposeThrows()
    {
        Engine engine = Models.OnCpu(Models.SumAndDifference);
        RunOutputs outputs = engine.RunRow(5, 3);
        Assert.Equal(2, outputs[0].Length);
        for (int time = 0; time < 2; time++)
        {
            outputs.Dispose();
            engine.Dispose();
        }

        Assert.Throws<ObjectDisposedException>(() => _ = outputs[0], nameof(RunOutputs));
        Assert.Throws<ObjectDisposedException>(() => _ = outputs["difference"], nameof(RunOutputs));
        Assert.Throws<ObjectDisposedException>(() => engine.RunRow(5, 3), nameof(Engine));
        Assert.Throws<ObjectDisposedException>(() => engine.Inspect(), nameof(Engine));
        Assert.Equal("left", engine.Inputs[0].Name);
    }

    public static void DisposingDuringRunsLetsThemFinish()
    {
        for (int round = 0; round < 20; round++)
        {
            Engine engine = Models.OnCpu(Models.SumAndDifference);
            using var running = new Barrier(4);
            void RunUntilDisposed()
            {
                running.SignalAndWait();
                while (true)
                {
                    using RunOutputs outputs = engine.RunRow(5, 3);
                    Assert.Sequence([8f, 8f], outputs[0].ToArray<float>());
                }
            }

            Task Start() => Task.Factory.StartNew(
                () => Assert.Throws<ObjectDisposedException>(RunUntilDisposed), TaskCreationOptions.LongRunning);
            Task[] runners = [Start(), Start(), Start()];
            running.SignalAndWait();
            Thread.Sleep(round);
            engine.Dispose();
            Task.WaitAll(runners);
        }
    }

    public static void ElementsSurviveTheFinalizers()
    {
#if KILN_NETSTANDARD
        Tensor held = SumWithNothingDisposed();
#else
        ReadOnlySpan<float> held = SumWithNothingDisposed().AsSpan<float>();
#endif
        GC.Collect();
        GC.WaitForPendingFinalizers();

        // These runs reuse whatever native memory the finalizers freed.
        using Engine engine = Models.OnCpu(Models.SumAndDifference);
        for (int i = 0; i < 100; i++)
        {
            engine.RunRow(-1, -1).Dispose();
        }

#if KILN_NETSTANDARD
        Assert.Sequence([8f, 8f], held.ToArray<float>());
#else
        Assert.Sequence([8f, 8f], held.ToArray());
#endif
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static Tensor SumWithNothingDisposed() => Models.OnCpu(Models.SumAndDifference).RunRow(5, 3)[0];
}
