using Kiln.Native;

namespace Kiln.Training;

// From training to deployment.
public abstract unsafe partial class Module
{
    private delegate int Exporter(in NativeExport model);

    /// <summary>
    /// Writes an ONNX file, whole or not at all, of what <see cref="Forward"/> computes in evaluation mode. Its weights
    /// have the names of <see cref="State"/>. The modes are put back afterwards.
    /// </summary>
    /// <param name="path">The file.</param>
    /// <param name="input">The input's name, an example of it, and its dynamic axes.</param>
    /// <param name="outputName">The output's name.</param>
    /// <param name="metadata">The model's <c>metadata_props</c>.</param>
    /// <exception cref="KilnException">ONNX cannot express the module, or the file cannot be written.</exception>
    public void ExportOnnx(
        string path, ExportInput input, string outputName = "output",
        IReadOnlyDictionary<string, string>? metadata = null) =>
        ExportOnnx(path, [input], [outputName], metadata);

    /// <summary>The same for <see cref="ForwardMany"/>, with a name for each of its outputs.</summary>
    /// <exception cref="KilnException">ONNX cannot express the module, or the file cannot be written.</exception>
    public void ExportOnnx(
        string path, IReadOnlyList<ExportInput> inputs, IReadOnlyList<string> outputNames,
        IReadOnlyDictionary<string, string>? metadata = null)
    {
        using var pins = new Pins();
        NativeString text = pins.PinText(path ?? throw new ArgumentNullException(nameof(path)));
        Export(inputs, outputNames, metadata, (in NativeExport model) =>
            Interop.kiln_export_onnx(model, text.Data, text.Size));
    }

    /// <summary>The file that <c>ExportOnnx</c> would write, which <c>Engine.Load</c> takes.</summary>
    /// <exception cref="KilnException">ONNX cannot express the module.</exception>
    public byte[] ExportOnnxToArray(
        IReadOnlyList<ExportInput> inputs, IReadOnlyList<string> outputNames,
        IReadOnlyDictionary<string, string>? metadata = null)
    {
        TensorHandle? bytes = null;
        Export(inputs, outputNames, metadata, (in NativeExport model) =>
            Interop.kiln_export_onnx_bytes(model, out bytes));
        using (bytes)
        {
            return (byte[])Tensor.CopyOf(bytes!).Elements;
        }
    }

    /// <summary>
    /// Makes a second engine with this module's weights and the first one's kernels. The first came from this module's
    /// export, or from the file of an <see cref="OnnxModule"/>, and keeps running with the old weights.
    /// </summary>
    /// <param name="engine">The first engine.</param>
    /// <param name="skip">Names to leave out, in which each * stands for any text.</param>
    /// <exception cref="KilnException">The engine lacks some of the module's floats, or has other shapes.</exception>
    public Engine Refit(Engine engine, params string[] skip)
    {
        _ = engine ?? throw new ArgumentNullException(nameof(engine));
        _ = skip ?? throw new ArgumentNullException(nameof(skip));
        var known = engine.Weights.ToDictionary(weight => weight.Name, weight => weight.ElementType);
        KeyValuePair<string, Tensor>[] state =
            [.. State().Where(entry => !skip.Any(pattern => Matches(entry.Key, pattern)))];

        // Tied weights have one of their names in the engine. Counters, such as a batch norm's, have none.
        ulong[] found = [.. state.Where(entry => known.ContainsKey(entry.Key)).Select(entry => entry.Value.Identity)];
        KeyValuePair<string, Tensor>[] missing = Array.FindAll(
            state, entry => entry.Value.ElementType != ElementType.Int64 && !found.Contains(entry.Value.Identity));
        if (missing.Length > 0)
        {
            string names = string.Join(", ", missing.Select(entry => entry.Key));
            string advice = missing.All(entry => entry.Value.Shape.Count == 0)
                ? "A tensor with no axes becomes part of the kernels. If it has changed, load a new export."
                : "Load it from this module's export, or skip those names.";
            throw new KilnException(
                ErrorCode.InvalidArgument, $"The engine has no weight to refit for: {names}. {advice}");
        }

        using var scope = new TensorScope();
        return engine.Refit(state
            .Where(entry => known.ContainsKey(entry.Key))
            .ToDictionary(entry => entry.Key, entry => entry.Value.Detach().To(known[entry.Key])));
    }

    private void Export(
        IReadOnlyList<ExportInput> inputs, IReadOnlyList<string> outputNames,
        IReadOnlyDictionary<string, string>? metadata, Exporter export)
    {
        _ = inputs ?? throw new ArgumentNullException(nameof(inputs));
        _ = outputNames ?? throw new ArgumentNullException(nameof(outputNames));
        using var scope = new TensorScope();
        using var pins = new Pins();
        IReadOnlyDictionary<string, Tensor> state = State();
        Device? device = state.Values.FirstOrDefault()?.Device;
        var relay = new FunctionRelay(arguments => ForwardMany([.. arguments]));
        var model = new NativeExport
        {
            StructSize = (nuint)sizeof(NativeExport),
            Function = relay.FunctionPointer,
            OutputNames = pins.PinTexts(outputNames),
            OutputCount = (nuint)outputNames.Count,
        };
        model.Inputs = pins.PinAll(
            inputs.Select(input => (input ?? throw new ArgumentException("An input is null.")).ToNative(device, pins)),
            out model.InputCount);
        model.Weights = Checkpoint.PinState(state, pins, out model.WeightCount);
        model.Metadata = Checkpoint.PinMetadata(metadata, pins, out model.MetadataCount);

        List<Module> training = Members.Of(this).Modules.FindAll(module => module.IsTraining);
        try
        {
            Eval();
            Interop.Check(relay.Finish(export(model)));
        }
        finally
        {
            training.ForEach(module => module.SetTraining(true));
        }
    }
}

/// <summary>One input of an exported model.</summary>
public sealed class ExportInput
{
    private readonly string _name;
    private readonly Tensor _example;
    private readonly string[] _axisNames;

    /// <summary>Describes an input, as in <c>new("image", example, "batch", null, "height", "width")</c>.</summary>
    /// <param name="name">Its name in the model.</param>
    /// <param name="example">Gives its type and sizes. It may be on any device.</param>
    /// <param name="dynamicAxes">A name for each of the first axes that may vary, and null for a fixed one.</param>
    /// <exception cref="ArgumentException">There are more names than axes.</exception>
    public ExportInput(string name, Tensor example, params string?[] dynamicAxes)
    {
        _name = name ?? throw new ArgumentNullException(nameof(name));
        _example = example ?? throw new ArgumentNullException(nameof(example));
        int fixedAxes = example.Shape.Count - (dynamicAxes ??= []).Length;
        _axisNames = fixedAxes >= 0
            ? [.. dynamicAxes.Select(axis => axis ?? ""), .. Enumerable.Repeat("", fixedAxes)]
            : throw new ArgumentException(
                $"{example} has fewer than {dynamicAxes.Length} axes.", nameof(dynamicAxes));
    }

    internal unsafe NativeExportInput ToNative(Device? device, Pins pins) => new()
    {
        Name = pins.PinText(_name),
        Example = _example.To(device ?? _example.Device).Lend(pins),
        DimensionNames = pins.PinTexts(_axisNames),
    };
}
