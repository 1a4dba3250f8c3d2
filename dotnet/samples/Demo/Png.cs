using System.Buffers.Binary;
using System.IO.Compression;
using System.Text;

namespace Demo;

/// <summary>Reads 8-bit, non-interlaced PNG files, ignoring transparency, and writes RGB ones.</summary>
internal static class Png
{
    private const int MaxPixels = 1 << 26;
    private const byte Gray = 0, Rgb = 2, Indexed = 3, GrayAlpha = 4, RgbAlpha = 6;

    private static ReadOnlySpan<byte> Signature => [0x89, 0x50, 0x4E, 0x47, 0x0D, 0x0A, 0x1A, 0x0A];

    public static RgbImage Read(string path)
    {
        try
        {
            return Decode(ReadChunks(File.ReadAllBytes(path)));
        }
        catch (InvalidDataException e)
        {
            throw new InvalidDataException($"Cannot read '{path}': {e.Message}", e);
        }
    }

    /// <summary>Creates the folder if need be, and writes the file whole or not at all.</summary>
    public static void Write(string path, RgbImage image)
    {
        path = Path.GetFullPath(path);
        if (Directory.Exists(path) || Path.EndsInDirectorySeparator(path))
        {
            throw new IOException($"Cannot write '{path}': it is a folder.");
        }

        Directory.CreateDirectory(Path.GetDirectoryName(path)!);
        string partial = $"{path}.{Environment.ProcessId}.partial";
        try
        {
            File.WriteAllBytes(partial, Encode(image));
            File.Move(partial, path, overwrite: true);
        }
        finally
        {
            File.Delete(partial);
        }
    }

    /// <summary>The contents of the chunks of each type, joined.</summary>
    private static Dictionary<string, List<byte>> ReadChunks(ReadOnlySpan<byte> file)
    {
        Require(file.StartsWith(Signature), "it is not a PNG file.");
        file = file[Signature.Length..];
        var chunks = new Dictionary<string, List<byte>> { ["IHDR"] = [], ["PLTE"] = [], ["IDAT"] = [] };
        while (!chunks.ContainsKey("IEND"))
        {
            int length = file.Length < 12 ? -1 : BinaryPrimitives.ReadInt32BigEndian(file);
            Require(length >= 0 && length <= file.Length - 12, "it is cut short.");
            ReadOnlySpan<byte> body = file.Slice(4, 4 + length);
            Require(Crc(body) == BinaryPrimitives.ReadInt32BigEndian(file[(8 + length)..]), "a checksum is wrong.");
            string type = Encoding.ASCII.GetString(body[..4]);
            chunks.TryAdd(type, []);
            chunks[type].AddRange(body[4..]);
            file = file[(12 + length)..];
        }

        return chunks;
    }

    private static RgbImage Decode(Dictionary<string, List<byte>> chunks)
    {
        byte[] header = [.. chunks["IHDR"]], palette = [.. chunks["PLTE"]];
        Require(header.Length == 13, "its header is damaged.");
        int width = BinaryPrimitives.ReadInt32BigEndian(header);
        int height = BinaryPrimitives.ReadInt32BigEndian(header.AsSpan(4));
        byte depth = header[8], color = header[9], interlace = header[12];
        Require(width > 0 && height > 0 && (long)width * height <= MaxPixels,
            $"it is {width}x{height}, and the demo reads from 1 to {MaxPixels} pixels.");
        Require(depth == 8, $"it has {depth} bits a sample, and the demo reads only 8.");
        Require(interlace == 0, "it is interlaced, which the demo does not read.");
        int channels = color switch
        {
            Gray or Indexed => 1,
            GrayAlpha => 2,
            Rgb => 3,
            RgbAlpha => 4,
            _ => throw new InvalidDataException($"its color type, {color}, is unknown."),
        };

        var image = new RgbImage(width, height, new byte[3 * width * height]);
        using var rows = new ZLibStream(new MemoryStream([.. chunks["IDAT"]]), CompressionMode.Decompress);
        byte[] row = new byte[width * channels], above = new byte[row.Length];
        for (int y = 0; y < height; y++, (row, above) = (above, row))
        {
            int filter = rows.ReadByte();
            Require(rows.ReadAtLeast(row, row.Length, throwOnEndOfStream: false) == row.Length, "rows are missing.");
            Unfilter(filter, row, above, channels);
            for (int x = 0; x < width; x++)
            {
                ToRgb(row.AsSpan(x * channels), color, palette, image.Pixel(x, y));
            }
        }

        return image;
    }

    private static void Unfilter(int filter, byte[] row, byte[] above, int channels)
    {
        for (int i = 0; i < row.Length; i++)
        {
            (int left, int corner) = i < channels ? (0, 0) : (row[i - channels], above[i - channels]);
            row[i] += (byte)(filter switch
            {
                0 => 0,
                1 => left,
                2 => above[i],
                3 => (left + above[i]) / 2,
                4 => Paeth(left, above[i], corner),
                _ => throw new InvalidDataException($"its row filter, {filter}, is unknown."),
            });
        }
    }

    private static int Paeth(int left, int up, int corner)
    {
        int guess = left + up - corner;
        int toLeft = Math.Abs(guess - left), toUp = Math.Abs(guess - up), toCorner = Math.Abs(guess - corner);
        return toLeft <= toUp && toLeft <= toCorner ? left : toUp <= toCorner ? up : corner;
    }

    private static void ToRgb(ReadOnlySpan<byte> samples, byte color, byte[] palette, Span<byte> rgb)
    {
        switch (color)
        {
            case Indexed:
                Require(3 * samples[0] + 3 <= palette.Length, "a pixel is outside its palette.");
                palette.AsSpan(3 * samples[0], 3).CopyTo(rgb);
                break;
            case Gray or GrayAlpha:
                rgb.Fill(samples[0]);
                break;
            default:
                samples[..3].CopyTo(rgb);
                break;
        }
    }

    private static byte[] Encode(RgbImage image)
    {
        using var compressed = new MemoryStream();
        using (var rows = new ZLibStream(compressed, CompressionLevel.Optimal))
        {
            for (int y = 0; y < image.Height; y++)
            {
                rows.WriteByte(0); // no filter
                rows.Write(image.Pixels, 3 * y * image.Width, 3 * image.Width);
            }
        }

        byte[] header = [.. BigEndian(image.Width), .. BigEndian(image.Height), 8, Rgb, 0, 0, 0];
        return [.. Signature, .. Chunk("IHDR", header), .. Chunk("IDAT", compressed.ToArray()), .. Chunk("IEND", [])];
    }

    private static byte[] Chunk(string type, byte[] data)
    {
        byte[] body = [.. Encoding.ASCII.GetBytes(type), .. data];
        return [.. BigEndian(data.Length), .. body, .. BigEndian(Crc(body))];
    }

    private static byte[] BigEndian(int value) =>
        [(byte)(value >> 24), (byte)(value >> 16), (byte)(value >> 8), (byte)value];

    private static int Crc(ReadOnlySpan<byte> bytes)
    {
        uint crc = uint.MaxValue;
        foreach (byte value in bytes)
        {
            crc ^= value;
            for (int bit = 0; bit < 8; bit++)
            {
                crc = (crc >> 1) ^ ((crc & 1) * 0xEDB88320);
            }
        }

        return (int)~crc;
    }

    private static void Require(bool condition, string otherwise)
    {
        if (!condition)
        {
            throw new InvalidDataException(otherwise);
        }
    }
}
