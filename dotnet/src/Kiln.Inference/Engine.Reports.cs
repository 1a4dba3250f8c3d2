using Kiln.Native;

namespace Kiln;

public sealed unsafe partial class Engine
{
    /// <summary>Writes the time of each layer as one self-contained HTML file, whole or not at all.</summary>
    /// <param name="path">The file to write.</param>
    /// <param name="runs">What <see cref="EngineContext.Profiler"/> was given, for one or more runs.</param>
    /// <param name="caption">Plain text for the top of the page, such as the inputs' shapes.</param>
    /// <exception cref="ArgumentException">A run is not one of this engine's.</exception>
    /// <exception cref="KilnException">There are no runs, or the file cannot be written.</exception>
    /// <exception cref="ObjectDisposedException">The engine was disposed.</exception>
    public void SaveTimingReport(string path, IEnumerable<IReadOnlyList<LayerTime>> runs, string? caption = null)
    {
        var times = new List<double>();
        foreach (IReadOnlyList<LayerTime> run in runs ?? throw new ArgumentNullException(nameof(runs)))
        {
            if (run is null || !run.Select(time => time.Layer).SequenceEqual(Layers))
            {
                throw new ArgumentException("Each run must come from a context of this engine.", nameof(runs));
            }

            times.AddRange(run.Select(time => time.Milliseconds));
        }

        using var pins = new Pins();
        NativeString text = pins.PinText(path ?? throw new ArgumentNullException(nameof(path)));
        var report = new NativeTimingReport
        {
            StructSize = (nuint)sizeof(NativeTimingReport),
            LayerMilliseconds = (double*)pins.Pin(times.ToArray()),
            LayerTimeCount = (nuint)times.Count,
            Caption = pins.PinText(caption ?? ""),
        };
        Interop.Check(Interop.kiln_engine_save_timing_report(Handle, report, text.Data, text.Size));
    }
}
