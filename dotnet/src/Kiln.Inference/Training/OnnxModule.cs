using System.Collections.ObjectModel;
using System.Text;
using Kiln.Native;

namespace Kiln.Training;

/// <summary>An ONNX model to train. Its tensors are the model's float weights, under the model's names.</summary>
public sealed unsafe class OnnxModule : Layer
{
    private readonly string _headName = "head";

    private OnnxModule(LayerHandle handle) : base(handle)
    {
        var info = new NativeOnnxLayerInfo { StructSize = (nuint)sizeof(NativeOnnxLayerInfo) };
        Interop.Check(Interop.kiln_onnx_layer_get_info(handle, ref info));
        Inputs = TensorInfo.ReadAll(handle, info.InputCount, Interop.kiln_onnx_layer_get_input);
        Outputs = TensorInfo.ReadAll(handle, info.OutputCount, Interop.kiln_onnx_layer_get_output);
        var metadata = new Dictionary<string, string>();
        for (int i = 0; i < info.MetadataCount; i++)
        {
            Interop.Check(Interop.kiln_onnx_layer_get_metadata(handle, i, out NativeMetadataEntry entry));
            metadata[entry.Key.ToString()] = entry.Value.ToString();
        }

        Metadata = new ReadOnlyDictionary<string, string>(metadata);
        string[] names = [.. base.Children().Select(child => child.Name)];
        for (int i = 2; names.Any(name => name.StartsWith(_headName + ".", StringComparison.Ordinal)); i++)
        {
            _headName = $"head{i}";
        }
    }

    private delegate int Loader(byte* source, nuint size, in NativeOnnxLayerOptions options, out LayerHandle layer);

    /// <summary>The model's inputs, in order.</summary>
    public IReadOnlyList<TensorInfo> Inputs { get; }

    /// <summary>What the loaded part of the model gives, before any <see cref="Head"/>.</summary>
    public IReadOnlyList<TensorInfo> Outputs { get; }

    /// <summary>The model's <c>metadata_props</c>. An export has only those that you give it.</summary>
    public IReadOnlyDictionary<string, string> Metadata { get; }

    /// <summary>
    /// A module that is given the outputs. The names of its tensors start with the first of <c>head.</c>, <c>head2.</c>
    /// and so on that the model does not use.
    /// </summary>
    public Module? Head { get; set; }

    /// <summary>Loads the ONNX model in a file.</summary>
    /// <exception cref="KilnException">The file, the model or an option is at fault.</exception>
    public static OnnxModule Load(string path, OnnxModuleOptions? options = null) => Load(
        Interop.kiln_onnx_layer_load,
        Encoding.UTF8.GetBytes(path ?? throw new ArgumentNullException(nameof(path))),
        options ?? new());

    /// <summary>The same from an array, which is not needed afterwards. The model cannot have external data.</summary>
    /// <exception cref="KilnException">The model or an option is at fault.</exception>
    public static OnnxModule Load(byte[] model, OnnxModuleOptions? options = null) => Load(
        Interop.kiln_onnx_layer_load_bytes, model ?? throw new ArgumentNullException(nameof(model)), options ?? new());

    /// <summary>Computes the first output of a model with one input.</summary>
    public override Tensor Forward(Tensor input) => ForwardMany(Required(input))[0];

    /// <summary>Computes every output, from inputs in the order of <see cref="Inputs"/>.</summary>
    public override IReadOnlyList<Tensor> ForwardMany(params Tensor[] inputs)
    {
        Tensor[] outputs = Run(inputs ?? throw new ArgumentNullException(nameof(inputs)), Outputs.Count);
        return Head?.ForwardMany(outputs) ?? outputs;
    }

    internal override IEnumerable<(string Name, object? Value)> Children() => [.. base.Children(), (_headName, Head)];

    private static OnnxModule Load(Loader load, byte[] source, OnnxModuleOptions options)
    {
        using var pins = new Pins();
        string[] outputs = [.. options.Outputs ?? []];
        var native = new NativeOnnxLayerOptions
        {
            StructSize = (nuint)sizeof(NativeOnnxLayerOptions),
            Outputs = pins.PinTexts(outputs),
            OutputCount = (nuint)outputs.Length,
            WithoutHead = options.WithoutHead ? 1 : 0,
            AllowExternalLinks = options.AllowExternalLinks ? 1 : 0,
        };
        Interop.EnsureLoaded();
        Interop.Check(load((byte*)pins.Pin(source), (nuint)source.Length, native, out LayerHandle handle));
        return new(handle);
    }
}

/// <summary>Which part of a model to load as an <see cref="OnnxModule"/>.</summary>
public sealed class OnnxModuleOptions
{
    /// <summary>Stops at the input of the model's last MatMul, Gemm or Conv, for a new head to take.</summary>
    public bool WithoutHead { get; set; }

    /// <summary>Tensors to give in place of the model's outputs. Whatever they do not need is left out.</summary>
    public IReadOnlyList<string>? Outputs { get; set; }

    /// <inheritdoc cref="EngineOptions.AllowExternalLinks"/>
    public bool AllowExternalLinks { get; set; }
}
