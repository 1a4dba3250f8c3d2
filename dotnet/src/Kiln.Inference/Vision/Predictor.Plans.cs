using System.Collections.ObjectModel;
using Kiln.Native;

namespace Kiln;

// Plans and refitting.
public abstract unsafe partial class Predictor
{
    /// <inheritdoc cref="Engine.Weights"/>
    public IReadOnlyList<TensorInfo> Weights { get; }

    /// <summary>
    /// Writes a plan, whole or not at all. It keeps the options and the labels, so <c>Load</c> needs neither.
    /// </summary>
    /// <exception cref="KilnException">The file cannot be written.</exception>
    /// <exception cref="ObjectDisposedException">This object was disposed.</exception>
    public void Save(string path)
    {
        using var pins = new Pins();
        NativeString text = pins.PinText(path ?? throw new ArgumentNullException(nameof(path)));
        Interop.Check(Interop.kiln_predictor_save(Handle, text.Data, text.Size));
    }

    /// <summary>
    /// Writes the INT8 model as an ONNX file with QuantizeLinear and DequantizeLinear nodes, whole or not at all.
    /// It has no pre- or post-processing.
    /// </summary>
    /// <exception cref="KilnException">
    /// The precision is not INT8, the model cannot be upgraded to opset 13, or the file cannot be written.
    /// </exception>
    /// <exception cref="ObjectDisposedException">This object was disposed.</exception>
    public void ExportQdq(string path)
    {
        using var pins = new Pins();
        NativeString text = pins.PinText(path ?? throw new ArgumentNullException(nameof(path)));
        Interop.Check(Interop.kiln_predictor_export_qdq(Handle, text.Data, text.Size));
    }

    /// <summary>The plan, as <see cref="Save"/> would write it.</summary>
    /// <exception cref="KilnException">The plan does not fit in an array.</exception>
    /// <exception cref="ObjectDisposedException">This object was disposed.</exception>
    public byte[] SaveToArray()
    {
        Interop.Check(Interop.kiln_predictor_save_bytes(Handle, out TensorHandle plan));
        using (plan)
        {
            return (byte[])Tensor.CopyOf(plan).Elements;
        }
    }

    /// <summary>Describes the options, fused layers, chosen kernels and memory, as JSON.</summary>
    /// <exception cref="ObjectDisposedException">This object was disposed.</exception>
    public string Inspect()
    {
        Interop.Check(Interop.kiln_predictor_inspect(Handle, out TextHandle json));
        return json.Take();
    }

    private protected PredictorHandle Refitted(IReadOnlyDictionary<string, Tensor> weights)
    {
        using var pins = new Pins();
        NativeInput[] native = Engine.ByName(weights, "Weight", nameof(weights), pins);
        var first = (NativeInput*)pins.Pin(native);
        Interop.Check(Interop.kiln_predictor_refit(Handle, first, (nuint)native.Length, out PredictorHandle refitted));
        return refitted;
    }

    private protected PredictorHandle Refitted(string path)
    {
        using var pins = new Pins();
        NativeString text = pins.PinText(path ?? throw new ArgumentNullException(nameof(path)));
        Interop.Check(Interop.kiln_predictor_refit_from(Handle, text.Data, text.Size, out PredictorHandle refitted));
        return refitted;
    }

    private protected PredictorHandle Refitted(byte[] model)
    {
        using var pins = new Pins();
        byte* first = (byte*)pins.Pin(model ?? throw new ArgumentNullException(nameof(model)));
        Interop.Check(
            Interop.kiln_predictor_refit_from_bytes(Handle, first, (nuint)model.Length, out PredictorHandle refitted));
        return refitted;
    }

    private ReadOnlyCollection<TensorInfo> ReadWeights(int count)
    {
        var weights = new TensorInfo[count];
        for (int i = 0; i < count; i++)
        {
            Interop.Check(Interop.kiln_predictor_get_weight(_handle, i, out NativeTensorInfo info));
            weights[i] = new TensorInfo(info);
        }

        return Array.AsReadOnly(weights);
    }
}
