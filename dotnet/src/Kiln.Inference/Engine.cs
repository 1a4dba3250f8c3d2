using System.Collections.ObjectModel;
using System.Text;
using Kiln.Native;

namespace Kiln;

/// <summary>A model compiled for one device. It never changes, and any number of threads may run it at once.</summary>
public sealed unsafe partial class Engine : IDisposable
{
    private readonly EngineHandle _handle;

    // The handle alone would keep accepting calls for as long as runs overlap.
    private volatile bool _disposed;

    private Engine(EngineHandle handle)
    {
        _handle = handle;
        var info = new NativeEngineInfo { StructSize = (nuint)sizeof(NativeEngineInfo) };
        Interop.Check(Interop.kiln_engine_get_info(handle, ref info));
        Device = new Device(info.Device, info.DeviceIndex);
        DeviceName = info.DeviceName.ToString();
        DeviceReason = info.DeviceReason.ToString();
        Precision = info.Precision;
        Inputs = TensorInfo.ReadAll(handle, info.InputCount, Interop.kiln_engine_get_input);
        Outputs = TensorInfo.ReadAll(handle, info.OutputCount, Interop.kiln_engine_get_output);
        Metadata = ReadMetadata(info.MetadataCount);
        Weights = TensorInfo.ReadAll(handle, info.WeightCount, Interop.kiln_engine_get_weight);
        Profiles = Array.AsReadOnly(Enumerable.Range(0, info.ProfileCount).Select(ReadProfile).ToArray());
        Layers = Array.AsReadOnly(Enumerable.Range(0, info.LayerCount).Select(ReadLayer).ToArray());
        MaxContexts = info.MaxContexts;
        var found = new NativeCalibrationInfo { StructSize = (nuint)sizeof(NativeCalibrationInfo) };
        Interop.Check(Interop.kiln_engine_get_calibration(handle, ref found));
        Calibration = new(found);
    }

    private delegate int Loader(byte* source, nuint size, in NativeEngineOptions options, out EngineHandle engine);

    /// <summary>The inputs that a run needs, in the model's order.</summary>
    public IReadOnlyList<TensorInfo> Inputs { get; }

    /// <summary>The outputs that a run gives, in the model's order.</summary>
    public IReadOnlyList<TensorInfo> Outputs { get; }

    /// <summary>The model's <c>metadata_props</c>.</summary>
    public IReadOnlyDictionary<string, string> Metadata { get; }

    /// <summary>Where the engine runs. It is never <see cref="Device.Auto"/>.</summary>
    public Device Device { get; }

    /// <summary>The device's name, such as <c>NVIDIA H100 80GB HBM3</c>.</summary>
    public string DeviceName { get; }

    /// <summary>Why <see cref="Device.Auto"/> chose this device. It is empty if you named the device.</summary>
    public string DeviceReason { get; }

    /// <summary>The precision in use. It is never <see cref="Precision.Default"/>.</summary>
    public Precision Precision { get; }

    /// <summary>What calibration found, in this load or when the plan was built.</summary>
    public CalibrationInfo Calibration { get; }

    /// <summary>The fused layers, in the order in which they run.</summary>
    public IReadOnlyList<LayerInfo> Layers { get; }

    /// <summary>The most calls that run at once. Others wait their turn.</summary>
    public int MaxContexts { get; }

    /// <summary>What the engine holds now.</summary>
    /// <exception cref="ObjectDisposedException">The engine was disposed.</exception>
    public MemoryUsage Memory
    {
        get
        {
            var usage = new NativeMemoryUsage { StructSize = (nuint)sizeof(NativeMemoryUsage) };
            Interop.Check(Interop.kiln_engine_get_memory(Handle, ref usage));
            return new(usage);
        }
    }

    internal EngineHandle Handle => _disposed ? throw new ObjectDisposedException(nameof(Engine)) : _handle;

    /// <summary>Compiles the ONNX model in a file, or loads a plan.</summary>
    /// <exception cref="KilnException">The file, the model, an option or the device is at fault.</exception>
    public static Engine Load(string path, EngineOptions? options = null)
    {
        _ = path ?? throw new ArgumentNullException(nameof(path));
        return Load(Interop.kiln_engine_load, Encoding.UTF8.GetBytes(path), options);
    }

    /// <summary>The same from an array, which is not needed afterwards. A model cannot have external data.</summary>
    /// <exception cref="KilnException">The model, an option or the device is at fault.</exception>
    public static Engine Load(byte[] model, EngineOptions? options = null) =>
        Load(Interop.kiln_engine_load_bytes, model ?? throw new ArgumentNullException(nameof(model)), options);

    /// <summary>Runs the model on inputs in the order of <see cref="Inputs"/>.</summary>
    /// <exception cref="KilnException">The model cannot take these inputs, or the device failed.</exception>
    /// <exception cref="ObjectDisposedException">The engine was disposed.</exception>
    public RunOutputs Run(params Tensor[] inputs)
    {
        _ = inputs ?? throw new ArgumentNullException(nameof(inputs));
        using var pins = new Pins();
        var native = new NativeInput[inputs.Length];
        for (int i = 0; i < inputs.Length; i++)
        {
            Tensor tensor = inputs[i] ?? throw new ArgumentException($"Input {i} is null.", nameof(inputs));
            native[i].Tensor = tensor.ToNative(pins);
        }

        return Run(native);
    }

    /// <summary>Runs the model on inputs given by name.</summary>
    /// <exception cref="KilnException">The model cannot take these inputs, or the device failed.</exception>
    /// <exception cref="ObjectDisposedException">The engine was disposed.</exception>
    public RunOutputs Run(IReadOnlyDictionary<string, Tensor> inputs)
    {
        using var pins = new Pins();
        return Run(ByName(inputs, "Input", nameof(inputs), pins));
    }

    /// <summary>Makes a context of your own, to bind buffers to. It keeps the engine alive.</summary>
    /// <exception cref="KilnException">The device failed.</exception>
    /// <exception cref="ObjectDisposedException">The engine was disposed.</exception>
    public EngineContext CreateContext() => new(this);

    /// <summary>Describes the inputs, outputs, fused layers, chosen kernels and memory, as JSON.</summary>
    /// <exception cref="ObjectDisposedException">The engine was disposed.</exception>
    public string Inspect()
    {
        Interop.Check(Interop.kiln_engine_inspect(Handle, out TextHandle json));
        return json.Take();
    }

    /// <summary>Frees the engine once the runs in flight have ended. Their outputs stay valid.</summary>
    public void Dispose()
    {
        _disposed = true;
        CloseQueue();
        _handle.Dispose();
    }

    private static Engine Load(Loader load, byte[] source, EngineOptions? options)
    {
        using var pins = new Pins();
        NativeEngineOptions native = (options ?? new()).ToNative(pins, out ProgressRelay? relay);
        int status = load((byte*)pins.Pin(source), (nuint)source.Length, native, out EngineHandle handle);
        try
        {
            relay?.Finish();
            Interop.Check(status);
            return new Engine(handle);
        }
        catch
        {
            handle.Dispose();
            throw;
        }
    }

    internal static NativeInput[] ByName(
        IReadOnlyDictionary<string, Tensor> tensors, string kind, string parameter, Pins pins)
    {
        var native = new List<NativeInput>();
        foreach (KeyValuePair<string, Tensor> entry in tensors ?? throw new ArgumentNullException(parameter))
        {
            // The C ABI would take an empty name to mean "by position".
            if (string.IsNullOrEmpty(entry.Key))
            {
                throw new ArgumentException("A tensor's name is empty.", parameter);
            }

            Tensor tensor = entry.Value ?? throw new ArgumentException($"{kind} '{entry.Key}' is null.", parameter);
            native.Add(new() { Name = pins.PinText(entry.Key), Tensor = tensor.ToNative(pins) });
        }

        return [.. native];
    }

    private RunOutputs Run(NativeInput[] inputs)
    {
        var outputs = new nint[Outputs.Count];
        fixed (NativeInput* first = inputs)
        fixed (nint* results = outputs)
        {
            Interop.Check(Interop.kiln_engine_run(Handle, first, (nuint)inputs.Length, results, (nuint)outputs.Length));
        }

        return new RunOutputs(Outputs, Array.ConvertAll(outputs, output => new TensorHandle(output)));
    }

    private LayerInfo ReadLayer(int index)
    {
        var info = new NativeLayerInfo { StructSize = (nuint)sizeof(NativeLayerInfo) };
        Interop.Check(Interop.kiln_engine_get_layer(_handle, index, ref info));
        return new(info);
    }

    private ReadOnlyDictionary<string, string> ReadMetadata(int count)
    {
        var metadata = new Dictionary<string, string>();
        for (int i = 0; i < count; i++)
        {
            Interop.Check(Interop.kiln_engine_get_metadata(_handle, i, out NativeString key, out NativeString value));
            metadata[key.ToString()] = value.ToString();
        }

        return new(metadata);
    }
}
