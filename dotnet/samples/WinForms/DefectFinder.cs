using System.Drawing.Imaging;
using Kiln;
using Bitmap = System.Drawing.Bitmap;
using Rectangle = System.Drawing.Rectangle;

namespace WinForms;

/// <summary>Holds every call to Kiln, and makes them on the thread pool. The first picture loads the model.</summary>
internal sealed class DefectFinder(string modelPath) : IDisposable
{
    private readonly object _working = new();
    private readonly CancellationTokenSource _disposal = new();
    private Segmenter? _segmenter;

    /// <exception cref="KilnException">The picture or the model cannot be used.</exception>
    /// <exception cref="OperationCanceledException">This finder was disposed meanwhile.</exception>
    public Task<Finding> FindAsync(string path)
    {
        CancellationToken cancellation = _disposal.Token;
        return Task.Run(() =>
        {
            lock (_working)
            {
                return Find(path, cancellation);
            }
        });
    }

    /// <summary>Stops the work in flight at its next step and waits for that, so that the process can end.</summary>
    public void Dispose()
    {
        _disposal.Cancel();
        lock (_working)
        {
            _segmenter?.Dispose();
            _disposal.Dispose();
        }
    }

    private Finding Find(string path, CancellationToken cancellation)
    {
        cancellation.ThrowIfCancellationRequested();
        using var image = Image.Load(path);
        _segmenter ??= Segmenter.Load(modelPath, new()
        {
            Precision = Precision.Fp16,
            FrameSize = new(image.Width, image.Height),
            CancellationToken = cancellation,
        });

        using Segmentation result = _segmenter.Segment(image);
        cancellation.ThrowIfCancellationRequested();

        double percent = 100.0 * result.Areas()[1] / image.Width / image.Height;
        string summary = $"defects cover {percent:F2}%, in {result.Regions().Count} regions\n" +
            $"{result.Timing.Total.TotalMilliseconds:F0} ms on {_segmenter.Device}";
        using Image overlay = result.Overlay(image);
        return new(ToBitmap(overlay), summary);
    }

    private static Bitmap ToBitmap(Image image)
    {
        var bitmap = new Bitmap(image.Width, image.Height, System.Drawing.Imaging.PixelFormat.Format24bppRgb);
        var whole = new Rectangle(0, 0, image.Width, image.Height);
        BitmapData bits = bitmap.LockBits(whole, ImageLockMode.WriteOnly, bitmap.PixelFormat);
        // A new bitmap's rows run downwards, and what GDI+ calls RGB has blue first.
        image.CopyTo(bits.Scan0, (long)bits.Stride * bits.Height, bits.Stride, Kiln.PixelFormat.Bgr8);
        bitmap.UnlockBits(bits);
        return bitmap;
    }
}
