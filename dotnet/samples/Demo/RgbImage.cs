namespace Demo;

/// <summary>Three bytes a pixel, row by row, with no padding.</summary>
internal sealed record RgbImage(int Width, int Height, byte[] Pixels)
{
    public Span<byte> Pixel(int x, int y) => Pixels.AsSpan(3 * (y * Width + x), 3);
}
