namespace Kiln.Tests;

internal static class ReportTests
{
    public static void SavesAProfilersTimes()
    {
        using var folder = new TempFolder();
        using Engine engine = Scaling.Load(), other = Scaling.Load();
        using EngineContext context = engine.CreateContext();
        context.SetInput("x", Tensor.From([1f, 10f], 1, 2));
        context.SetOutput("y", new float[2]);
        var runs = new List<IReadOnlyList<LayerTime>>();
        context.Profiler = runs.Add;
        context.Run();
        foreach (double time in new[] { 700, 12.25 })
        {
            runs.Add([.. engine.Layers.Select(layer => new LayerTime(layer, time))]);
        }

        runs[0] = [.. runs[0].Select(time => new LayerTime(time.Layer, 1))];
        string path = folder["times.html"];
        engine.SaveTimingReport(path, runs, "<b>一号线");
        string page = File.ReadAllText(path);
        Assert.Contains("&#60;b&#62;一号线", page);
        Assert.Contains(">12.25<", page);

        Assert.Throws<ArgumentException>(() => other.SaveTimingReport(path, runs), "this engine");
        Assert.Fails(ErrorCode.InvalidArgument, () => engine.SaveTimingReport(path, []), "one or more runs");
        Assert.Fails(ErrorCode.File, () => engine.SaveTimingReport(folder["no/times.html"], runs), "times.html");
        runs[0] = [.. engine.Layers.Select(layer => new LayerTime(layer, double.NaN))];
        Assert.Fails(ErrorCode.InvalidArgument, () => engine.SaveTimingReport(path, runs), "nan");
        Assert.Equal(page, File.ReadAllText(path));
    }
}
