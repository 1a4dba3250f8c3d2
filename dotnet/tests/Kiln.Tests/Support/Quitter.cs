namespace Kiln.Tests;

/// <summary>A program that ends while its other threads are loading, running and logging.</summary>
internal static class Quitter
{
    public const string Command = "--quit";
    public const int Status = 42;

    public static int Run()
    {
        KilnLog.Attach((_, _) => { }, KilnLogLevel.Debug);
        Engine engine = Models.OnCpu(Models.Unary("Tanh", ElementType.Float32));
        var x = Tensor.From(new float[1 << 20], 1 << 20);
        Action[] jobs =
        [
            () => engine.Run(x).Dispose(),
            () => engine.RunAsync(x).Result.Dispose(),
            () => Models.OnCpu(Models.SumAndDifference).Dispose(),
        ];

        var started = new CountdownEvent(jobs.Length);
        foreach (Action job in jobs)
        {
            new Thread(() => Repeat(job, started)) { IsBackground = true }.Start();
        }

        started.Wait();
        return Status;
    }

    private static void Repeat(Action job, CountdownEvent started)
    {
        job();
        started.Signal();
        while (true)
        {
            job();
        }
    }
}
