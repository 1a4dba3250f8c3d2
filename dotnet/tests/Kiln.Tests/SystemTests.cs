namespace Kiln.Tests;

/// <summary>What Linux and Windows do differently: threads and processes that end, and files that are open.</summary>
internal static class SystemTests
{
    public static void ThreadsEndAfterAnError()
    {
        using var folder = new TempFolder();
        for (int round = 0; round < 25; round++)
        {
            Task[] threads = [.. Enumerable.Range(0, 8).Select(index => Task.Factory.StartNew(
                () =>
                {
                    string path = folder[$"{new string('无', 1 + index * 5)}.png"];
                    Assert.Fails(ErrorCode.File, () => Image.Load(path), path);
                },
                TaskCreationOptions.LongRunning))];
            Task.WaitAll(threads);
        }
    }

    public static void KilnsOwnThreadsEndAfterAnError()
    {
        for (int round = 0; round < 50; round++)
        {
            using var engine = Models.OnCpu(Models.SumAndDifference);
            Task<RunOutputs> run = engine.RunAsync(Tensor.From([1f, 2f], 1, 2));
            Assert.Fails(ErrorCode.InvalidArgument, () => run.GetAwaiter().GetResult(), "'right'");
        }
    }

    public static void TheProcessEndsDuringRuns()
    {
        for (int round = 0; round < 5; round++)
        {
            Child child = Child.Run(typeof(Quitter).Assembly.Location, AppContext.BaseDirectory, Quitter.Command);
            Assert.Equal(new Child(Quitter.Status, "", ""), child);
        }
    }

    public static void ThreadsSaveOneFileAtOnce()
    {
        using var folder = new TempFolder();
        const int Length = 50_000;
        Parallel.For(0, 64, i => Tensor.From(Enumerable.Repeat(i, Length).ToArray(), Length).Save(folder["a.npy"]));
        Assert.Equal(1, Tensor.Load(folder["a.npy"]).ToArray<int>().Distinct().Count());
        Assert.Sequence([folder["a.npy"]], Directory.GetFileSystemEntries(folder.Root));
    }

    public static void SavingOutlastsABriefReader()
    {
        using var folder = new TempFolder();
        Tensor.From([1], 1).Save(folder["a.npy"]);
        using FileStream reader = File.OpenRead(folder["a.npy"]);
        Task saving = Task.Run(() => Tensor.From([2], 1).Save(folder["a.npy"]));
        Task.WhenAny(saving, Task.Delay(100)).Wait();
        reader.Dispose();
        saving.Wait();
        Assert.Sequence([2], Tensor.Load(folder["a.npy"]).ToArray<int>());
    }

    public static void AFileThatStaysOpenIsKeptWhole()
    {
        if (!OperatingSystem.IsWindows())
        {
            throw new SkipException("only Windows refuses to replace an open file");
        }

        using var folder = new TempFolder();
        Tensor.From([1], 1).Save(folder["a.npy"]);
        using FileStream reader = File.OpenRead(folder["a.npy"]);
        Assert.Fails(ErrorCode.File, () => Tensor.From([2], 1).Save(folder["a.npy"]), "another program has it open");
        Assert.Sequence([1], Tensor.Load(folder["a.npy"]).ToArray<int>());
        Assert.Sequence([folder["a.npy"]], Directory.GetFileSystemEntries(folder.Root));
    }
}
