using System.Reflection;
using System.Runtime.Versioning;
using System.Text.Json;

namespace Kiln.Tests;

internal static class LoadTests
{
    public static void UsesTheIntendedAssembly()
    {
#if KILN_NETSTANDARD
        const string Expected = ".NETStandard,Version=v2.0";
#else
        const string Expected = ".NETCoreApp,Version=v8.0";
#endif
        Assert.Equal(Expected, typeof(Engine).Assembly.GetCustomAttribute<TargetFrameworkAttribute>()?.FrameworkName);
    }

    public static void DescribesTheModel()
    {
        using Engine engine = Models.OnCpu(Models.SumAndDifference);
        Assert.Sequence(["left", "right"], engine.Inputs.Select(input => input.Name));
        Assert.Sequence(["sum", "difference"], engine.Outputs.Select(output => output.Name));
        Assert.Equal(ElementType.Float32, engine.Outputs[1].ElementType);
        Assert.Sequence([null, 2], engine.Inputs[0].Shape.Select(dim => dim.Size));
        Assert.Sequence(["batch", null], engine.Inputs[0].Shape.Select(dim => dim.Name));
        Assert.Sequence([true, false], engine.Outputs[0].Shape.Select(dim => dim.IsDynamic));
        Assert.Equal("right: Float32[batch, 2]", engine.Inputs[1].ToString());
        Assert.Equal("{0: '划痕'}", engine.Metadata["names"]);
    }

    public static void InspectGivesJson()
    {
        using Engine engine = Models.OnCpu(Models.SumAndDifference);
        using var json = JsonDocument.Parse(engine.Inspect());
        Assert.Contains("difference", json.RootElement.GetProperty("outputs").GetRawText());
    }

    public static void LoadsAFileWithEveryOption()
    {
        using var folder = new TempFolder();
        File.WriteAllBytes(folder["model.onnx"], Models.SumAndDifference);
        using var engine = Engine.Load(folder["model.onnx"], new()
        {
            Device = Device.Cpu,
            Precision = Precision.Tf32,
            Threads = 1,
            OptimizationLevel = 0,
            Shapes = { ["left"] = [4, 2], ["right"] = [4, 2] },
            CacheDirectory = folder["cache"],
            AllowExternalLinks = true,
        });
        Assert.Equal(Device.Cpu, engine.Device);
        Assert.Equal(Precision.Fp32, engine.Precision);
        Assert.Equal("", engine.DeviceReason);
        using RunOutputs outputs = engine.RunRow(5, 3);
        Assert.Sequence([8f, 8f], outputs[0].ToArray<float>());
    }

    public static void AutoSaysWhatItChoseAndWhy()
    {
        using var engine = Engine.Load(Models.SumAndDifference);
        Assert.True(engine.Device.Kind is DeviceKind.Cpu or DeviceKind.Cuda);
        Assert.True(engine.DeviceName.Length > 0);
        Assert.True(engine.DeviceReason.Length > 0);
        Assert.True(engine.Precision != Precision.Default);
    }

    public static void AMissingGpuIsAnErrorNotAFallback() =>
        Assert.Fails(ErrorCode.Device, () => Engine.Load(Models.SumAndDifference, new() { Device = Device.Cuda(99) }));

    public static void BadModelsNameTheCause()
    {
        using var folder = new TempFolder();
        Assert.Fails(ErrorCode.File, () => Engine.Load(folder["absent.onnx"]), folder["absent.onnx"]);
        Assert.Fails(ErrorCode.InvalidModel, () => Models.OnCpu("This is not a model."u8.ToArray()));
        Assert.Fails(ErrorCode.InvalidModel, () => Models.OnCpu([]));
        Assert.Fails(ErrorCode.InvalidModel, () => Models.OnCpu(Models.SumAndDifference[..40]));
        Assert.Fails(ErrorCode.Unsupported, () => Models.OnCpu(Models.Unary("Hover", ElementType.Float32)), "Hover");
        Assert.Throws<ArgumentNullException>(() => Engine.Load((string)null!), "path");
        Assert.Throws<ArgumentNullException>(() => Engine.Load((byte[])null!), "model");
    }

    public static void BadOptionsNameTheCause()
    {
        static Action Load(EngineOptions options) => () => Engine.Load(Models.SumAndDifference, options);
        Assert.Fails(ErrorCode.InvalidArgument, Load(new() { Threads = -1 }), "-1");
        Assert.Fails(ErrorCode.InvalidArgument, Load(new() { OptimizationLevel = 9 }), "9");
        Assert.Fails(ErrorCode.InvalidArgument, Load(new() { Precision = (Precision)77 }), "77");
        Assert.Fails(ErrorCode.InvalidArgument, Load(new() { Shapes = { ["middle"] = [1, 2] } }), "middle");
        Assert.Fails(ErrorCode.InvalidArgument, Load(new() { Shapes = { ["left"] = [1, 3] } }), "left");
        Assert.Throws<ArgumentException>(Load(new() { Shapes = { ["left"] = null! } }), "left");
    }

    public static void ReportsProgressOnTheLoadingThread()
    {
        var reports = new List<(LoadProgress Step, int Thread)>();
        using var engine = Engine.Load(Models.SumAndDifference, new()
        {
            Progress = step =>
            {
                GC.Collect();
                reports.Add((step, Environment.CurrentManagedThreadId));
            },
        });
        Assert.True(reports.Count > 0);
        Assert.True(reports.All(report => report.Thread == Environment.CurrentManagedThreadId));
        Assert.True(reports.All(report => report.Step.Stage.Length > 0 && report.Step.Done <= report.Step.Total));
    }

    public static void RethrowsTheProgressCallbacksException()
    {
        var thrown = new OperationCanceledException();
        int calls = 0;
        var options = new EngineOptions
        {
            Progress = _ =>
            {
                calls++;
                throw thrown;
            },
        };
        var caught = Assert.Throws<OperationCanceledException>(() => Engine.Load(Models.SumAndDifference, options));
        Assert.Equal(thrown, caught);
        Assert.Equal(1, calls);
    }

    public static void AMissingNativeLibraryIsNamed()
    {
        using var folder = new TempFolder();
        foreach (string file in Directory.GetFiles(AppContext.BaseDirectory, "Kiln.*"))
        {
            File.Copy(file, folder[Path.GetFileName(file)]);
        }

        File.Delete(folder["kiln.dll"]); // the pattern ignores case on Windows
        string program = folder[Path.GetFileName(typeof(LoadTests).Assembly.Location)];
        Child child = Child.Run(program, folder.Root, $"{nameof(LoadTests)}.{nameof(DescribesTheModel)}");
        Assert.Contains("KilnException: Cannot load Kiln's native library", child.Output);
        Assert.Contains(OperatingSystem.IsWindows() ? "Put kiln.dll" : "Put libkiln.so", child.Output);
    }

    public static void TheDoctorNamesTheAssemblysRelease()
    {
        using var report = System.Text.Json.JsonDocument.Parse(KilnDoctor.Report());
        string? release = System.Diagnostics.FileVersionInfo.GetVersionInfo(typeof(Engine).Assembly.Location).FileVersion;
        Assert.Equal(release, report.RootElement.GetProperty("version").GetString());
    }

    public static void ParsesDevices()
    {
        Assert.Sequence(
            [default, Device.Cpu, Device.Cuda(), Device.Cuda(3)], "auto cpu cuda cuda:3".Split().Select(Device.Parse));
        Assert.Equal("cuda:3", Device.Cuda(3).ToString());
        foreach (string text in new[] { "", "gpu", "cuda:", "cuda:-1", "cpu:0", "cuda:1:2" })
        {
            Assert.Throws<FormatException>(() => Device.Parse(text), $"'{text}'");
        }

        Assert.Throws<ArgumentOutOfRangeException>(() => Device.Cuda(-1));
    }
}
