using Kiln.Native;

namespace Kiln.Training;

/// <summary>A built-in module. Its tensors have PyTorch's names, shapes and kinds of first values.</summary>
public abstract unsafe class Layer : Module
{
    private readonly List<(string Name, Tensor Tensor)> _tensors = [];

    private protected Layer(LayerHandle handle)
    {
        Handle = handle;
        Interop.Check(Interop.kiln_layer_tensor_count(handle, out nuint count));
        for (nuint i = 0; i < count; i++)
        {
            Interop.Check(
                Interop.kiln_layer_get_tensor(handle, i, out var name, out int isParameter, out nint variable));
            TensorRole role = isParameter != 0 ? TensorRole.Parameter : TensorRole.Buffer;
            _tensors.Add((name.ToString(), Tensor.Adopt(variable, role)));
        }
    }

    private protected Layer(NativeLayerOptions options) : this(Create(options))
    {
    }

    private protected LayerHandle Handle { get; }

    /// <inheritdoc/>
    public override Tensor Forward(Tensor input) => Run([Required(input)], 1)[0];

    internal override IEnumerable<(string Name, object? Value)> Children() =>
        _tensors.Select(entry => (entry.Name, (object?)entry.Tensor));

    internal override void SetTraining(bool training)
    {
        Interop.Check(Interop.kiln_layer_set_training(Handle, training ? 1 : 0));
        base.SetTraining(training);
    }

    private protected static NativeLayerOptions Options(LayerKind kind, int inputs, int outputs = 0, bool bias = true)
    {
        Interop.EnsureLoaded();
        Interop.Check(Interop.kiln_layer_options_init(out var options, (nuint)sizeof(NativeLayerOptions)));
        return options with { Kind = kind, Inputs = inputs, Outputs = outputs, Bias = bias ? 1 : 0 };
    }

    private protected Tensor? Find(string name) => _tensors.Find(entry => entry.Name == name).Tensor;

    private protected Tensor[] Run(Tensor[] inputs, int outputCount)
    {
        using var pins = new Pins();
        nint* variables = pins.PinVariables(inputs, out nuint count);
        return Tensor.Make(outputCount, outputs =>
            Interop.kiln_layer_forward(Handle, variables, count, outputs, (nuint)outputCount));
    }

    private static LayerHandle Create(NativeLayerOptions options)
    {
        LayerHandle? handle = null;
        Reclaimer.Run(() => Interop.kiln_layer_create(options, out handle));
        return handle!;
    }
}
