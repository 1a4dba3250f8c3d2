using Demo;

namespace Kiln.Tests;

internal static class PngTests
{
    // Files in base64. The expected pixels are those that Pillow decodes.
    private const string GrayWithEachFilter =
        "iVBORw0KGgoAAAANSUhEUgAAAAQAAAAFCAAAAABHxhIHAAAAIklEQVR4nGPwU/+xk/G3fM5Hpq2aix8yn4l51sRyuO/ABwCSqAybhtmm" +
        "AwAAAABJRU5ErkJggg==";
    private const string GrayAlpha =
        "iVBORw0KGgoAAAANSUhEUgAAAAIAAAABCAQAAABeK7cBAAAADUlEQVR4nGPgYjzBBAABwgDWISq4VQAAAABJRU5ErkJggg==";
    private const string RgbAlpha =
        "iVBORw0KGgoAAAANSUhEUgAAAAIAAAABCAYAAAD0In+KAAAAEUlEQVR4nGNkZGLmZGZmZgAAAIIAGvs94dwAAAAASUVORK5CYII=";
    private const string Indexed =
        "iVBORw0KGgoAAAANSUhEUgAAAAIAAAABCAMAAADD/I+4AAAABlBMVEUBAgMEBQaVU29IAAAAC0lEQVR4nGNgZAAAAAUAAtFmM3gAAAAA" +
        "SUVORK5CYII=";
    private const string SixteenBit =
        "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABEAAAAABq7kcWAAAAC0lEQVR4nGNgYAAAAAMAAbitOmMAAAAASUVORK5CYII=";
    private const string Interlaced =
        "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAFNeavDAAAACklEQVR4nGNgBAAAAwACS/Xd6gAAAABJRU5ErkJggg==";
    private const string MissingARow =
        "iVBORw0KGgoAAAANSUhEUgAAAAIAAAACCAAAAABX3VL4AAAAC0lEQVR4nGNgZAIAAAcABHZJ4ygAAAAASUVORK5CYII=";

    public static void ReadsEachFilterAndColorType()
    {
        Assert.Sequence<byte>(
            [78, 39, 248, 185, 251, 26, 134, 119, 176, 67, 41, 88, 36, 143, 66, 207, 231, 117, 2, 191],
            Read(GrayWithEachFilter).Pixels.Chunk(3).Select(pixel => pixel.Distinct().Single()));
        Assert.Sequence<byte>([10, 10, 10, 200, 200, 200], Read(GrayAlpha).Pixels);
        Assert.Sequence<byte>([1, 2, 3, 4, 5, 6], Read(RgbAlpha).Pixels);
        Assert.Sequence<byte>([4, 5, 6, 1, 2, 3], Read(Indexed).Pixels);
    }

    public static void SaysWhyItCannotReadAFile()
    {
        Assert.Throws<InvalidDataException>(() => Read(SixteenBit), "16 bits");
        Assert.Throws<InvalidDataException>(() => Read(Interlaced), "interlaced");
        Assert.Throws<InvalidDataException>(() => Read(MissingARow), "rows are missing");
        Assert.Throws<InvalidDataException>(() => Read(Indexed[..64]), "cut short");
        Assert.Throws<InvalidDataException>(() => Read(Indexed[..24] + "B" + Indexed[25..]), "checksum");
    }

    private static RgbImage Read(string base64)
    {
        using var folder = new TempFolder();
        File.WriteAllBytes(folder["image.png"], Convert.FromBase64String(base64));
        return Png.Read(folder["image.png"]);
    }
}
