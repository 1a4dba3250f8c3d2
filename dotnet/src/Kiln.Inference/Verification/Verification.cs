using Kiln.Native;

namespace Kiln;

/// <summary>What a comparison found. A measure past its limit does not throw: see <see cref="Passed"/>.</summary>
public sealed unsafe class Verification : IDisposable
{
    private readonly VerificationHandle _handle;
    private readonly string _summary;

    private Verification(VerificationHandle handle)
    {
        _handle = handle;
        var info = new NativeVerificationInfo { StructSize = (nuint)sizeof(NativeVerificationInfo) };
        Interop.Check(Interop.kiln_verification_get_info(handle, ref info));
        _summary = info.Summary.ToString();
        Json = info.Json.ToString();
        Passed = info.Passed != 0;
        Measures = Enumerable.Range(0, info.MeasureCount).Select(ReadMeasure).ToDictionary(measure => measure.Name);
        Layers = Array.AsReadOnly(Enumerable.Range(0, info.LayerCount).Select(ReadLayer).ToArray());
        DivergingLayer = Layers.ElementAtOrDefault(info.DivergingLayer);
        NotFiniteLayer = Layers.ElementAtOrDefault(info.NotFiniteLayer);
        OverflowingLayer = Layers.ElementAtOrDefault(info.OverflowingLayer);
        GC.KeepAlive(handle);
    }

    internal delegate int Comparer(in NativeVerifyOptions options, out VerificationHandle handle);

    /// <summary>Whether every measure is within its limit.</summary>
    public bool Passed { get; }

    /// <summary>By name, such as <c>top1</c>, <c>boxes</c>, <c>dice</c> or <c>error</c>.</summary>
    public IReadOnlyDictionary<string, VerifiedMeasure> Measures { get; }

    /// <summary>In the order in which they run. Only a comparison with a second engine has any.</summary>
    public IReadOnlyList<VerifiedLayer> Layers { get; }

    /// <summary>The first layer at which the error jumps, or else, after a failure, the one that adds most.</summary>
    public VerifiedLayer? DivergingLayer { get; }

    /// <summary>The first layer that gives NaN or infinity.</summary>
    public VerifiedLayer? NotFiniteLayer { get; }

    /// <summary>The first layer whose values pass FP16's range.</summary>
    public VerifiedLayer? OverflowingLayer { get; }

    /// <summary>Everything, as <c>kiln verify --json</c> prints it.</summary>
    public string Json { get; }

    /// <summary>Loads a model as a baseline was recorded, and checks it. A plan keeps its own options.</summary>
    /// <exception cref="KilnException">The model, the baseline or the device is at fault.</exception>
    public static Verification OfBaseline(string model, string baseline)
    {
        using var pins = new Pins();
        NativeString path = pins.PinText(model ?? throw new ArgumentNullException(nameof(model)));
        return Make(
            new() { Baseline = baseline ?? throw new ArgumentNullException(nameof(baseline)) },
            (in NativeVerifyOptions options, out VerificationHandle handle) =>
                Interop.kiln_verify_baseline(path.Data, path.Size, null, options, out handle));
    }

    /// <summary>Writes one HTML page that needs no other file, whole or not at all.</summary>
    /// <exception cref="KilnException">The file cannot be written.</exception>
    /// <exception cref="ObjectDisposedException">This object was disposed.</exception>
    public void SaveReport(string path)
    {
        using var pins = new Pins();
        NativeString text = pins.PinText(path ?? throw new ArgumentNullException(nameof(path)));
        Interop.Check(Interop.kiln_verification_save_report(_handle, text.Data, text.Size));
    }

    /// <summary>Frees the pictures that a report would show. The properties stay valid.</summary>
    public void Dispose() => _handle.Dispose();

    /// <summary>A few lines for people.</summary>
    public override string ToString() => _summary;

    internal static Verification Make(VerifyOptions options, Comparer compare)
    {
        VerificationHandle? handle = null;
        options.Call((native, _) => compare(native, out handle));
        return new(handle!);
    }

    private VerifiedMeasure ReadMeasure(int index)
    {
        var native = new NativeVerifiedMeasure { StructSize = (nuint)sizeof(NativeVerifiedMeasure) };
        Interop.Check(Interop.kiln_verification_get_measure(_handle, index, ref native));
        return new(native);
    }

    private VerifiedLayer ReadLayer(int index)
    {
        var native = new NativeVerifiedLayer { StructSize = (nuint)sizeof(NativeVerifiedLayer) };
        Interop.Check(Interop.kiln_verification_get_layer(_handle, index, ref native));
        return new(native);
    }
}
