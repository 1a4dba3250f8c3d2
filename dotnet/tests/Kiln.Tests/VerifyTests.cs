namespace Kiln.Tests;

internal static class VerifyTests
{
    private static PredictorOptions OnCpu => new() { Device = Device.Cpu };

    public static void ADetectorIsComparedWithAnotherModel()
    {
        using var folder = new TempFolder();
        Canvas.TwoSquares().Image.Save(folder["squares.png"]);
        File.WriteAllBytes(folder["cells.onnx"], VisionModels.Cells());
        using var detector = Detector.Load(VisionModels.Cells(side: 8), OnCpu);
        var options = new VerifyOptions { Images = [folder.Root], ReferenceModel = folder["cells.onnx"] };

        using Verification strict = detector.Verify(options);
        Assert.True(!strict.Passed && strict.Measures["boxes"] is { Value: 0, Passed: false, HigherIsBetter: true });
        Assert.Equal(strict.Layers[^1], strict.DivergingLayer);
        Assert.True(strict.DivergingLayer is { AddedError: > 0.1 } && strict.OverflowingLayer is null);
        Assert.Contains("FAILED", strict.ToString());
        Assert.Contains("\"passed\":false", strict.Json);
        strict.SaveReport(folder["page.html"]);
        Assert.Contains("squares.png", File.ReadAllText(folder["page.html"]));

        options.MatchIou = 0.2f;
        using Verification loose = detector.Verify(options);
        Assert.True(loose.Passed && loose.Measures["box_iou"].Limit is null);
        Assert.Near(0.25, loose.Measures["box_iou"].Value);
        loose.Dispose();
        Assert.Throws<ObjectDisposedException>(() => loose.SaveReport(folder["page.html"]));
    }

    public static void AnEngineIsComparedWithSavedOutputs()
    {
        using Engine engine = Models.OnCpu(Models.Unary("Neg", ElementType.Float32));
        var options = new VerifyOptions
        {
            Inputs = new Dictionary<string, Tensor> { ["x"] = Tensor.From([3f, 5f], 2) },
            ReferenceOutputs = new Dictionary<string, Tensor> { ["y"] = Tensor.From([-3f, -4f], 2) },
            MaxError = 0.25f,
        };
        using Verification saved = engine.Verify(options);
        Assert.True(saved.Passed);
        Assert.Near(0.2, saved.Measures["error"].Value);
        Assert.Equal(0.25, saved.Measures["error"].Limit);
        Assert.Fails(ErrorCode.InvalidArgument, () => engine.Verify(new() { Images = ["a.png"] }), "predictor");
        Assert.Throws<ArgumentException>(() => engine.Verify(new() { Baseline = "" }), "Baseline");
    }

    public static void ABaselineShowsDrift()
    {
        using var folder = new TempFolder();
        Canvas.TwoSquares().Image.Save(folder["squares.png"]);
        using var detector = Detector.Load(VisionModels.Cells(), OnCpu);
        detector.RecordBaseline(folder["base"], new() { Images = [folder["squares.png"]] });
        using Verification same = detector.Verify(new() { Baseline = folder["base"] });
        Assert.True(same.Passed);

        File.WriteAllBytes(folder["small.onnx"], VisionModels.Cells(side: 8));
        using var changed = Verification.OfBaseline(folder["small.onnx"], folder["base"]);
        Assert.True(!changed.Passed);
        Assert.Contains("The model changed", changed.ToString());

        using Engine engine = Models.OnCpu(Models.SumAndDifference);
        Assert.Fails(ErrorCode.File, () => engine.RecordBaseline(folder["base"]), "already there");
        Assert.Fails(ErrorCode.InvalidArgument, () => engine.Verify(new() { Baseline = folder["base"] }), "images");
    }

    public static void ACancelledRecordingLeavesNothing()
    {
        using var folder = new TempFolder();
        Canvas.TwoSquares().Image.Save(folder["squares.png"]);
        using var detector = Detector.Load(VisionModels.Cells(), OnCpu);
        using var source = new CancellationTokenSource();
        var options = new VerifyOptions
        {
            Images = [folder.Root, folder.Root],
            CancellationToken = source.Token,
            Progress = step =>
            {
                if (step.Done > 0)
                {
                    source.Cancel();
                }
            },
        };
        Assert.Throws<OperationCanceledException>(() => detector.RecordBaseline(folder["base"], options));
        Assert.Sequence([folder["squares.png"]], Directory.GetFileSystemEntries(folder.Root));
    }
}
