using Kiln;

namespace Demo;

/// <summary>The steps before and after the model.</summary>
internal static class Segmentation
{
    // The UNet halves the image three times.
    private const int Stride = 8;

    /// <summary>Makes [1, 3, height, width] in 0 to 1. The last row and column repeat up to the stride.</summary>
    public static Tensor ToInput(RgbImage image)
    {
        int height = RoundUp(image.Height), width = RoundUp(image.Width);
        float[] planes = new float[3 * height * width];
        for (int y = 0; y < height; y++)
        {
            for (int x = 0; x < width; x++)
            {
                Span<byte> pixel = image.Pixel(Math.Min(x, image.Width - 1), Math.Min(y, image.Height - 1));
                for (int channel = 0; channel < 3; channel++)
                {
                    planes[(channel * height + y) * width + x] = pixel[channel] / 255f;
                }
            }
        }

        return Tensor.From(planes, 1, 3, height, width);
    }

    /// <summary>Says for each pixel of the image whether its defect logit beats its background logit.</summary>
    public static bool[] ToMask(Tensor logits, RgbImage image)
    {
        ReadOnlySpan<float> background = logits.AsSpan<float>(), defect = background[(logits.Length / 2)..];
        int width = logits.Shape[3];
        bool[] mask = new bool[image.Height * image.Width];
        for (int y = 0; y < image.Height; y++)
        {
            for (int x = 0; x < image.Width; x++)
            {
                mask[y * image.Width + x] = defect[y * width + x] > background[y * width + x];
            }
        }

        return mask;
    }

    /// <summary>Copies the image, with the masked pixels blended halfway to red.</summary>
    public static RgbImage Overlay(RgbImage image, bool[] mask)
    {
        byte[] pixels = [.. image.Pixels];
        for (int i = 0; i < mask.Length; i++)
        {
            if (mask[i])
            {
                pixels[3 * i] = (byte)((pixels[3 * i] + 255) / 2);
                pixels[3 * i + 1] /= 2;
                pixels[3 * i + 2] /= 2;
            }
        }

        return image with { Pixels = pixels };
    }

    private static int RoundUp(int size) => (size + Stride - 1) / Stride * Stride;
}
