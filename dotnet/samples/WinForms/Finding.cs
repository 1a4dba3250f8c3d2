using System.Drawing;

namespace WinForms;

/// <summary>A picture with its defects marked, and a summary of them. Whoever gets it owns the bitmap.</summary>
internal sealed class Finding(Bitmap overlay, string summary)
{
    public Bitmap Overlay { get; } = overlay;

    public string Summary { get; } = summary;
}
