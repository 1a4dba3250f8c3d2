using System.Globalization;
using System.IO.Compression;
using Kiln.Training;

const string Description = """
    Trains a small network on 1,797 handwritten digits of 8x8 pixels, of which it holds out every fifth.
    Its ONNX export takes float [N, 64], the pixels divided by 16, and gives [N, 10] logits.
    """;

Option[] options =
[
    new("--out", "FILE.onnx", "the export (default: build/training/digits.onnx)"),
    new("--plot", "FILE.svg", "the loss plot (default: build/training/digits.svg)"),
    new("--logits", "FILE.npy", "also write the logits of all the digits"),
    new("--epochs", "N", "default: 30"),
    new("--checkpoint", "FILE", "save the state there after each epoch"),
    new("--resume", "", "continue from that checkpoint, if it was written"),
];

return Sample.Run(args, Description, options: options, body: sample =>
{
    string export = sample.Output("--out", "build/training/digits.onnx");
    string plot = sample.Output("--plot", "build/training/digits.svg");
    string? checkpoint = sample.Has("--checkpoint") ? sample.Output("--checkpoint", "") : null;
    int epochs = sample.Count("--epochs", 30);

    (Tensor pixels, Tensor labels) = ReadDigits();
    IEnumerable<int> all = Enumerable.Range(0, labels.Length);
    Dataset training = new TensorDataset(pixels, labels).Subset(all.Where(i => i % 5 != 0));
    var loader = new DataLoader(training, 32) { Shuffle = true, DropLast = true, Device = sample.Device };

    Tensor.Seed(1);
    var model = new Sequential(new Linear(64, 128), new Relu(), new Dropout(0.1), new Linear(128, 10))
        .To(sample.Device);
    int steps = epochs * loader.BatchCount;
    var optimizer = new AdamW(model.Parameters(), learningRate: 0.01, schedule: Schedule.Cosine(steps));
    if (sample.Has("--resume") && File.Exists(checkpoint ?? throw new FormatException("--resume needs --checkpoint.")))
    {
        Checkpoint.Load(checkpoint, model, optimizer);
        Console.WriteLine($"Resuming after step {optimizer.Steps}");
    }

    Console.WriteLine($"Training on {training.Count} digits, on {model.Parameters()[0].Device}");
    var progress = new Progress(steps, (int)optimizer.Steps);
    using var step = new CompiledStep(optimizer, (x, y) => Loss.CrossEntropy(model.Forward(x), y));
    for (int epoch = (int)optimizer.Steps / loader.BatchCount; epoch < epochs; epoch++)
    {
        foreach ((Tensor x, Tensor y) in loader.Epoch(epoch))
        {
            using var scope = new TensorScope();
            progress.Step(step.Run(x, y).Item());
        }

        if (checkpoint is not null)
        {
            Checkpoint.Save(checkpoint, model, optimizer);
        }
    }

    progress.Plot(plot, "Digits");
    model.ExportOnnx(export, new ExportInput("pixels", pixels[..2], "N"), "logits");
    Console.WriteLine($"Wrote {export}");

    model.Eval();
    using IDisposable noGrad = Tensor.NoGrad();
    Tensor logits = model.Forward(pixels.To(sample.Device)).To(Device.Cpu);
    if (sample.Has("--logits"))
    {
        logits.Save(sample.Output("--logits", ""));
    }

    Tensor right = logits.ArgMax(1).EqualTo(labels).Slice(0, 0, step: 5);
    double accuracy = right.To(ElementType.Float32).Mean().Item();
    Sample.Check(accuracy >= 0.96, $"at least 96% of {right.Length} held-out digits are right ({100 * accuracy:F1}%)");

    using var engine = Engine.Load(export, new() { Device = sample.Device, Precision = Precision.Fp32 });
    using RunOutputs outputs = engine.Run(pixels);
    Sample.CheckClose(logits.ToArray<float>(), outputs[0].AsSpan<float>(), 1e-4, "the export gives the same logits");
});

// Each line is 64 pixels from 0 to 16, and then the digit.
static (Tensor Pixels, Tensor Labels) ReadDigits()
{
    using FileStream file = File.OpenRead(Path.Combine(AppContext.BaseDirectory, "digits.csv.gz"));
    using var reader = new StreamReader(new GZipStream(file, CompressionMode.Decompress));
    float[] numbers = Array.ConvertAll(
        reader.ReadToEnd().Split([',', '\n'], StringSplitOptions.RemoveEmptyEntries),
        number => float.Parse(number, CultureInfo.InvariantCulture));
    var table = Tensor.From(numbers, numbers.Length / 65, 65);
    return (table[.., ..64] / 16, table[.., 64].To(ElementType.Int64));
}
