using System.Text.Json;
using Kiln.Training;

const string Description = """
    Fine-tunes the last stage and a new head of a pretrained ResNet-18 on your pictures, holding out every fifth.
    For weights, download model.safetensors from https://huggingface.co/timm/resnet18.a1_in1k.
    Run the export with: kiln predict FILE.onnx PICTURE --preset imagenet
    """;

Option[] options =
[
    new("--weights", "FILE", "a ResNet-18 from timm or torchvision, as safetensors, or from TorchSharp"),
    new("--images", "FOLDER", "a subfolder of pictures for each class"),
    new("--out", "FILE.onnx", "the export (default: build/training/resnet18.onnx)"),
    new("--plot", "FILE.svg", "the loss plot (default: build/training/resnet18.svg)"),
    new("--epochs", "N", "default: 10"),
    new("--quick", "", "needs no files: a narrow, random network and generated pictures"),
];

return Sample.Run(args, Description, options: options, body: sample =>
{
    bool quick = sample.Has("--quick");
    if (sample.Has("--weights") == quick || sample.Has("--images") == quick)
    {
        throw new FormatException("Give both --weights and --images, or else --quick. See --help.");
    }

    string export = sample.Output("--out", "build/training/resnet18.onnx");
    string plot = sample.Output("--plot", "build/training/resnet18.svg");
    int epochs = sample.Count("--epochs", 10), size = quick ? 48 : 224, width = quick ? 8 : 64;
    using StandIns? standIns = quick ? new(width) : null;
    string weights = standIns?.Weights ?? sample.Text("--weights")!;
    string images = standIns?.Images ?? sample.Text("--images")!;

    var preprocessing = new PredictorOptions { Preset = Preset.Imagenet, InputSize = new(size, size) };
    var plain = new ImageFolder(images, preprocessing);
    var augmented = new ImageFolder(images, preprocessing) { RandomFlip = true, MinCropArea = 0.5 };
    if (plain.Classes.Count < 2 || plain.Count < 10)
    {
        throw new FormatException($"'{images}' needs at least 2 classes and 10 pictures.");
    }

    int[] all = [.. Enumerable.Range(0, plain.Count)], heldOut = [.. all.Where(i => i % 5 == 0)];
    Dataset training = augmented.Subset(all.Except(heldOut));
    var loader = new DataLoader(training, Math.Min(16, training.Count))
    {
        Shuffle = true,
        DropLast = true,
        Device = sample.Device,
        Workers = Environment.ProcessorCount,
    };

    var model = new ResNet18(plain.Classes.Count, width);
    model.Load(weights, skip: "fc.*");
    model.To(sample.Device);
    model.Freeze();
    model.Unfreeze("layer4.*", "fc.*");

    // The frozen stages keep the statistics that they were trained with.
    model.Eval();
    model.LastStage.Train();

    int steps = epochs * loader.BatchCount;
    var optimizer = new AdamW(model.Parameters("fc.*"), learningRate: 0.01, schedule: Schedule.Cosine(steps));
    optimizer.AddGroup(model.Parameters("layer4.*"), rateFactor: quick ? 1 : 0.05);

    string classes = string.Join(", ", plain.Classes);
    Console.WriteLine($"Training on {training.Count} pictures of {classes}, on {model.Parameters()[0].Device}");
    var progress = new Progress(steps);
    using var step = new CompiledStep(
        optimizer, (x, y) => Loss.CrossEntropy(model.Forward(x), y), new() { Precision = Precision.Fp16 });
    for (int epoch = 0; epoch < epochs; epoch++)
    {
        foreach ((Tensor x, Tensor y) in loader.Epoch(epoch))
        {
            using var scope = new TensorScope();
            progress.Step(step.Run(x, y).Item());
        }
    }

    progress.Plot(plot, "ResNet-18");
    var metadata = new Dictionary<string, string>
    {
        ["task"] = "classify",
        ["names"] = JsonSerializer.Serialize(plain.Classes),
    };
    model.ExportOnnx(export, new ExportInput("image", Tensor.Zeros(1, 3, size, size), "batch"), "logits", metadata);
    Console.WriteLine($"Wrote {export}");

    // Score it as it would be deployed.
    using var classifier = Classifier.Load(
        export, new() { Device = sample.Device, Precision = Precision.Fp32, Preset = Preset.Imagenet });
    int right = heldOut.Count(i =>
    {
        using var image = Image.Load(plain.Files[i].Path);
        return classifier.Classify(image)[0].Label == plain.Classes[plain.Files[i].Class];
    });
    int guessed = heldOut.GroupBy(i => plain.Files[i].Class).Max(group => group.Count());
    Sample.Check(
        right > guessed || right == heldOut.Length,
        $"it beats guessing one class ({right} of {heldOut.Length} held-out pictures are right, against {guessed})");

    model.Eval();
    using var first = Image.Load(plain.Files[0].Path);
    Tensor logits = model.Forward(plain.GetSample(0, new Random(0))[0].Unsqueeze(0).To(sample.Device));
    Sample.CheckClose(
        [(float)logits.Softmax().Max().Item()], [classifier.Classify(first)[0].Score], 1e-3, "the export agrees");
});
