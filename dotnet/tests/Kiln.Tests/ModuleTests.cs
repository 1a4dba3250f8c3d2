using Kiln.Training;
using static Kiln.Tests.Trainables;

namespace Kiln.Tests;

internal static class ModuleTests
{
    public static void MembersRegisterThemselves()
    {
        var model = new Everything(One());
        (model.Shared, model.Owner) = (model.Given, model);
        string[] layers = ["inherited", "given", "list.1", "grid.0.0", "named.left", "pairs.0.0", "Property", "as.0"];
        string[] parameters = ["scale", .. layers.Select(name => $"{name}.weight")];
        Assert.Sequence([.. parameters.Append("count").Append("tied.weight").Order()], model.State().Keys.Order());
        Assert.Equal(parameters.Length, model.Parameters().Count);

        model.Eval();
        Assert.True(!model.Property.IsTraining);
        model.Property = new Linear(1, 2);
        Assert.Equal("Float32[2]", model.State()["Property.bias"].ToString());
        Assert.Throws<InvalidOperationException>(() => new Lazy().Parameters(), "'layers' is a lazy sequence");
        Assert.Throws<NotSupportedException>(() => model.Forward(Vector(1)), "Everything does not override");
    }

    public static void EveryKindOfTupleRegisters() => Assert.Sequence(
        ["Entries.0.1.weight", "Optional.0.weight", "Optionals.1.1.weight", "Reference.1.weight"],
        new Tuples().State().Keys.Order());

    public static void LayersHavePyTorchsShapes()
    {
        Tensor picture = Tensor.Randn(1, 4, 8, 9);
        var conv = new Conv2d(4, 6, (3, 2), stride: (2, 1), padding: (1, 0), dilation: (1, 3), groups: 2);
        Assert.Equal("Float32[6, 2, 3, 2] Float32[1, 6, 4, 6]", $"{conv.Weight} {conv.Forward(picture)}");
        var up = new ConvTranspose2d(4, 2, 3, stride: 2, padding: 1, outputPadding: (1, 0), bias: false);
        Assert.Equal("Float32[4, 2, 3, 3] Float32[1, 2, 16, 17] ", $"{up.Weight} {up.Forward(picture)} {up.Bias}");
        var table = new Embedding(5, 3);
        Assert.Near(table.Weight[4], table.Forward(Classes(4))[0]);
        Assert.Near([-0.5, 0.5], new LayerNorm(2, epsilon: 3).Forward(Vector(1, 3)));
        Assert.Fails(ErrorCode.InvalidArgument, () => _ = new Conv2d(4, 6, 3, groups: 4));
        Assert.Throws<ArgumentException>(() => _ = new Conv2d(4, 6, (1, 2, 3)), "2 spatial axes");

        var norm = new BatchNorm(1, momentum: 0.5);
        Tensor column = Vector(1, 3).Unsqueeze(1);
        Assert.Near([-1, 1], norm.Forward(column));
        Assert.Near([1, 1.5], Tensor.Concat([norm.RunningMean, norm.RunningVariance]));
        norm.Eval();
        Assert.Near([0, 2 / Math.Sqrt(1.5)], norm.Forward(column));
    }

    public static void FrozenParametersStay()
    {
        Sequential model = Mlp();
        var optimizer = new AdamW(model.Parameters(), 0.1);
        Tensor x = Tensor.Randn(2, 4), y = Classes(0, 2);
        EagerStep(model, optimizer, x, y);
        model.Freeze("0.*");
        double[] frozen = model[0].Weights(), head = model[2].Weights();
        EagerStep(model, optimizer, x, y);
        Assert.Sequence(frozen, model[0].Weights());
        Assert.True(!head.SequenceEqual(model[2].Weights()));
        model.Unfreeze();
        EagerStep(model, optimizer, x, y);
        Assert.True(!frozen.SequenceEqual(model[0].Weights()));
        Assert.Throws<ArgumentException>(() => model.Freeze("fc.*"), "No parameter matches 'fc.*'");
    }

    public static void AnOptimizerFollowsItsModuleToAGpu()
    {
        Device gpu = Gpu;
        Sequential stays = Mlp(), moves = Mlp();
        Adam first = new(stays.Parameters()), second = new(moves.Parameters());
        Tensor x = Tensor.Randn(2, 4), y = Classes(0, 2);
        moves.To(gpu);
        Assert.Throws<KilnException>(() => moves.Forward(x), "cuda:0");
        for (int i = 0; i < 3; i++)
        {
            Assert.Near(EagerStep(stays, first, x, y), EagerStep(moves, second, x.To(gpu), y.To(gpu)));
        }
    }

    public static void LoadingIsStrictAndListsEveryMismatch()
    {
        using var folder = new TempFolder();
        Sequential saved = Mlp(1), same = Mlp(2), other = [new Linear(4, 8), new Linear(8, 8), new Linear(8, 5, false)];
        string path = folder["model.safetensors"];
        Checkpoint.Save(path, saved, metadata: new Dictionary<string, string> { ["标签"] = "7" });
        Assert.Equal("7", Checkpoint.Load(path, same)["标签"]);
        Assert.Sequence(saved.Weights(), same.Weights());

        double[] before = other.Weights();
        string message = Assert.Throws<KilnException>(() => other.Load(path)).Message;
        Array.ForEach(["1.weight", "1.bias", "2.weight", "2.bias"], name => Assert.Contains(name, message));
        Assert.Sequence(before, other.Weights());
        other.Load(path, "1.*", "2.*");
        Assert.Sequence(saved[0].Weights(), other[0].Weights());

        using var checkpoint = Checkpoint.Open(path);
        Assert.Sequence(["0.bias", "0.weight", "2.bias", "2.weight"], checkpoint.Names);
        Assert.Near(saved.State()["2.bias"], checkpoint.Read("2.bias"), 0);
        Assert.True(!checkpoint.HasOptimizer);
        Assert.Throws<KilnException>(() => checkpoint.Restore(same, new Adam(same.Parameters())), "optimizer");
        Assert.Throws<KeyNotFoundException>(() => checkpoint.Read("3.bias"), "3.bias");
        Assert.Fails(ErrorCode.File, () => same.Load(folder["absent"]), "absent");
    }

    public static void ExportsAndRefits() => CheckExport(Device.Cpu);

    public static void ExportsAndRefitsOnAGpu() => CheckExport(Gpu);

    public static void ARefitSaysWhenANumberIsPartOfTheKernels()
    {
        var model = new Gain();
        using Engine engine = Models.OnCpu(model.ExportOnnxToArray([new("x", Vector(1, 2))], ["y"]));
        Assert.Fails(ErrorCode.InvalidArgument, () => model.Refit(engine), "gain. A tensor with no axes");
    }

    public static void AFailedExportThrowsItsOwnExceptionAndWritesNothing()
    {
        using var folder = new TempFolder();
        var model = new Everything(new Relu());
        Assert.Throws<NotSupportedException>(() => model.ExportOnnx(folder["x.onnx"], new("x", Vector(1))));
        Assert.True(model.IsTraining);
        Assert.Sequence([], Directory.GetFileSystemEntries(folder.Root));
    }

    public static void ARejectedTrialSizeDoesNotHideAnExportsFault()
    {
        ExportInput input = new("x", Tensor.Ones(2, 3), "rows", "columns");
        Assert.Fails(
            ErrorCode.InvalidArgument, () => new TwoRows().ExportOnnxToArray([input], ["y"]), "the size 'columns'");
    }

    public static void FineTunesAnOnnxModelWithANewHead()
    {
        Sequential source = Cnn();
        Tensor x = Tensor.Randn(4, 2, 4, 4) + Vector(-2, 2, 2, -2).View(4, 1, 1, 1), y = Classes(0, 1, 1, 0);
        ExportInput input = new("x", x, "batch");
        var metadata = new Dictionary<string, string> { ["task"] = "classify" };
        byte[] file = source.ExportOnnxToArray([input], ["y"], metadata);
        source.Eval();
        var whole = OnnxModule.Load(file);
        whole.Eval();
        Assert.Near(source.Forward(x), whole.Forward(x));
        Assert.Equal("x: Float32[batch, 2, 4, 4] classify", $"{whole.Inputs[0]} {whole.Metadata["task"]}");

        using Engine running = Models.OnCpu(file);
        EagerStep(whole, new Sgd(whole.Parameters(), 0.5), x, y);
        using Engine refitted = whole.Refit(running);
        Assert.Near(whole.Forward(x), Infer(refitted, x));

        var model = OnnxModule.Load(file, new() { WithoutHead = true });
        model.Freeze();
        model.Head = new Linear(model.Outputs[0].Shape[^1].Size!.Value, 2);
        using CompiledStep step = Compile(model, new Adam(model.Parameters(), 0.1));
        double[] losses = [.. Enumerable.Range(0, 40).Select(_ => step.Run(x, y).Item())];
        Assert.True(losses[^1] < losses[0] / 2, string.Join(' ', losses));
        Assert.Near(source.State()["0.weight"], model.State()["0.weight"], 0);
        Assert.Fails(ErrorCode.InvalidArgument, () => model.Refit(running), "head.weight, head.bias");
        using Engine tuned = Models.OnCpu(model.ExportOnnxToArray([input], ["y"]));
        model.Eval();
        Assert.Near(model.Forward(x), Infer(tuned, x), 1e-4);

        var again = OnnxModule.Load(model.ExportOnnxToArray([input], ["y"]));
        again.Head = new Linear(2, 3);
        again.Eval();
        Assert.True(again.State().ContainsKey("head.weight") && again.State().ContainsKey("head2.weight"));
        using Engine twice = Models.OnCpu(again.ExportOnnxToArray([input], ["y"]));
        Assert.Near(again.Forward(x), Infer(twice, x), 1e-4);
    }

    private static Tensor Infer(Engine engine, Tensor x)
    {
        using RunOutputs outputs = engine.Run(x);
        return outputs[0];
    }

    private static void CheckExport(Device device)
    {
        using var folder = new TempFolder();
        Sequential model = Cnn().To(device);
        model[2].Eval();
        model.ExportOnnx(folder["cnn.onnx"], new("x", Tensor.Zeros(1, 2, 4, 4), "batch", null, "height", "width"), "y");
        Assert.True(model[1].IsTraining && !model[2].IsTraining);
        using var engine = Engine.Load(folder["cnn.onnx"], new() { Device = device, Precision = Precision.Fp32 });
        Assert.Equal("x: Float32[batch, 2, height, width]", engine.Inputs[0].ToString());

        Tensor x = Tensor.Randn(3, 2, 6, 8).To(device), before = Infer(engine, x);
        EagerStep(model, new Sgd(model.Parameters(), 0.5), x, Classes(0, 1, 2).To(device));
        model.Eval();
        using Engine refitted = model.Refit(engine);
        Assert.Near(model.Forward(x), Infer(refitted, x), 1e-3);
        Assert.Near(before, Infer(engine, x), 0);
        Assert.True((Infer(refitted, x) - before).Abs().Max().Item() > 0.01);
    }

    private static Linear One() => new(1, 1, bias: false);

    private abstract class Base : Module
    {
        private readonly Linear _inherited = One();

        protected Linear Inherited => _inherited;
    }

    private sealed class Everything(Module given) : Base
    {
        private readonly Tensor _scale = CreateParameter(Tensor.Ones(1));
        private readonly Tensor _count = CreateBuffer(Tensor.Zeros(1));
        private readonly Tensor _constant = Tensor.Ones(1);
        private readonly IReadOnlyList<Module> _list = [new Relu(), One()];
        private readonly Linear[][] _grid = [[One()]];
        private readonly Dictionary<string, Module> _named = new() { ["left"] = One() };
        private readonly List<(Linear, int)> _pairs = [(One(), 3)];
        private readonly int[] _sizes = [1, 2];

        public Linear Property { get; set; } = One();

        [RegisterAs("as")]
        public Sequential Renamed { get; } = [One()];

        [RegisterAs("tied")]
        public Module? Shared { get; set; }

        public Module? Owner { get; set; }

        public Module Given => given;

        public object[] Unlisted => [Inherited, _scale, _count, _constant, _list, _grid, _named, _pairs, _sizes];
    }

    private sealed class Tuples : Module
    {
        public (Linear, int)? Optional { get; } = (One(), 1);

        public (int, Linear)?[] Optionals { get; } = [null, (1, One())];

        public Tuple<int, Linear> Reference { get; } = new(1, One());

        public List<KeyValuePair<string, Linear>> Entries { get; } = [new("first", One())];
    }

    private sealed class Gain : Module
    {
        private readonly Tensor _gain = CreateParameter(Tensor.Full([], 2));

        public override Tensor Forward(Tensor input) => input * _gain;
    }

    private sealed class TwoRows : Module
    {
        public override Tensor Forward(Tensor input) =>
            input.Shape[0] == 2 ? input / input.Shape[1] : throw new NotSupportedException();
    }

    private sealed class Lazy : Module
    {
        private readonly IEnumerable<Module> _layers = Enumerable.Range(0, 2).Select(_ => One());

        public override Tensor Forward(Tensor input) => _layers.First().Forward(input);
    }
}
