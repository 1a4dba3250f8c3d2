const string Description = """
    Classifies camera frames by the direction of their stripes, one at a time and as a batch.
    The classifier is four filters, defined in code; a trained one would come from Classifier.Load(path).
    """;

return Sample.Run(args, Description, sample =>
{
    (string Label, int X, int Y)[] directions =
        [("horizontal", 1, 0), ("vertical", 0, 1), ("falling", 1, 1), ("rising", 1, -1)];

    // Each filter takes the difference across a pixel in one direction. Along the stripes, that is only noise.
    float[] filters = new float[directions.Length * 9];
    for (int i = 0; i < directions.Length; i++)
    {
        int centre = (i * 9) + 4, step = (directions[i].Y * 3) + directions[i].X;
        (filters[centre + step], filters[centre - step]) = (1, -1);
    }

    using var network = new Network();
    NetworkValue input = network.AddInput("image", ElementType.Float32, "batch", 1, 64, 64);
    NetworkValue change = input.Conv(network.AddWeight("filters", Tensor.From(filters, directions.Length, 1, 3, 3)));
    network.AddOutput("logits", (change * change).GlobalAveragePool().Flatten() * -100);

    using var classifier = Classifier.Load(network.SaveToArray(), new()
    {
        Device = sample.Device,
        Labels = [.. directions.Select(direction => direction.Label)],
        Resize = ResizeKind.Crop,
        Color = ColorOrder.Gray,
        Scale = 1f / 255,
        Scores = ScoreKind.Logits,
        BatchSize = directions.Length,
    });
    Console.WriteLine($"{classifier.DeviceName}: {string.Join(", ", classifier.Labels)}");

    Image[] frames = [.. directions.Select(direction => Stripes(direction.X, direction.Y))];
    IReadOnlyList<Classification> batch = classifier.Classify(frames, topK: 1);
    for (int i = 0; i < frames.Length; i++)
    {
        ClassScore alone = classifier.Classify(frames[i])[0], batched = batch[i][0];
        string label = directions[i].Label;
        Sample.Check(alone.Label == label && alone.Score > 0.9, $"frame {i} is {label}; the classifier says {alone}");
        Sample.Check(batched.Label == label && Math.Abs(batched.Score - alone.Score) < 1e-3, "the batch agrees");
    }
});

// A noisy gray frame whose rows are padded, as a camera's often are.
static Image Stripes(int alongX, int alongY)
{
    const int Width = 200, Height = 150, Stride = 256;
    float[] noise = Sample.Noise(Stride * Height);
    byte[] pixels = new byte[noise.Length];
    for (int i = 0; i < pixels.Length; i++)
    {
        int across = (i % Stride * alongY) - (i / Stride * alongX);
        pixels[i] = (byte)(128 + (100 * Math.Sin(across * 0.4)) + (20 * noise[i]));
    }

    return Image.Wrap(pixels, Width, Height, Stride, PixelFormat.Mono8);
}
