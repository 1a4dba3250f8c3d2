using Demo;

namespace Kiln.Tests;

internal static class DemoTests
{
    public static void FindsTheSamplesDefects()
    {
        using var folder = new TempFolder();
        Child demo = Run(folder);
        Assert.True(demo.ExitCode == 0, demo.Error);
        bool[] found = Changed(Asset("sample.png"), Png.Read(folder["build/demo/overlay.png"]));
        AssertMatches(Asset("sample.mask.png"), found);
        Assert.Contains($"Defects: {found.Count(isDefect => isDefect)} pixels", demo.Output);
    }

    public static void TakesASizeThatIsNoMultipleOfTheStride()
    {
        using var folder = new TempFolder();
        RgbImage image = Crop(Asset("sample.png"), 333, 251);
        Png.Write(folder["in.png"], image);
        Child demo = Run(folder, "in.png", "out.png", "--device", "cpu");
        Assert.True(demo.ExitCode == 0, demo.Error);
        AssertMatches(Crop(Asset("sample.mask.png"), 333, 251), Changed(image, Png.Read(folder["out.png"])));
    }

    public static void BadUsageGetsOneMessageAndNoFile()
    {
        using var folder = new TempFolder();
        void Check(int exitCode, string part, params string[] args)
        {
            Child demo = Run(folder, args);
            Assert.Equal(exitCode, demo.ExitCode);
            Assert.Contains(part, demo.Error);
            Assert.True(demo.Error.StartsWith("error: ", StringComparison.Ordinal), demo.Error);
        }

        Check(2, "absent.png", "absent.png");
        Check(2, "not a PNG", Path.Combine(AppContext.BaseDirectory, "assets", "defects.onnx"));
        Check(2, "--fast", "--fast");
        Check(2, "'tpu'", "--device", "tpu");
        Check(3, "", "--device", "cuda:99");
        Assert.Contains("Usage:", Run(folder, "--help").Output);
        Assert.Sequence([], Directory.GetFileSystemEntries(folder.Root));
    }

    private static Child Run(TempFolder folder, params string[] args) =>
        Child.Run(Path.Combine(AppContext.BaseDirectory, "Demo.dll"), folder.Root, args);

    private static RgbImage Asset(string name) => Png.Read(Path.Combine(AppContext.BaseDirectory, "assets", name));

    private static RgbImage Crop(RgbImage image, int width, int height) =>
        new(width, height, [.. image.Pixels.Chunk(3 * image.Width).Take(height).SelectMany(row => row[..(3 * width)])]);

    private static bool[] Changed(RgbImage before, RgbImage after)
    {
        Assert.Equal((before.Width, before.Height), (after.Width, after.Height));
        return [.. before.Pixels.Chunk(3).Zip(after.Pixels.Chunk(3), (a, b) => !a.SequenceEqual(b))];
    }

    private static void AssertMatches(RgbImage trueMask, bool[] found)
    {
        bool[] truth = [.. trueMask.Pixels.Chunk(3).Select(pixel => pixel[0] > 0)];
        int both = truth.Zip(found).Count(pair => pair.First && pair.Second);
        double dice = 2.0 * both / truth.Concat(found).Count(isDefect => isDefect);
        Assert.True(dice > 0.9, $"Dice is {dice:F3}");
    }
}
