using System.Globalization;
using Kiln.Cuda;

namespace Kiln.Samples;

/// <summary>An option of one sample. A switch has no <paramref name="Value"/>.</summary>
internal sealed record Option(string Name, string Value, string Help)
{
    public override string ToString() => $"{Name} {Value}".TrimEnd();
}

/// <summary>What the samples share: their command line, their checks and their exit status.</summary>
internal sealed class Sample(Device device, Dictionary<string, string> given)
{
    /// <summary>What <c>--device</c> asked for. In a sample that needs a GPU, it is always a GPU.</summary>
    public Device Device { get; } = device;

    public bool Has(string option) => given.ContainsKey(option);

    public string? Text(string option) => given.GetValueOrDefault(option);

    public int Count(string option, int fallback) => Text(option) switch
    {
        null => fallback,
        string text when int.TryParse(text, CultureInfo.InvariantCulture, out int count) && count > 0 => count,
        string text => throw new FormatException($"{option} needs a whole number above 0, not '{text}'."),
    };

    /// <summary>A file to write. Its folder is made now, so that a bad path fails before the work is done.</summary>
    public string Output(string option, string fallback)
    {
        string path = Text(option) ?? fallback;
        if (path.Length == 0 || Directory.Exists(path))
        {
            throw new FormatException($"{option} needs the name of a file, not '{path}'.");
        }

        Directory.CreateDirectory(Path.GetDirectoryName(Path.GetFullPath(path))!);
        return path;
    }

    /// <summary>Returns 0 if every check held, 1 if one failed, 2 for bad usage, and 3 if the machine failed.</summary>
    public static int Run(
        string[] args, string description, Action<Sample> body, bool needsGpu = false, Option[]? options = null)
    {
        string devices = needsGpu ? "cuda[:N]" : "auto|cpu|cuda[:N]";
        string where = needsGpu ? "which GPU (default: cuda:0)" : "where to run (default: a GPU if there is one)";
        options = [new("--device", devices, where), .. options ?? []];
        try
        {
            if (args.Contains("--help") || args.Contains("-h"))
            {
                Console.WriteLine(Usage(description, options));
                return 0;
            }

            Dictionary<string, string> given = Parse(args, options);
            Device device = Device.Parse(given.GetValueOrDefault("--device", "auto"));
            body(new Sample(needsGpu ? RequireGpu(device) : device, given));
            Console.WriteLine("passed");
            return 0;
        }
        catch (Exception e)
            when (e is MismatchException or KilnException or FormatException or IOException
                or UnauthorizedAccessException)
        {
            Console.Error.WriteLine($"error: {e.Message}");
            return e switch
            {
                MismatchException => 1,
                KilnException { Code: ErrorCode.Device or ErrorCode.OutOfMemory or ErrorCode.NativeLibrary } => 3,
                _ => 2,
            };
        }
    }

    /// <inheritdoc cref="Run"/>
    public static int RunAsync(string[] args, string description, Func<Sample, Task> body, bool needsGpu = false) =>
        Run(args, description, sample => body(sample).GetAwaiter().GetResult(), needsGpu);

    /// <summary>A file of the demo's: <c>defects.onnx</c>, <c>sample.png</c> or <c>sample.mask.png</c>.</summary>
    public static string Asset(string name) => Path.Combine(AppContext.BaseDirectory, "assets", name);

    /// <summary>Numbers from -1 to 1, the same for the same seed.</summary>
    public static float[] Noise(int count, int seed = 1)
    {
        var random = new Random(seed);
        return [.. Enumerable.Range(0, count).Select(_ => (random.NextSingle() * 2) - 1)];
    }

    public static void Check(bool holds, string claim)
    {
        Console.WriteLine(holds ? $"ok: {claim}" : throw new MismatchException($"it is not so that {claim}"));
    }

    /// <summary>The tolerance is relative to the largest expected value, if that is over 1.</summary>
    public static void CheckClose(
        ReadOnlySpan<float> expected, ReadOnlySpan<float> actual, double tolerance, string claim)
    {
        double scale = 1, worst = expected.Length == actual.Length ? 0 : double.PositiveInfinity;
        for (int i = 0; i < Math.Min(expected.Length, actual.Length); i++)
        {
            scale = Math.Max(scale, Math.Abs(expected[i]));
            worst = Math.Max(worst, Math.Abs(expected[i] - actual[i]));
        }

        Check(worst <= tolerance * scale, $"{claim} (largest difference {worst:G2})");
    }

    /// <summary>Requires that the action throws, and shows the message.</summary>
    public static void CheckThrows<T>(Action action, string claim) where T : Exception
    {
        try
        {
            action();
        }
        catch (T e)
        {
            Check(true, $"{claim}: {e.Message}");
            return;
        }

        Check(false, claim);
    }

    private static Device RequireGpu(Device device)
    {
        try
        {
            CudaDevice.At(device.Index);
        }
        catch (KilnException e) when (e.Code == ErrorCode.Device)
        {
            throw new KilnException(ErrorCode.Device, $"This sample needs an NVIDIA GPU: {e.Message}");
        }

        return device.Kind == DeviceKind.Cpu
            ? throw new FormatException("This sample cannot run on the CPU.")
            : Device.Cuda(device.Index);
    }

    public static Dictionary<string, string> Parse(string[] args, Option[] options)
    {
        var given = new Dictionary<string, string>();
        for (int i = 0; i < args.Length; i++)
        {
            Option option = Array.Find(options, known => known.Name == args[i])
                ?? throw new FormatException($"Unexpected argument '{args[i]}'. See --help.");
            given[option.Name] = option.Value.Length == 0 ? ""
                : ++i < args.Length ? args[i]
                : throw new FormatException($"{option.Name} needs a value: {option.Value}.");
        }

        return given;
    }

    private static string Usage(string description, Option[] options) => $"""
        {description}

        Usage: {AppDomain.CurrentDomain.FriendlyName} [OPTION...]

        {string.Join('\n', options.Select(option => $"  {option,-28}{option.Help}"))}

        It checks its own results. Exit status: 0 passed, 1 a mismatch, 2 bad usage, 3 the device is missing or failed.
        """;

    private sealed class MismatchException(string message) : Exception(message);
}
