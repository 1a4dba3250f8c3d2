namespace Kiln.Tests;

internal static class ClassifierTests
{
    public static void RanksTheClasses()
    {
        using var classifier = Classifier.Load(VisionModels.Classify);
        Image teal = new Canvas(200, 200).Fill(0, 0, 200, 200, 0x00FF33).Image;
        Classification top = classifier.Classify(teal);
        Assert.Sequence(["green", "蓝", "red"], top.Select(entry => entry.Label));
        Assert.Near(Math.E / (1 + Math.E + Math.Exp(0.2)), top[0].Score);
        using Image overlay = top.Overlay(teal);
        Assert.True(!overlay.ToArray().SequenceEqual(teal.ToArray()), "nothing was drawn");

        Image red = new Canvas(7, 9).Fill(0, 0, 7, 9, 0xFF0000).Image;
        Assert.Sequence([0, 1], classifier.Classify([red, teal], topK: 1).Select(result => result.Single().ClassId));
        Assert.Fails(ErrorCode.InvalidArgument, () => classifier.Classify(red, 0), "top_k");

        using var asGiven = Classifier.Load(VisionModels.Classify, new() { Scores = ScoreKind.Probabilities });
        Assert.Equal("蓝 0.20", asGiven.Classify(teal)[1].ToString());
    }

    public static void TheInputTensorFollowsTheOptions()
    {
        using var folder = new TempFolder();
        File.WriteAllLines(folder["名.txt"], ["b", "g", "r"]);
        using var classifier = Classifier.Load(VisionModels.Classify, new()
        {
            LabelsFile = folder["名.txt"],
            Resize = ResizeKind.Letterbox,
            Interpolation = Interpolation.Nearest,
            Color = ColorOrder.Bgr,
            Scale = 2,
            Mean = [10, 20, 30],
            Std = [4],
            Fill = 25,
        });
        Assert.Sequence(["b", "g", "r"], classifier.Labels);
        Tensor input = classifier.Preprocess(Image.Wrap<byte>([115, 50, 7, 0, 0, 0], 2, 1, 0, PixelFormat.Rgb8));
        Assert.Equal("Float32[1, 3, 32, 32]", input.ToString());
        float[][] planes = [.. input.ToArray<float>().Chunk(32 * 32)];
        Assert.Sequence([10f, 7.5f, 5f], planes.Select(plane => plane[0]));
        Assert.Sequence([1f, 20f, 50f], planes.Select(plane => plane[(16 * 32) + 15]));
    }
}
