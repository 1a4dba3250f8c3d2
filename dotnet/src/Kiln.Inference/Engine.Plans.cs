using System.Collections.ObjectModel;
using System.Text;
using Kiln.Native;

namespace Kiln;

// Plans, profiles and refitting.
public sealed unsafe partial class Engine
{
    private delegate int Refitter(EngineHandle engine, byte* source, nuint size, out EngineHandle refitted);

    /// <summary>The weights that can be refitted, in order of name.</summary>
    public IReadOnlyList<TensorInfo> Weights { get; }

    /// <summary>Each profile's range for every input. With no profiles, any shape that suits the model runs.</summary>
    public IReadOnlyList<IReadOnlyDictionary<string, ShapeRange>> Profiles { get; }

    /// <summary>Writes the engine's plan, whole or not at all. <c>Engine.Load</c> reads it.</summary>
    /// <exception cref="KilnException">The file cannot be written.</exception>
    /// <exception cref="ObjectDisposedException">The engine was disposed.</exception>
    public void Save(string path)
    {
        using var pins = new Pins();
        NativeString text = pins.PinText(path ?? throw new ArgumentNullException(nameof(path)));
        Interop.Check(Interop.kiln_engine_save(Handle, text.Data, text.Size));
    }

    /// <summary>
    /// Writes the INT8 model as an ONNX file with QuantizeLinear and DequantizeLinear nodes, whole or not at all.
    /// </summary>
    /// <exception cref="KilnException">
    /// The precision is not INT8, the model cannot be upgraded to opset 13, or the file cannot be written.
    /// </exception>
    /// <exception cref="ObjectDisposedException">The engine was disposed.</exception>
    public void ExportQdq(string path)
    {
        using var pins = new Pins();
        NativeString text = pins.PinText(path ?? throw new ArgumentNullException(nameof(path)));
        Interop.Check(Interop.kiln_engine_export_qdq(Handle, text.Data, text.Size));
    }

    /// <summary>The engine's plan, as <see cref="Save"/> would write it.</summary>
    /// <exception cref="KilnException">The plan does not fit in an array.</exception>
    /// <exception cref="ObjectDisposedException">The engine was disposed.</exception>
    public byte[] SaveToArray()
    {
        Interop.Check(Interop.kiln_engine_save_bytes(Handle, out TensorHandle plan));
        using (plan)
        {
            return (byte[])Tensor.CopyOf(plan).Elements;
        }
    }

    /// <summary>
    /// Makes a second engine with some of <see cref="Weights"/> replaced, and the same kernels. This engine, its
    /// contexts and its runs keep the old weights. Dispose each engine.
    /// </summary>
    /// <exception cref="KilnException">A name, type or shape is wrong.</exception>
    /// <exception cref="ObjectDisposedException">The engine was disposed.</exception>
    public Engine Refit(IReadOnlyDictionary<string, Tensor> weights)
    {
        using var pins = new Pins();
        NativeInput[] native = ByName(weights, "Weight", nameof(weights), pins);
        var first = (NativeInput*)pins.Pin(native);
        Interop.Check(Interop.kiln_engine_refit(Handle, first, (nuint)native.Length, out EngineHandle refitted));
        return new Engine(refitted);
    }

    /// <summary>Makes a second engine with every weight of another ONNX file or plan, matched by name.</summary>
    /// <exception cref="KilnException">The file cannot be read, or its weights are not this model's.</exception>
    /// <exception cref="ObjectDisposedException">The engine was disposed.</exception>
    public Engine Refit(string path) => Refit(
        Interop.kiln_engine_refit_from, Encoding.UTF8.GetBytes(path ?? throw new ArgumentNullException(nameof(path))));

    /// <summary>Makes a second engine with every weight of an ONNX model or plan in memory.</summary>
    /// <exception cref="KilnException">It is neither, or its weights are not this model's.</exception>
    /// <exception cref="ObjectDisposedException">The engine was disposed.</exception>
    public Engine Refit(byte[] model) =>
        Refit(Interop.kiln_engine_refit_from_bytes, model ?? throw new ArgumentNullException(nameof(model)));

    private Engine Refit(Refitter refit, byte[] source)
    {
        using var pins = new Pins();
        Interop.Check(refit(Handle, (byte*)pins.Pin(source), (nuint)source.Length, out EngineHandle refitted));
        return new Engine(refitted);
    }

    private ReadOnlyDictionary<string, ShapeRange> ReadProfile(int profile)
    {
        static int[] Narrow(long[] shape) => Array.ConvertAll(shape, size => (int)Math.Min(size, int.MaxValue));

        var ranges = new Dictionary<string, ShapeRange>();
        for (int input = 0; input < Inputs.Count; input++)
        {
            int rank = Inputs[input].Shape.Count;
            long[] min = new long[rank], opt = new long[rank], max = new long[rank];
            fixed (long* least = min, tuned = opt, most = max)
            {
                Interop.Check(
                    Interop.kiln_engine_get_profile(_handle, profile, input, least, tuned, most, (nuint)rank));
            }

            ranges[Inputs[input].Name] = new(Narrow(min), Narrow(opt), Narrow(max));
        }

        return new(ranges);
    }
}
