using System.Runtime.InteropServices;

namespace Kiln.Tests;

internal static class ImageTests
{
    // Two rows of one pixel, with a byte of padding after the first.
    private static readonly byte[] s_padded = [1, 2, 3, 99, 4, 5, 6];

    public static void ReadsStridesAndChannelOrders()
    {
        Assert.Sequence<byte>([1, 2, 3, 4, 5, 6], Image.Wrap(s_padded, 1, 2, 4, PixelFormat.Rgb8).ToArray());
        Assert.Sequence<byte>([6, 5, 4, 3, 2, 1], Image.Wrap(s_padded, 1, 2, -4, PixelFormat.Bgr8).ToArray());
        Assert.Sequence<byte>(
            [3, 2, 1, 255], Image.Wrap(s_padded, 1, 1, 0, PixelFormat.Rgba8).ToArray(PixelFormat.Bgra8));
#if !KILN_NETSTANDARD
        Assert.Sequence<byte>([4, 5, 6], Image.Wrap(s_padded.AsMemory(4), 1, 1, 0, PixelFormat.Rgb8).ToArray());
        Assert.Sequence<byte>([4, 5, 6], Image.Copy(s_padded.AsSpan(4), 1, 1, 0, PixelFormat.Rgb8).ToArray());
        ReadOnlyMemory<ushort> samples = new ushort[] { 0, 4095 };
        Assert.Sequence<byte>([0, 255], Gray(Image.Wrap(samples, 2, 1, 0, PixelFormat.Mono12)));
#endif
    }

    public static void ReadsAndWritesNativeMemory()
    {
        nint memory = Marshal.AllocHGlobal(7);
        Image.Wrap(s_padded, 1, 2, 4, PixelFormat.Rgb8).CopyTo(memory, 7, -4, PixelFormat.Bgr8);
        Assert.Sequence<byte>([6, 5, 4, 3, 2, 1], Image.Wrap(memory, 7, 1, 2, 4, PixelFormat.Rgb8).ToArray());
        Assert.Sequence<byte>([1, 2, 3, 4, 5, 6], Image.Wrap(memory, 7, 1, 2, -4, PixelFormat.Bgr8).ToArray());
        Assert.Sequence<byte>([1, 2, 3, 4, 5, 6], Image.WrapScan0(memory + 4, 1, 2, -4, PixelFormat.Bgr8).ToArray());
        Assert.Sequence<byte>([4, 5, 6, 1, 2, 3], Image.WrapScan0(memory, 1, 2, 4, PixelFormat.Bgr8).ToArray());

        Image inPlace = Image.Wrap(memory, 7, 1, 1, 0, PixelFormat.Rgb8);
        Assert.Fails(ErrorCode.InvalidArgument, () => inPlace.CopyTo(memory + 2, 3, 0, PixelFormat.Rgb8), "overlaps");
        Marshal.FreeHGlobal(memory);
    }

    public static void EachFormatHasItsNativeNumber()
    {
        foreach (PixelFormat format in Enum.GetValues<PixelFormat>())
        {
            var error = Assert.Throws<KilnException>(() => Image.Wrap(s_padded, 8, 8, 0, format));
            Assert.Contains($" {format} ".ToUpperInvariant(), error.Message.ToUpperInvariant());
        }
    }

    public static void RegionsNestAndWindowsRescale()
    {
        Image ramp = Image.Wrap<short>([-1000, -100, 0, 100, 155, 3000], 3, 2, 0, PixelFormat.MonoSigned16);
        Image windowed = ramp.Window(-100, 155);
        Assert.Sequence<byte>([0, 0, 100, 200, 255, 255], Gray(windowed));
        Image corner = windowed.Region(1, 0, 2, 2).Region(new(1, 0, 1, 2));
        Assert.Equal("1x2 MonoSigned16", corner.ToString());
        Assert.Sequence<byte>([100, 255], Gray(corner));
    }

    public static void EncodesWhatItWouldSave()
    {
        using var folder = new TempFolder();
        Image image = Canvas.TwoSquares().Image;
        foreach (ImageEncoding encoding in Enum.GetValues<ImageEncoding>())
        {
            image.Save(folder[$"saved.{encoding}"]);
            Assert.Sequence(File.ReadAllBytes(folder[$"saved.{encoding}"]), image.Encode(encoding));
        }

        Assert.Fails(ErrorCode.InvalidArgument, () => image.Encode(0), "PNG (1) or JPEG (2)");
        var line = Image.Wrap(new byte[70_000], 70_000, 1, 70_000, PixelFormat.Mono8);
        Assert.Fails(ErrorCode.InvalidArgument, () => line.Encode(ImageEncoding.Jpeg), "65500 on a side");
    }

    public static void SavesLoadsAndDecodes()
    {
        using var folder = new TempFolder();
        Canvas canvas = Canvas.TwoSquares();
        canvas.Image.Save(folder["图.PNG"]);
        using var loaded = Image.Load(folder["图.PNG"]);
        Assert.Sequence(canvas.Pixels, loaded.ToArray());
        using var decoded = Image.Decode(File.ReadAllBytes(folder["图.PNG"]));
        Assert.Sequence<byte>([255, 0, 0], decoded.Region(16, 0, 1, 1).ToArray());

        File.WriteAllBytes(folder["cut.png"], File.ReadAllBytes(folder["图.PNG"])[..60]);
        Assert.Fails(ErrorCode.InvalidArgument, () => Image.Load(folder["cut.png"]), "cut.png");
        Assert.Fails(ErrorCode.File, () => Image.Load(folder["absent.jpg"]), "absent.jpg");
        Assert.Fails(ErrorCode.InvalidArgument, () => Image.Decode(Array.Empty<byte>()));
    }

    public static void RefusesWhatDoesNotFit()
    {
        static void Refused(string part, int width, int height, long stride, PixelFormat format = PixelFormat.Rgb8) =>
            Assert.Fails(ErrorCode.InvalidArgument, () => Image.Wrap(s_padded, width, height, stride, format), part);
        Refused("has 7 bytes", 1, 2, 5);
        Refused("has 7 bytes", 1, 2, -5);
        Refused("stride is 2", 1, 2, 2);
        Refused("longer than any buffer", 1, 2, long.MinValue);
        Refused("positive", 0, 1, 0);
        Refused("too large", int.MaxValue, int.MaxValue, 0);
        Refused("not a pixel format", 1, 1, 0, default);
        Refused("even", 1, 2, 0, PixelFormat.Nv12);

        const PixelFormat Rgb = PixelFormat.Rgb8;
        Image image = Image.Wrap(s_padded, 1, 2, 4, Rgb);
        Assert.Throws<ArgumentNullException>(() => Image.Wrap((byte[])null!, 1, 1, 0, Rgb));
        Assert.Throws<ArgumentOutOfRangeException>(() => Image.Wrap(1, -1, 1, 1, 0, Rgb), "negative");
        Assert.Throws<ArgumentOutOfRangeException>(() => Image.WrapScan0(1, 1, 1, 0, Rgb), "stride");
        Assert.Fails(ErrorCode.InvalidArgument, () => Image.WrapScan0(0, 1, 2, -4, Rgb), "null");
        Assert.Throws<ArgumentOutOfRangeException>(() => image.Region(0, 1, 1, 2), "1x2 at (0, 1)");
        Assert.Throws<ArgumentOutOfRangeException>(() => image.Region(int.MaxValue, 0, int.MaxValue, 1));
        Assert.Fails(ErrorCode.InvalidArgument, () => image.Window(5, 5), "window");
        Assert.Fails(ErrorCode.InvalidArgument, () => image.Window(0, float.NaN), "window");
        Assert.Fails(ErrorCode.InvalidArgument, () => image.ToArray(PixelFormat.Mono8), "Bgra8");
    }

    private static IEnumerable<byte> Gray(Image image) => image.ToArray().Chunk(3).Select(p => p.Distinct().Single());
}
