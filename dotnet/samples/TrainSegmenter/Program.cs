using Kiln.Training;

const string Description = """
    Trains the demo's UNet to find defects in generated pictures of brushed metal, and scores it on others.
    It takes some minutes on a CPU.
    """;

Option[] options =
[
    new("--out", "FILE.onnx", "the export (default: build/training/defects.onnx)"),
    new("--plot", "FILE.svg", "the loss plot (default: build/training/defects.svg)"),
    new("--quick", "", "a few seconds of training, for a poor model"),
];

return Sample.Run(args, Description, options: options, body: sample =>
{
    string export = sample.Output("--out", "build/training/defects.onnx");
    string plot = sample.Output("--plot", "build/training/defects.svg");
    (int pictures, int crop, int epochs, double leastDice) =
        sample.Has("--quick") ? (48, 32, 15, 0.4) : (600, 64, 24, 0.9);

    Console.WriteLine($"Generating {pictures} pictures");
    var seeds = new Random(1);
    Surface[] Generate(int count) => [.. Enumerable.Range(0, count).Select(_ => new Surface(192, seeds.Next()))];
    Surface[] training = Generate(pictures), heldOut = Generate(pictures / 6);
    var loader = new DataLoader(new Crops(training, crop), 12) { Shuffle = true, Device = sample.Device };

    Tensor.Seed(1);
    UNet model = new UNet().To(sample.Device);
    int steps = epochs * loader.BatchCount;
    var optimizer = new AdamW(
        model.Parameters(), learningRate: 0.01, schedule: Schedule.Cosine(steps, warmupSteps: steps * 15 / 100));

    // Defects cover few pixels, so cross-entropy alone would settle for finding none.
    using var step = new CompiledStep(optimizer, (images, masks) =>
    {
        Tensor logits = model.Forward(images.Permute(0, 3, 1, 2).To(ElementType.Float32) / 255);
        return Loss.CrossEntropy(logits, masks) + (2 * Loss.Dice(logits, masks));
    });

    Console.WriteLine($"Training on {model.Parameters()[0].Device}");
    var progress = new Progress(steps);
    for (int epoch = 0; epoch < epochs; epoch++)
    {
        foreach ((Tensor images, Tensor masks) in loader.Epoch(epoch))
        {
            using var scope = new TensorScope();
            progress.Step(step.Run(images, masks).Item());
        }
    }

    progress.Plot(plot, "UNet");
    var input = new ExportInput("image", Tensor.Zeros(1, 3, crop, crop), "batch", null, "height", "width");
    model.ExportOnnx(export, input, "logits", new Dictionary<string, string>
    {
        ["task"] = "semantic",
        ["names"] = "{0: 'background', 1: 'defect'}",
        ["stride"] = "8",
    });
    Console.WriteLine($"Wrote {export}");

    // Score it as it would be deployed.
    using var segmenter = Segmenter.Load(export, new() { Device = sample.Device });
    double Dice(IEnumerable<(Image Image, bool[] Mask)> cases)
    {
        double both = 0, each = 0;
        foreach ((Image image, bool[] mask) in cases)
        {
            using Segmentation result = segmenter.Segment(image);
            foreach ((byte found, bool truth) in result.ToArray<byte>().Zip(mask))
            {
                both += truth ? found : 0;
                each += found + (truth ? 1 : 0);
            }
        }

        return 2 * both / each;
    }

    double dice = Dice(heldOut.Select(surface => (surface.Image, surface.Mask)));
    Sample.Check(dice >= leastDice, $"the Dice of {heldOut.Length} held-out pictures is over {leastDice} ({dice:F3})");
    using Image demo = Image.Load(Sample.Asset("sample.png")), demoMask = Image.Load(Sample.Asset("sample.mask.png"));
    bool[] defects = [.. demoMask.ToArray().Chunk(3).Select(pixel => pixel[0] > 0)];
    Console.WriteLine($"The Dice of the demo's picture is {Dice([(demo, defects)]):F3}");
});

/// <summary>A random square of each surface, as bytes of [height, width, 3], and the class of each pixel.</summary>
internal sealed class Crops(Surface[] surfaces, int size) : Dataset
{
    public override int Count => surfaces.Length;

    public override IReadOnlyList<Tensor> GetSample(int index, Random random)
    {
        Surface surface = surfaces[index];

        // Defects are rare, so half of the squares are around one.
        int centre = random.Next(surface.Mask.Length);
        for (int tries = random.Next(2) * 1000; tries > 0 && !surface.Mask[centre]; tries--)
        {
            centre = random.Next(surface.Mask.Length);
        }

        int Start(int inside) => Math.Clamp(inside - random.Next(size), 0, surface.Side - size);
        int left = Start(centre % surface.Side), top = Start(centre / surface.Side);
        long[] classes = new long[size * size];
        for (int i = 0; i < classes.Length; i++)
        {
            classes[i] = surface.Mask[((top + (i / size)) * surface.Side) + left + (i % size)] ? 1 : 0;
        }

        byte[] pixels = surface.Image.Region(left, top, size, size).ToArray();
        return [Tensor.From(pixels, size, size, 3), Tensor.From(classes, size, size)];
    }
}
