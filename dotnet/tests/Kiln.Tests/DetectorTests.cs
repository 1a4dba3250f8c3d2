using System.Drawing;

namespace Kiln.Tests;

internal static class DetectorTests
{
    public static void GivesAResultInTwoLines()
    {
        using var folder = new TempFolder();
        File.WriteAllBytes(folder["cells.onnx"], VisionModels.Cells());
        (int width, int height, int stride) = (64, 64, 64);
        // Only the mosaic's red sites are lit, in one cell.
        byte[] frame = [.. Enumerable.Range(0, 64 * 64).Select(i => (byte)((i & 0b110001_110001) == 0 ? 255 : 0))];
        var lines = new List<string>();

        using var detector = Detector.Load(folder["cells.onnx"], new() { Precision = Precision.Fp16 });
        foreach (var d in detector.Detect(Image.Wrap(frame, width, height, stride, PixelFormat.BayerRG8)))
        {
            lines.Add($"{d.Label} {d.Score:P0} {d.Box}");
        }

        Assert.Sequence(["red 94 % [0.0, 0.0, 16.0, 16.0]"], lines);
    }

    public static void DescribesTheModelAndItsResults()
    {
        using var detector = Detector.Load(VisionModels.Cells(), new() { Device = Device.Cpu });
        Assert.Equal((VisionTask.Detect, new Size(64, 64), 1), (detector.Task, detector.InputSize, detector.BatchSize));
        Assert.Equal((Device.Cpu, Precision.Fp32, ""), (detector.Device, detector.Precision, detector.DeviceReason));
        Assert.Sequence(["red", "green", "蓝"], detector.Labels);

        // It is twice the input's size across, and so has 16 rows of padding above.
        Detections found = detector.Detect(new Canvas(128, 64).Fill(32, 32, 32, 32, 0xFF00).Image);
        Assert.Equal((128, 64), (found.Width, found.Height));
        Assert.Equal("green 1.00 [32.0, 32.0, 64.0, 64.0]", found[0].ToString());
        Assert.Equal(new Rectangle(32, 32, 32, 32), found[0].Box.ToRectangle());
        Assert.True(found[0] is { ClassId: 1, Mask: null, RotatedBox: null, Keypoints.Count: 0 });
        Timing time = found.Timing;
        Assert.True(time.Inference > TimeSpan.Zero);
        Assert.True(time.Total >= time.Preprocess + time.Inference + time.Postprocess);
        Assert.Throws<ArgumentOutOfRangeException>(() => _ = found[found.Count]);
    }

    public static void OptionsChangeFromCallToCall()
    {
        using var detector = Detector.Load(VisionModels.Cells(side: 32));
        // Neighbours' boxes overlap by a third.
        Image row = new Canvas(64, 64)
            .Fill(0, 16, 16, 16, 0xCC0000).Fill(16, 16, 16, 16, 0xFF0000).Fill(32, 16, 16, 16, 0x99).Image;
        IEnumerable<int> Classes(DetectOptions options) => detector.Detect(row, options).Select(d => d.ClassId);
        Assert.Sequence([0, 0, 2], Classes(new()));
        Assert.Sequence([0, 0], Classes(new() { Confidence = 0.7f }));
        Assert.Sequence([0, 2], Classes(new() { Iou = 0.3f }));
        Assert.Sequence([0], Classes(new() { Iou = 0.3f, ClassAgnostic = true }));

        using var single = Detector.Load(VisionModels.Cells(), new() { MaxDetections = 1, Labels = ["a", "b", "c"] });
        Assert.Sequence(["a"], single.Detect(row).Select(d => d.Label));
    }

    public static void GivesMasksKeypointsAndAngles()
    {
        Image image = Canvas.TwoSquares().Image;
        Detection Best(string task)
        {
            using var detector = Detector.Load(VisionModels.Cells(task));
            Assert.Equal(task, detector.Task.ToString().ToLowerInvariant());
            Detections found = detector.Detect(image);
            Assert.Sequence([0, 2], found.Select(d => d.ClassId));
            using Image overlay = found.Overlay(image);
            Assert.True(overlay.ToArray().Distinct().Count() > 10, "nothing was drawn");
            return found[0];
        }

        InstanceMask mask = Best("segment").Mask!;
        Assert.True(mask.Contains(17, 2) && mask.Contains(24, 14) && !mask.Contains(24, 18) && !mask.Contains(2, 17));
        Assert.Near(256, mask.Area(), 8);
        Assert.Sequence([new Keypoint(24, 8, 0.75f), new Keypoint(16, 0, 0.5f)], Best("pose").Keypoints);
        Assert.Equal(new RotatedBox(24, 8, 16, 8, 0.5f), Best("obb").RotatedBox);

        PointF[] corners = new RotatedBox(10, 20, 8, 2, MathF.PI / 2).Corners();
        Assert.Sequence([new(11, 16), new(11, 24), new(9, 24), new Point(9, 16)], corners.Select(Point.Round));
    }

    public static void AModelThatHidesItsClassesStillGetsLabels()
    {
        using var detector = Detector.Load(VisionModels.EndToEnd, new() { Head = DetectorHead.EndToEnd });
        Image red = new Canvas(64, 64).Fill(0, 0, 64, 32, 0xFF0000).Image;
        Detections found = detector.Detect(red);
        Assert.Equal((0, "7 0.50 [8.0, 16.0, 24.0, 32.0]"), (detector.Labels.Count, Text(found)));
        using Image overlay = found.Overlay(red);
        Assert.True(overlay.ToArray().Distinct().Count() > 10, "nothing was drawn");
    }

    public static void ABatchGivesWhatEachPictureGivesAlone()
    {
        using var detector = Detector.Load(VisionModels.Cells(), new() { BatchSize = 2 });
        Image squares = Canvas.TwoSquares().Image;
        Image[] images = [squares, new Canvas(32, 32).Image, squares.Region(16, 0, 32, 32)];
        IReadOnlyList<Detections> batch = detector.Detect(images);
        Assert.Sequence([2, 0, 4], batch.Select(found => found.Count));
        Assert.Sequence([.. images.Select(image => Text(detector.Detect(image)))], batch.Select(Text));
        Assert.Equal(0, detector.Detect([]).Count);
    }

    public static void TilesFindWhatShrinkingLoses()
    {
        using var detector = Detector.Load(VisionModels.Cells());
        Image wide = new Canvas(256, 256).Fill(208, 144, 16, 16, 0xFF00).Image;
        Assert.Equal("", Text(detector.Detect(wide)));
        Detections tiled = detector.Detect(wide, new() { Tiling = new() { TileSize = new(64, 64), Overlap = 16 } });
        Assert.Equal("green 1.00 [208.0, 144.0, 224.0, 160.0]", Text(tiled));
    }

    public static void APaddedBottomUpBufferGivesTheSameDetections()
    {
        using var detector = Detector.Load(VisionModels.Cells());
        AssertSameBottomUp(detector, Canvas.TwoSquares().Image.Region(0, 0, 61, 63));
    }

    public static void ATrainedModelFindsTheAstronaut()
    {
        using var photo = Image.Load(VisionModels.Shared("images/astronaut.png"));
        string model = VisionModels.Shared("models/yolox_nano.onnx");
        using var detector = Detector.Load(model, new() { Preset = Preset.Yolox });
        Detection best = detector.Detect(photo)[0];
        Assert.Equal(0, best.ClassId);
        Assert.Near(0.926, best.Score, 0.02);
        Assert.Near(new Box(11, 20, 369, 507), best.Box, 3);
        AssertSameBottomUp(detector, photo);
    }

    public static void BadArgumentsAreNamed()
    {
        byte[] model = VisionModels.Cells();
        void Refused(string part, PredictorOptions options) =>
            Assert.Fails(ErrorCode.InvalidArgument, () => Detector.Load(model, options), part);
        Refused("mean", new() { Mean = [1, 2] });
        Refused("resize", new() { Resize = (ResizeKind)9 });
        Refused("head", new() { Head = (DetectorHead)(-1) });
        Refused("size", new() { InputSize = new(32, 32) });
        Refused("max_detections", new() { MaxDetections = 0 });
        Refused("threads", new() { Threads = -1 });
        Assert.Fails(ErrorCode.File, () => Detector.Load(model, new() { LabelsFile = "absent.txt" }), "absent.txt");
        Assert.Fails(ErrorCode.InvalidArgument, () => Detector.Load(VisionModels.Classify), "Classifier.Load");
        Assert.Throws<ArgumentException>(() => Detector.Load(model, new() { Task = VisionTask.Semantic }), "Segmenter");
        Assert.Throws<ArgumentException>(() => Detector.Load(model, new() { Labels = ["a", null!] }), "Labels[1]");
        Assert.Throws<OperationCanceledException>(
            () => Detector.Load(model, new() { Progress = _ => throw new OperationCanceledException() }));

        using var detector = Detector.Load(model);
        Image image = Canvas.TwoSquares().Image;
        Assert.Fails(ErrorCode.InvalidArgument, () => detector.Detect(image, new() { Confidence = 2 }), "confidence");
        Assert.Fails(ErrorCode.InvalidArgument, () => detector.Detect(image, new() { Iou = float.NaN }), "iou");
        var tiling = new Tiling { Overlap = 64 };
        Assert.Fails(ErrorCode.InvalidArgument, () => detector.Detect(image, new() { Tiling = tiling }), "overlap");
        Assert.Fails(ErrorCode.InvalidArgument, () => detector.Detect(image).Overlay(image.Region(0, 0, 8, 8)), "8x8");
        Assert.Throws<ArgumentNullException>(() => detector.Detect((Image)null!));
        Assert.Throws<ArgumentException>(() => detector.Detect([image, null!]), "Image 1");
    }

    private static string Text(Detections found) => string.Join("; ", found);

    private static void AssertSameBottomUp(Detector detector, Image image)
    {
        int stride = (3 * image.Width) + 13;
        byte[] buffer = Canvas.BottomUp(image, stride);
        Image flipped = Image.Wrap(buffer, image.Width, image.Height, -stride, PixelFormat.Bgr8);
        var expected = detector.Detect(image).Select(d => (d.ClassId, d.Score, d.Box)).ToArray();
        Assert.True(expected.Length > 0);
        Assert.Sequence(expected, detector.Detect(flipped).Select(d => (d.ClassId, d.Score, d.Box)));
    }
}
