using System.Collections.ObjectModel;
using System.Diagnostics.CodeAnalysis;
using System.Drawing;
using System.Text;
using Kiln.Native;

namespace Kiln;

/// <summary>
/// A model compiled together with its preprocessing and decoding: a <see cref="Classifier"/>, a
/// <see cref="Detector"/> or a <see cref="Segmenter"/>. It never changes, and any number of threads may use it at once.
/// </summary>
public abstract unsafe partial class Predictor : IDisposable
{
    private readonly PredictorHandle _handle;

    // The handle alone would keep accepting calls for as long as they overlap.
    private volatile bool _disposed;

    private protected Predictor(PredictorHandle handle)
    {
        _handle = handle;
        var info = new NativePredictorInfo { StructSize = (nuint)sizeof(NativePredictorInfo) };
        Interop.Check(Interop.kiln_predictor_get_info(handle, ref info));
        Task = info.Task;
        Labels = ReadLabels(info.Labels, info.LabelCount);
        InputSize = info.InputSize.ToSize();
        BatchSize = info.BatchSize;
        Device = new Device(info.Device, info.DeviceIndex);
        DeviceName = info.DeviceName.ToString();
        DeviceReason = info.DeviceReason.ToString();
        Precision = info.Precision;
        Weights = ReadWeights(info.WeightCount);
        var found = new NativeCalibrationInfo { StructSize = (nuint)sizeof(NativeCalibrationInfo) };
        Interop.Check(Interop.kiln_predictor_get_calibration(handle, ref found));
        Calibration = new(found);
        GC.KeepAlive(handle);
    }

    /// <summary>Makes the result, and disposes the handle or takes it over.</summary>
    private protected delegate T Reader<T>(
        PredictionHandle handle, in NativePredictionView view, IReadOnlyList<string> labels);

    private delegate int Loader(
        byte* source, nuint size, in NativePredictorOptions options, out PredictorHandle handle);

    /// <summary>What the model finds. It is never <see cref="VisionTask.Auto"/>.</summary>
    public VisionTask Task { get; }

    /// <summary>Each class's name, or else its number. It is empty if the model hides how many there are.</summary>
    public IReadOnlyList<string> Labels { get; }

    /// <summary>The model's input size; the largest, if that follows the picture's shape.</summary>
    public Size InputSize { get; }

    /// <summary>How many pictures or tiles share a run.</summary>
    public int BatchSize { get; }

    /// <inheritdoc cref="Engine.Device"/>
    public Device Device { get; }

    /// <inheritdoc cref="Engine.DeviceName"/>
    public string DeviceName { get; }

    /// <inheritdoc cref="Engine.DeviceReason"/>
    public string DeviceReason { get; }

    /// <inheritdoc cref="Engine.Precision"/>
    public Precision Precision { get; }

    /// <inheritdoc cref="Engine.Calibration"/>
    public CalibrationInfo Calibration { get; }

    private PredictorHandle Handle => _disposed ? throw new ObjectDisposedException(GetType().Name) : _handle;

    /// <summary>The tensor that the model is given for this picture, to compare with your training code's.</summary>
    /// <remarks>On a GPU this needs NVRTC, even with a plan.</remarks>
    /// <exception cref="KilnException">The model cannot take this picture, or the device failed.</exception>
    /// <exception cref="ObjectDisposedException">This object or the picture's pixels were disposed.</exception>
    public Tensor Preprocess(Image image)
    {
        _ = image ?? throw new ArgumentNullException(nameof(image));
        using PixelLease lease = image.Lease(out NativeImageView view);
        Interop.Check(Interop.kiln_predictor_preprocess(Handle, view, out TensorHandle tensor));
        using (tensor)
        {
            return Tensor.CopyOf(tensor);
        }
    }

    /// <summary>Frees the model once the calls in flight have ended. Their results stay valid.</summary>
    [SuppressMessage("Usage", "CA1816", Justification = "Every subclass is in this assembly, and has no finalizer.")]
    public void Dispose()
    {
        _disposed = true;
        _handle.Dispose();
    }

    /// <summary>Compiles a file, for <paramref name="task"/> or, if that is Auto, for the options' task.</summary>
    private protected static PredictorHandle Compile(string path, PredictorOptions? options, VisionTask task)
    {
        _ = path ?? throw new ArgumentNullException(nameof(path));
        return Compile(Interop.kiln_predictor_load, Encoding.UTF8.GetBytes(path), options ?? new(), task);
    }

    private protected static PredictorHandle Compile(byte[] model, PredictorOptions? options, VisionTask task)
    {
        _ = model ?? throw new ArgumentNullException(nameof(model));
        return Compile(Interop.kiln_predictor_load_bytes, model, options ?? new(), task);
    }

    private protected static string ClassFor(VisionTask task) => task switch
    {
        VisionTask.Classify => nameof(Classifier),
        VisionTask.Semantic => nameof(Segmenter),
        _ => nameof(Detector),
    };

    internal static NativePredictOptions CallOptions(float? confidence, Tiling? tiling)
    {
        Interop.Check(Interop.kiln_predict_options_init(out var native, (nuint)sizeof(NativePredictOptions)));
        native.Confidence = NativeOptionalFloat.Of(confidence);
        native.Tiled = tiling is null ? 0 : 1;
        native.TileSize = NativeOptionalSize.Of(tiling?.TileSize);
        native.TileOverlap = NativeOptionalInt.Of(tiling?.Overlap);
        return native;
    }

    private protected T Predict<T>(Image image, in NativePredictOptions options, Reader<T> read)
    {
        _ = image ?? throw new ArgumentNullException(nameof(image));
        using PixelLease lease = image.Lease(out NativeImageView view);
        nint result;
        Interop.Check(Interop.kiln_predictor_predict(Handle, &view, 1, options, &result));
        return Read(new PredictionHandle(result), read);
    }

    private protected T[] Predict<T>(IReadOnlyList<Image> images, in NativePredictOptions options, Reader<T> read)
    {
        int count = (images ?? throw new ArgumentNullException(nameof(images))).Count;
        var leases = new PixelLease[count];
        var views = new NativeImageView[count];
        var results = new nint[count];
        try
        {
            for (int i = 0; i < count; i++)
            {
                Image image = images[i] ?? throw new ArgumentException($"Image {i} is null.", nameof(images));
                leases[i] = image.Lease(out views[i]);
            }

            fixed (NativeImageView* firstView = views)
            fixed (nint* firstResult = results)
            {
                Interop.Check(Interop.kiln_predictor_predict(Handle, firstView, (nuint)count, options, firstResult));
            }
        }
        finally
        {
            Array.ForEach(leases, lease => lease.Dispose());
        }

        PredictionHandle[] handles = Array.ConvertAll(results, result => new PredictionHandle(result));
        return Array.ConvertAll(handles, handle => Read(handle, read));
    }

    private static PredictorHandle Compile(Loader load, byte[] source, PredictorOptions options, VisionTask task)
    {
        if (options.Task != VisionTask.Auto && ClassFor(options.Task) != ClassFor(task))
        {
            throw new ArgumentException(
                $"The task {options.Task} needs a {ClassFor(options.Task)}, not a {ClassFor(task)}.", nameof(options));
        }

        using var pins = new Pins();
        NativeEngineOptions engine = options.ToNative(pins, out ProgressRelay? relay);
        NativePredictorOptions native = options.ToNative(&engine, pins);
        native.Task = task == VisionTask.Auto ? options.Task : task;
        int status = load((byte*)pins.Pin(source), (nuint)source.Length, native, out PredictorHandle handle);
        try
        {
            relay?.Finish();
            Interop.Check(status);
            return handle;
        }
        catch
        {
            handle.Dispose();
            throw;
        }
    }

    private static ReadOnlyCollection<string> ReadLabels(NativeString* first, nuint count)
    {
        string[] labels = new string[(int)count];
        for (int i = 0; i < labels.Length; i++)
        {
            labels[i] = first[i].ToString();
        }

        return Array.AsReadOnly(labels);
    }

    private T Read<T>(PredictionHandle handle, Reader<T> read)
    {
        var view = new NativePredictionView { StructSize = (nuint)sizeof(NativePredictionView) };
        Interop.Check(Interop.kiln_prediction_get(handle, ref view));

        // A model that does not say how many classes it has gets labels for those that each prediction holds.
        return read(
            handle, view, (int)view.LabelCount == Labels.Count ? Labels : ReadLabels(view.Labels, view.LabelCount));
    }
}
