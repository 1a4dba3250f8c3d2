using static Kiln.ElementType;
using static Kiln.Tests.Onnx;

namespace Kiln.Tests;

internal static class CalibrationTests
{
    private static readonly Tensor s_row = Tensor.From([1f, 0.3f], 1, 2);

    public static void SamplesGiveRangesThatAPlanKeeps()
    {
        using var built = Engine.Load(Chain(1), new()
        {
            Device = Device.Cpu,
            Calibration = new() { Samples = [[s_row]] },
            LayerPrecisions = { ("MatMul:a", Precision.Fp32) },
            Ranges = { ["a"] = (0, 0.5f) },
            Deterministic = true,
        });
        using Engine engine = Models.OnCpu(built.SaveToArray());
        Assert.Equal((Precision.Int8, 1L), (engine.Precision, engine.Calibration.SampleCount));
        Assert.Contains("\"deterministic\":true,\"layer_precisions\":[{\"layers\":\"MatMul:a\"", engine.Inspect());
        using RunOutputs outputs = engine.Run(s_row);
        Assert.Near(0.5, outputs[0].ToArray<float>()[0]);
        Assert.Fails(ErrorCode.InvalidArgument, () => Engine.Load(Chain(1), new() { Calibration = new() }), "folder");
    }

    public static void SaysWhichLayersItRaised()
    {
        using var engine = Engine.Load(Chain(1000), new()
        {
            Precision = Precision.Fp16,
            OptimizationLevel = 0,
            Calibration = new() { Samples = [[s_row]], AccuracyBudget = 0.01f },
        });
        Assert.Sequence(
            [("MatMul:b", Precision.Fp32, RaiseCause.Overflow), ("MatMul:y", Precision.Fp32, RaiseCause.Overflow)],
            engine.Calibration.RaisedLayers.Select(layer => (layer.Name, layer.Precision, layer.Cause)));
        Assert.Equal("relative output error", engine.Calibration.AccuracyMeasure);
        Assert.True(engine.Calibration.AccuracyLoss < 0.01);
    }

    public static void ImagesTakeThePreprocessing()
    {
        Image[] images = [Image.Wrap(Enumerable.Repeat((byte)200, 64).ToArray(), 8, 8, 8, PixelFormat.Mono8)];
        var options = new PredictorOptions
        {
            Device = Device.Cpu,
            Scale = 2,
            LayerPrecisions = { ("*", Precision.Int8) },
            Calibration = new() { Images = images, Preprocessing = new() { Scale = 3 } },
        };
        using var segmenter = Segmenter.Load(VisionModels.Pixels(3), options);
        using var engine = Engine.Load(VisionModels.Pixels(3), options);
        Assert.Equal(1, segmenter.Calibration.SampleCount);
        Assert.Contains("\"image\":[0.0,400.0]", segmenter.Inspect());
        Assert.Contains("\"image\":[0.0,600.0]", engine.Inspect());
    }

    public static void ExportsTheQuantisedModel()
    {
        using var folder = new TempFolder();
        using var engine = Engine.Load(
            Chain(3), new() { Device = Device.Cpu, Calibration = new() { Samples = [[s_row]] } });
        engine.ExportQdq(folder["量.onnx"]);
        using Engine exported = Models.OnCpu(File.ReadAllBytes(folder["量.onnx"]));
        using RunOutputs expected = engine.Run(s_row), outputs = exported.Run(s_row);
        Assert.Sequence(expected[0].ToArray<float>(), outputs[0].ToArray<float>());
        Assert.Fails(ErrorCode.InvalidArgument, () => exported.ExportQdq(folder["again.onnx"]), "int8");

        using var segmenter = Segmenter.Load(VisionModels.Pixels(3), new()
        {
            Device = Device.Cpu,
            Precision = Precision.Int8,
            LayerPrecisions = { ("*", Precision.Int8) },
            Ranges = { ["image"] = (0, 1) },
        });
        segmenter.ExportQdq(folder["segmenter.onnx"]);
        Assert.Contains("QuantizeLinear", File.ReadAllText(folder["segmenter.onnx"]));
    }

    public static void ARefitQuantisesItsWeightsAgain()
    {
        var options = new EngineOptions
        {
            Device = Device.Cpu,
            Precision = Precision.Int8,
            Ranges = { ["x"] = (0, 1), ["a"] = (0, 4) },
        };
        using Engine engine = Engine.Load(Chain(1), options), fresh = Engine.Load(Chain(3), options);
        using Engine refitted = engine.Refit(Chain(3));
        using RunOutputs expected = fresh.Run(s_row), outputs = refitted.Run(s_row);
        Assert.Sequence(expected[0].ToArray<float>(), outputs[0].ToArray<float>());
        Assert.True(Math.Abs(outputs[0].ToArray<float>()[0] - 9) < 0.05);
    }

    public static void ADebugTensorShowsItsRoundedValues()
    {
        using var engine = Engine.Load(Chain(1), new()
        {
            Device = Device.Cpu,
            Precision = Precision.Int8,
            Ranges = { ["x"] = (0, 1), ["a"] = (0, 51) },
            DebugTensors = { "a" },
        });
        using EngineContext context = engine.CreateContext();
        var heard = new Dictionary<string, Tensor>();
        context.DebugListener = heard.Add;
        context.SetInput("x", Tensor.From([1f, 0.33f], 1, 2));
        context.SetOutput("y", new float[2]);
        context.Run();
        Assert.Near(0.4, heard["a"].ToArray<float>()[1]);
    }

    public static void CanBeCancelled()
    {
        using var source = new CancellationTokenSource();
        var steps = new List<(int, int)>();
        var options = new EngineOptions
        {
            Device = Device.Cpu,
            Calibration = new() { Samples = [[s_row], [s_row], [s_row]] },
            CancellationToken = source.Token,
            Progress = progress =>
            {
                if (progress.Stage == "calibrating")
                {
                    steps.Add((progress.Done, progress.Total));
                    source.Cancel();
                }
            },
        };
        Assert.Throws<OperationCanceledException>(() => Engine.Load(Chain(1), options));
        Assert.Sequence([(0, 3)], steps);
    }

    public static void ARefitWarnsThatTheScalesAreStale()
    {
        using var engine = Engine.Load(
            Chain(1), new() { Device = Device.Cpu, Calibration = new() { Samples = [[s_row]] } });
        var warnings = new List<string>();
        KilnLog.Attach((_, message) => warnings.Add(message), KilnLogLevel.Warning);
        using Engine refitted = engine.Refit(Chain(2));
        KilnLog.Detach();
        using Engine loaded = Models.OnCpu(refitted.SaveToArray());
        Assert.Contains("stale", warnings.Single());
        Assert.True(!engine.Calibration.HasStaleScales && loaded.Calibration.HasStaleScales);
        Assert.Contains("\"stale_scales\":true", loaded.Inspect());
    }

    /// <summary>a = gain * x, b = gain * a and y = b, each through a product.</summary>
    private static byte[] Chain(float gain) => Model(
        [],
        Floats("gain", [2, 2], (row, column) => row == column ? gain : 0),
        Floats("same", [2, 2], (row, column) => row == column ? 1 : 0),
        Node("MatMul", "a", "x", "gain"),
        Node("MatMul", "b", "a", "gain"),
        Node("MatMul", "y", "b", "same"),
        Input("x", Float32, 1, 2),
        Output("y", Float32, 1, 2));
}
