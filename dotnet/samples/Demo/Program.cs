using System.Diagnostics;
using Demo;
using Kiln;

try
{
    if (args.Contains("--help") || args.Contains("-h"))
    {
        Console.WriteLine(Arguments.Usage);
        return 0;
    }

    FindDefects(Arguments.Parse(args));
    return 0;
}
catch (Exception e) when (
    e is KilnException or FormatException or InvalidDataException or IOException or UnauthorizedAccessException)
{
    Console.Error.WriteLine($"error: {e.Message}");
    return e is KilnException { Code: ErrorCode.Device or ErrorCode.OutOfMemory or ErrorCode.NativeLibrary } ? 3 : 2;
}

static void FindDefects(Arguments arguments)
{
    RgbImage image = Png.Read(arguments.Image);
    Tensor input = Segmentation.ToInput(image);

    using var engine = Engine.Load(Arguments.Asset("defects.onnx"), new()
    {
        Device = arguments.Device,
        Precision = Precision.Fp16,
        Shapes = { ["image"] = [.. input.Shape] },
    });
    Console.WriteLine($"Device:  {engine.Device} ({engine.DeviceName}), {engine.Precision}");
    Console.WriteLine($"Why:     {(arguments.Device == Device.Auto ? engine.DeviceReason : "you asked for it")}");

    // The first run of a shape also sets up its buffers, so it is not the one to time.
    engine.Run(input).Dispose();
    long start = Stopwatch.GetTimestamp();
    using var outputs = engine.Run(input);
    TimeSpan time = Stopwatch.GetElapsedTime(start);

    bool[] mask = Segmentation.ToMask(outputs["logits"], image);
    Png.Write(arguments.Output, Segmentation.Overlay(image, mask));

    int area = mask.Count(isDefect => isDefect);
    Console.WriteLine($"Time:    {time.TotalMilliseconds:F2} ms for {image.Width}x{image.Height} pixels");
    Console.WriteLine($"Defects: {area} pixels, {100.0 * area / mask.Length:F2}% of the surface");
    Console.WriteLine($"Overlay: {arguments.Output}");
}
