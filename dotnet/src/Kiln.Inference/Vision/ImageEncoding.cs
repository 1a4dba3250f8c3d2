namespace Kiln;

/// <summary>A kind of file that <see cref="Image.Encode"/> writes.</summary>
public enum ImageEncoding
{
    /// <summary>Lossless.</summary>
    Png = 1,

    /// <summary>8-bit RGB at quality 92.</summary>
    Jpeg = 2,
}
