namespace Kiln.Samples.Web;

/// <summary>
/// Reads a picture's size without decoding it. A small file can hold a huge picture, and <c>Image.Decode</c> takes up
/// to 2^29 pixels, so a server must look first.
/// </summary>
internal static class ImageHeader
{
    /// <summary>The number of pixels that decoding the file will take.</summary>
    /// <exception cref="RefusalException">There are too many, or the file does not say.</exception>
    public static long CountPixels(ReadOnlySpan<byte> file, long most)
    {
        (ulong width, ulong height) = file switch
        {
            [] => throw new RefusalException(400, "The file is empty."),
            [0x89, (byte)'P', (byte)'N', (byte)'G', ..] => Png(file),
            [0xFF, 0xD8, 0xFF, ..] => Jpeg(file),
            [(byte)'B', (byte)'M', ..] => Bmp(file),
            [(byte)'I', (byte)'I', 42 or 43, 0, ..] or [(byte)'M', (byte)'M', 0, 42 or 43, ..] => Tiff(file),
            _ => throw new RefusalException(415, "The file is not a JPEG, PNG, BMP or TIFF."),
        };
        return (UInt128)width * height <= (ulong)most
            ? (long)(width * height)
            : throw new RefusalException(413, $"The picture takes {width}x{height} pixels. The limit is {most:N0}.");
    }

    private static (ulong, ulong) Png(ReadOnlySpan<byte> file) => Number(file, 12, 4) == Number("IHDR"u8, 0, 4)
        ? (Number(file, 16, 4), Number(file, 20, 4))
        : throw Damaged();

    private static (ulong, ulong) Jpeg(ReadOnlySpan<byte> file)
    {
        ulong at = 2;
        while (true)
        {
            switch (Number(file, at, 2))
            {
                case >= 0xFFC0 and <= 0xFFCF and not (0xFFC4 or 0xFFC8 or 0xFFCC): // The frame's header.
                    return (Number(file, at + 7, 2), Number(file, at + 5, 2));
                case <= 0xFF01 or (>= 0xFFD0 and <= 0xFFD8) or 0xFFFF: // Padding, or a marker with no contents.
                    at++;
                    break;
                default:
                    at += 2 + Math.Max(Number(file, at + 2, 2), 2);
                    break;
            }
        }
    }

    // The oldest header has sizes of 16 bits. In the others, a negative height means that the top row is first.
    private static (ulong, ulong) Bmp(ReadOnlySpan<byte> file) => Number(file, 14, 4, little: true) switch
    {
        12 => (Number(file, 18, 2, little: true), Number(file, 20, 2, little: true)),
        >= 40 and <= 124 =>
            (Number(file, 18, 4, little: true), (ulong)Math.Abs((long)(int)Number(file, 22, 4, little: true))),
        _ => throw Damaged(),
    };

    // A tile is unpacked whole, even if it is larger than the picture.
    private static (ulong, ulong) Tiff(ReadOnlySpan<byte> file) => (
        Math.Max(TiffTag(file, 256) ?? throw Damaged(), TiffTag(file, 322) ?? 0),
        Math.Max(TiffTag(file, 257) ?? throw Damaged(), TiffTag(file, 323) ?? 0));

    /// <summary>The one whole number of a tag on the first page.</summary>
    private static ulong? TiffTag(ReadOnlySpan<byte> file, ulong tag)
    {
        bool little = file[0] == 'I';
        (uint word, uint countBytes) = Number(file, 2, 2, little) == 43 ? (8u, 8u) : (4u, 2u);
        ulong at = Number(file, word, word, little), count = Number(file, at, countBytes, little);
        for (at += countBytes; count > 0; count--, at += 4 + (2 * word))
        {
            if (Number(file, at, 2, little) == tag)
            {
                uint bytes = Number(file, at + 2, 2, little) switch { 3 => 2, 4 => 4, 16 => 8, _ => throw Damaged() };
                return bytes <= word && Number(file, at + 4, word, little) == 1
                    ? Number(file, at + 4 + word, bytes, little)
                    : throw Damaged();
            }
        }

        return null;
    }

    private static ulong Number(ReadOnlySpan<byte> file, ulong at, uint bytes, bool little = false)
    {
        if (at > (ulong)file.Length || bytes > (ulong)file.Length - at)
        {
            throw Damaged();
        }

        ulong number = 0;
        for (uint i = 0; i < bytes; i++)
        {
            number = (number << 8) | file[(int)(at + (little ? bytes - 1 - i : i))];
        }

        return number;
    }

    private static RefusalException Damaged() => new(400, "The file is cut short, or its header is damaged.");
}
