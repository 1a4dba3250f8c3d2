using Kiln.Native;

namespace Kiln;

/// <summary>
/// How to compile a model. The options are read once, during the load. A plan keeps those that say so, and supplies
/// them wherever they are left at their defaults.
/// </summary>
public class EngineOptions
{
    /// <summary>Where to run. The default is <see cref="Device.Auto"/>.</summary>
    public Device Device { get; set; }

    /// <summary>The least exact arithmetic allowed. A plan keeps it.</summary>
    public Precision Precision { get; set; }

    /// <summary>
    /// Typical inputs, for <see cref="Precision.Int8"/>, which is then the default, or for
    /// <see cref="Precision.Fp16"/>. A plan keeps what is found, and so needs none.
    /// </summary>
    /// <example><c>new EngineOptions { Calibration = new() { Folder = "photos" } }</c></example>
    public Calibration? Calibration { get; set; }

    /// <summary>
    /// Layers to make more exact than the engine. Each * in a name stands for any text, and the last entry that
    /// matches wins. <see cref="Precision.Int8"/> quantises a first or last layer, which would otherwise stay in
    /// floats. A plan keeps them, and these are added to its own.
    /// </summary>
    /// <example><c>LayerPrecisions = { ("/head/*", Precision.Fp32) }</c></example>
    public IList<(string Layers, Precision Precision)> LayerPrecisions { get; } = [];

    /// <summary>
    /// The values that a tensor's 8-bit levels must cover, by its name, in place of the calibrated range. A plan keeps
    /// them, and these are added to its own.
    /// </summary>
    /// <example><c>Ranges = { ["features"] = (-4, 6) }</c></example>
    public IDictionary<string, (float Low, float High)> Ranges { get; } = new Dictionary<string, (float, float)>();

    /// <summary>Makes a plan give the same bits for the same input, on every run. A plan keeps it.</summary>
    public bool Deterministic { get; set; }

    /// <summary>How many CPU threads to use. The default, 0, uses every core.</summary>
    public int Threads { get; set; }

    /// <summary>
    /// 0 picks kernels by the cost model alone, 1 times a few per layer, and 2 many. A plan keeps it. The default,
    /// null, is the plan's level, or else 1.
    /// </summary>
    public int? OptimizationLevel { get; set; }

    /// <summary>The shapes to tune for, by input name. Other shapes still run. A plan keeps them.</summary>
    /// <example><c>new EngineOptions { Shapes = { ["image"] = [1, 3, 480, 640] } }</c></example>
    public IDictionary<string, int[]> Shapes { get; } = new Dictionary<string, int[]>();

    /// <summary>Where to keep compiled kernels and timings. The default is in the user's cache folder.</summary>
    public string? CacheDirectory { get; set; }

    /// <summary>Lets a model's external data be a link that leaves its folder, as in a Hugging Face cache.</summary>
    public bool AllowExternalLinks { get; set; }

    /// <summary>
    /// Ranges of shapes, by input name, in place of <see cref="Shapes"/>. A run's inputs must lie in one profile, and
    /// each profile's opt shapes are tuned for. A plan keeps them.
    /// </summary>
    /// <example><c>Profiles = { new() { ["ids"] = new(min: [1, 8], opt: [1, 128], max: [8, 512]) } }</c></example>
    public IList<Dictionary<string, ShapeRange>> Profiles { get; } = [];

    /// <summary>The most bytes of activations for one context. The default, 0, is no limit. A plan keeps it.</summary>
    public long WorkspaceLimit { get; set; }

    /// <summary>A file of kernel timings, which is read and then updated.</summary>
    public string? TimingCache { get; set; }

    /// <summary>Other GPUs to compile for, such as <c>sm_86</c>, so that a saved plan serves them too.</summary>
    public IList<string> Targets { get; } = [];

    /// <summary>The tensors that <see cref="EngineContext.DebugListener"/> is given. A plan keeps them.</summary>
    public IList<string> DebugTensors { get; } = [];

    /// <summary>How many runs to make at each opt shape before the load returns. A plan keeps it.</summary>
    public int WarmupRuns { get; set; }

    /// <summary>The most calls that run at once. The default, 0, suits the device.</summary>
    public int MaxContexts { get; set; }

    /// <summary>Operators that you supply. A plan that uses one needs it too.</summary>
    public IList<CustomOperator> CustomOperators { get; } = [];

    /// <summary>
    /// Called on the loading thread as the load goes on. If it throws, the load stops and throws that exception.
    /// </summary>
    public Action<LoadProgress>? Progress { get; set; }

    /// <summary>Stops the load at its next step, with an <see cref="OperationCanceledException"/>.</summary>
    public CancellationToken CancellationToken { get; set; }

    internal unsafe NativeEngineOptions ToNative(Pins pins, out ProgressRelay? relay)
    {
        CancellationToken.ThrowIfCancellationRequested();
        Require(OptimizationLevel is null or (>= 0 and <= 2), "optimization_level", "0, 1 or 2", OptimizationLevel);
        Require(WorkspaceLimit >= 0, "workspace_limit", "0 (no limit) or more", WorkspaceLimit);
        Interop.EnsureLoaded();
        relay = Progress is not null || CancellationToken.CanBeCanceled ? new(Progress, CancellationToken) : null;
        NativeInputShape[] shapes = [.. Shapes.Select(entry => ToNative(entry.Key, entry.Value, pins))];
        NativeProfile[] profiles = [.. Profiles.Select(profile => ToNative(profile, pins))];
        Interop.Check(Interop.kiln_engine_options_init(out var native, (nuint)sizeof(NativeEngineOptions)));
        native.Device = Device.Kind;
        native.DeviceIndex = Device.Index;
        native.Precision = Precision;
        native.Threads = Threads;
        native.OptimizationLevel = OptimizationLevel ?? native.OptimizationLevel;
        native.AllowExternalLinks = AllowExternalLinks ? 1 : 0;
        native.Shapes = pins.PinAll(shapes, out native.ShapeCount);
        native.CacheDirectory = pins.PinText(CacheDirectory ?? "");
        native.Progress = relay?.FunctionPointer ?? 0;
        native.Profiles = pins.PinAll(profiles, out native.ProfileCount);
        native.WorkspaceLimit = (nuint)WorkspaceLimit;
        native.TimingCache = pins.PinText(TimingCache ?? "");
        native.Targets = pins.PinAll(Targets.Select(pins.PinText), out native.TargetCount);
        native.DebugTensors = pins.PinAll(DebugTensors.Select(pins.PinText), out native.DebugTensorCount);
        native.WarmupRuns = WarmupRuns;
        native.MaxContexts = MaxContexts;
        native.CustomOperators = OperatorRelay.Pin(CustomOperators, pins, out native.CustomOperatorCount);
        native.Calibration = Calibration is null ? null : pins.PinOne(Calibration.ToNative(pins));
        native.LayerPrecisions = pins.PinAll(
            LayerPrecisions.Select(entry => ToNative(entry.Layers, entry.Precision, pins)),
            out native.LayerPrecisionCount);
        native.Ranges = pins.PinAll(
            Ranges.Select(entry => ToNative(entry.Key, entry.Value, pins)), out native.RangeCount);
        native.Deterministic = Deterministic ? 1 : 0;
        return native;
    }

    // For values that the C ABI would read as something else.
    private static void Require(bool valid, string option, string expected, long? given)
    {
        if (!valid)
        {
            throw new KilnException(
                ErrorCode.InvalidArgument, $"the option {option} must be {expected}, but is {given}");
        }
    }

    private static NativeLayerPrecision ToNative(string? layers, Precision precision, Pins pins) => new()
    {
        Layers = pins.PinText(layers ?? throw new ArgumentException("A name in LayerPrecisions is null.")),
        Precision = precision,
    };

    private static NativeTensorRange ToNative(string tensor, (float Low, float High) range, Pins pins) =>
        new() { Tensor = pins.PinText(tensor), Low = range.Low, High = range.High };

    private static unsafe NativeProfile ToNative(Dictionary<string, ShapeRange>? profile, Pins pins)
    {
        if (profile is null || profile.Values.Any(range => range is null))
        {
            throw new ArgumentException("A profile, or a range in one, is null.");
        }

        IEnumerable<NativeInputShape> Given(Func<ShapeRange, IReadOnlyList<int>> part) => profile
            .Where(entry => part(entry.Value).Count > 0)
            .Select(entry => ToNative(entry.Key, [.. part(entry.Value)], pins));

        NativeProfile native;
        native.Min = pins.PinAll(Given(range => range.Min), out native.MinCount);
        native.Opt = pins.PinAll(Given(range => range.Opt), out native.OptCount);
        native.Max = pins.PinAll(Given(range => range.Max), out native.MaxCount);
        return native;
    }

    private static unsafe NativeInputShape ToNative(string name, int[]? shape, Pins pins) =>
        name.Length > 0 && shape is not null
            ? new() { Name = pins.PinText(name), Shape = pins.PinShape(shape), Rank = (nuint)shape.Length }
            : throw new ArgumentException($"Shapes[\"{name}\"] needs an input's name and a shape that is not null.");
}
