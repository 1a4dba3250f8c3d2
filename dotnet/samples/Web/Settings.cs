using System.Globalization;
using System.Net;

namespace Kiln.Samples.Web;

/// <summary>The command line.</summary>
internal sealed class Settings
{
    private static readonly Option[] Options =
    [
        new("--listen", "ADDRESS:PORT", "where to serve; port 0 takes a free one (default: 127.0.0.1:5080)"),
        new("--device", "auto|cpu|cuda[:N]", "where to run (default: a GPU if there is one)"),
        new("--precision", "fp32|tf32|fp16", "the least exact arithmetic allowed (default: the device's)"),
        new("--model", "FILE", "your own .onnx or .kiln file, which needs --task (default: the demo's)"),
        new("--task", "NAME", "classify, detect, segment, pose, obb or semantic"),
        new("--preset", "NAME", "imagenet, ultralytics or yolox (default: from the model)"),
        new("--labels-file", "FILE", "the names of the classes (default: from the model)"),
        new("--batch", "N", "the most pictures in a run (default: 8; with --model, its fixed batch or 1)"),
        new("--max-delay", "MS", "how long a picture waits for others to share its run (default: 5)"),
        new("--workers", "N", "batches that are decoded, run and drawn at once (default: 2)"),
        new("--capacity", "N", "uploads in flight; more get 503 (default: 64)"),
        new("--max-bytes", "N", "in one upload (default: 16777216)"),
        new("--max-pixels", "N", "in one picture, and in one batch (default: 16777216)"),
        new("--upload-timeout", "S", "the time in which an upload must arrive (default: 30)"),
    ];

    private readonly Dictionary<string, string> _given;

    /// <exception cref="FormatException">An argument is wrong.</exception>
    public Settings(string[] args)
    {
        _given = Sample.Parse(args, Options);
        bool own = _given.ContainsKey("--model");
        if (own && !_given.ContainsKey("--task"))
        {
            throw new FormatException("--model needs --task: classify, detect, segment, pose, obb or semantic.");
        }

        Listen = Endpoint(_given.GetValueOrDefault("--listen", "127.0.0.1:5080"));
        Model = _given.GetValueOrDefault("--model", Sample.Asset("defects.onnx"));
        MaxDelay = TimeSpan.FromMilliseconds(Number("--max-delay", 5, 0, 3_600_000));
        Workers = Number("--workers", 2, 1, 64);
        Capacity = Number("--capacity", 64, 1, 65_536);
        MaxBytes = Number("--max-bytes", 1 << 24, 1, 1 << 29);
        MaxPixels = Number("--max-pixels", 1 << 24, 1, 1 << 29);
        UploadTimeout = TimeSpan.FromSeconds(Number("--upload-timeout", 30, 1, 3600));
        Predictor = new()
        {
            Device = Device.Parse(_given.GetValueOrDefault("--device", "auto")),
            Precision = Choice<Precision>("--precision", default),
            Task = Choice("--task", VisionTask.Semantic),
            Preset = Choice<Preset>("--preset", default),
            LabelsFile = _given.GetValueOrDefault("--labels-file"),
            BatchSize = Number("--batch", own ? 0 : 8, 1, 4096),
            FrameSize = own ? null : new(480, 320), // That of the demo's picture. Other sizes still run.
            MaxContexts = Workers,
            WarmupRuns = 1,
        };
    }

    public static string Usage => $"""
        Serves a vision model over HTTP. Concurrent uploads share its runs.

        Usage: Web [OPTION...]

        {string.Join('\n', Options.Select(option => $"  {option,-28}{option.Help}"))}

        GET / is the page. POST /predict takes a JPEG, PNG, BMP or TIFF as its body. Also: /info, /healthz, /metrics.
        Exit status: 0 stopped by a signal, 2 bad usage, 3 the device is missing or failed.
        """;

    public IPEndPoint Listen { get; }

    public string Model { get; }

    public PredictorOptions Predictor { get; }

    public TimeSpan MaxDelay { get; }

    public int Workers { get; }

    public int Capacity { get; }

    public int MaxBytes { get; }

    public int MaxPixels { get; }

    public TimeSpan UploadTimeout { get; }

    // IPEndPoint alone would read "8080" as the address 0.0.31.144.
    private static IPEndPoint Endpoint(string text) =>
        IPEndPoint.TryParse(text, out IPEndPoint? parsed) && text.EndsWith($":{parsed.Port}", StringComparison.Ordinal)
            ? parsed
            : throw new FormatException($"--listen needs an IP address and a port, as in 127.0.0.1:80, not '{text}'.");

    private int Number(string option, int fallback, int least, int most) => _given.GetValueOrDefault(option) switch
    {
        null => fallback,
        string text when int.TryParse(text, CultureInfo.InvariantCulture, out int n) && n >= least && n <= most => n,
        string text => throw new FormatException($"{option} needs a number from {least} to {most}, not '{text}'."),
    };

    // The zero of each of these enums leaves the choice to Kiln, and is not for the command line.
    private T Choice<T>(string option, T fallback) where T : struct, Enum => _given.GetValueOrDefault(option) switch
    {
        null => fallback,
        string text when Enum.GetNames<T>().Skip(1).Contains(text, StringComparer.OrdinalIgnoreCase) =>
            Enum.Parse<T>(text, ignoreCase: true),
        string text => throw new FormatException($"{option} cannot be '{text}'. See --help."),
    };
}
