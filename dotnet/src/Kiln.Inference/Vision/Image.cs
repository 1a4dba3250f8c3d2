using System.Drawing;
using Kiln.Native;

namespace Kiln;

/// <summary>
/// A picture in host memory: a view of your buffer, or a decoded file. Any number of threads may use one at once.
/// Only a picture from <see cref="Load"/>, <see cref="Decode(byte[])"/> or <see cref="Prediction.Overlay"/> owns its
/// pixels and needs disposing.
/// </summary>
public sealed unsafe partial class Image : IDisposable
{
    private readonly PixelStore _store;
    private readonly NativeImageView _view;
    private readonly IDisposable? _owned;

    private Image(PixelStore store, in NativeImageView view, IDisposable? owned = null)
    {
        _store = store;
        _view = view;
        _owned = owned;
    }

    /// <summary>The width in pixels.</summary>
    public int Width => _view.Region.Width;

    /// <summary>The height in pixels.</summary>
    public int Height => _view.Region.Height;

    /// <summary>How the pixels are stored.</summary>
    public PixelFormat Format => _view.Format;

    /// <summary>Reads a JPEG, PNG, BMP or TIFF file, told apart by content, and turns it upright.</summary>
    /// <exception cref="KilnException">The file is unreadable, damaged or too large.</exception>
    public static Image Load(string path)
    {
        using var pins = new Pins();
        NativeString text = pins.PinText(path ?? throw new ArgumentNullException(nameof(path)));
        Interop.EnsureLoaded();
        Interop.Check(Interop.kiln_image_load(text.Data, text.Size, out ImageHandle handle));
        return Adopt(handle);
    }

    /// <summary>Decodes a file's bytes as <see cref="Load"/> does. They are not needed afterwards.</summary>
    /// <exception cref="KilnException">The file is damaged or too large.</exception>
    public static Image Decode(byte[] file)
    {
        fixed (byte* first = file ?? throw new ArgumentNullException(nameof(file)))
        {
            return Decode(first, file.Length);
        }
    }

#if NET
    /// <inheritdoc cref="Decode(byte[])"/>
    public static Image Decode(ReadOnlySpan<byte> file)
    {
        fixed (byte* first = file)
        {
            return Decode(first, file.Length);
        }
    }
#endif

    /// <summary>A part of this picture, which shares its pixels. Results for it are relative to its corner.</summary>
    /// <exception cref="ArgumentOutOfRangeException">The part is empty, or leaves the picture.</exception>
    public Image Region(int x, int y, int width, int height)
    {
        if (x < 0 || y < 0 || width < 1 || height < 1 || width > Width - x || height > Height - y)
        {
            throw new ArgumentOutOfRangeException(
                null, $"The region of {width}x{height} at ({x}, {y}) is empty or leaves the {this} picture.");
        }

        NativeImageView view = _view;
        view.Region = new() { X = view.Region.X + x, Y = view.Region.Y + y, Width = width, Height = height };
        return new(_store, view);
    }

    /// <inheritdoc cref="Region(int, int, int, int)"/>
    public Image Region(Rectangle part) => Region(part.X, part.Y, part.Width, part.Height);

    /// <summary>This picture with another range of values, as for a CT slice. It shares the pixels.</summary>
    /// <param name="low">The value that becomes black, as do those below it.</param>
    /// <param name="high">The value that becomes white, as do those above it.</param>
    /// <exception cref="KilnException">The range is empty or not finite.</exception>
    public Image Window(float low, float high) =>
        new Image(_store, _view with { HasWindow = 1, WindowLow = low, WindowHigh = high }).Checked();

    /// <summary>
    /// Writes a PNG or JPEG, by the path's extension, whole or not at all. In a PNG, <see cref="PixelFormat.Mono8"/>
    /// and <see cref="PixelFormat.Mono16"/> with no window keep their values, and all else becomes 8-bit RGB.
    /// </summary>
    /// <exception cref="KilnException">The extension is neither, or the file cannot be written.</exception>
    /// <exception cref="ObjectDisposedException">The pixels were disposed.</exception>
    public void Save(string path)
    {
        using var pins = new Pins();
        NativeString text = pins.PinText(path ?? throw new ArgumentNullException(nameof(path)));
        using PixelLease lease = Lease(out NativeImageView view);
        Interop.Check(Interop.kiln_image_save(view, text.Data, text.Size));
    }

    /// <summary>The bytes that <see cref="Save"/> would write.</summary>
    /// <exception cref="KilnException">The picture is too large for a JPEG.</exception>
    /// <exception cref="ObjectDisposedException">The pixels were disposed.</exception>
    public byte[] Encode(ImageEncoding encoding)
    {
        using PixelLease lease = Lease(out NativeImageView view);
        Interop.Check(Interop.kiln_image_encode(view, encoding, out TensorHandle file));
        using (file)
        {
            return (byte[])Tensor.CopyOf(file).Elements;
        }
    }

    /// <summary>A copy of the colours that a model would be shown, top row first and with no padding.</summary>
    /// <param name="format"><c>Rgb8</c>, <c>Bgr8</c>, <c>Rgba8</c> or <c>Bgra8</c>.</param>
    /// <exception cref="KilnException">The format is none of these.</exception>
    /// <exception cref="ObjectDisposedException">The pixels were disposed.</exception>
    public byte[] ToArray(PixelFormat format = PixelFormat.Rgb8)
    {
        int pixelSize = format is PixelFormat.Rgba8 or PixelFormat.Bgra8 ? 4 : 3;
        byte[] pixels = new byte[Tensor.ToInt((long)Width * Height * pixelSize)];
        fixed (byte* first = pixels)
        {
            CopyTo((nint)first, pixels.Length, 0, format);
        }

        return pixels;
    }

    /// <summary>Writes the colours that a model would be shown to native memory, such as a bitmap's.</summary>
    /// <param name="buffer">The buffer's lowest address, whichever way its rows run.</param>
    /// <param name="length">The buffer's size in bytes.</param>
    /// <param name="stride">Bytes from a row to the one below: negative if bottom-up, or 0 for no padding.</param>
    /// <param name="format"><c>Rgb8</c>, <c>Bgr8</c>, <c>Rgba8</c> or <c>Bgra8</c>.</param>
    /// <exception cref="KilnException">The format is none of these, or the buffer is too small.</exception>
    /// <exception cref="ObjectDisposedException">The pixels were disposed.</exception>
    public void CopyTo(nint buffer, long length, long stride, PixelFormat format)
    {
        using PixelLease lease = Lease(out NativeImageView view);
        Interop.Check(Interop.kiln_image_copy(view, (void*)buffer, (nuint)NotNegative(length), stride, format));
    }

    /// <summary>Text such as <c>1920x1080 Bgr8</c>.</summary>
    public override string ToString() => $"{Width}x{Height} {Format}";

    /// <summary>
    /// If this picture owns its pixels, frees them once the calls that are reading them have ended.
    /// Its regions and windows end with it. For any other picture it does nothing.
    /// </summary>
    public void Dispose() => _owned?.Dispose();

    internal static Image Adopt(ImageHandle handle)
    {
        var view = new NativeImageView { StructSize = (nuint)sizeof(NativeImageView) };
        Interop.Check(Interop.kiln_image_get(handle, ref view));
        handle.Weigh((long)view.ByteSize);
        var store = new HandleStore(handle, (nint)view.Data, (long)view.ByteSize, nameof(Image));
        return new(store, ViewOf(store, view.Size.Width, view.Size.Height, view.Stride, view.Format), store);
    }

    /// <summary><paramref name="view"/> is valid until the lease is disposed.</summary>
    internal PixelLease Lease(out NativeImageView view)
    {
        PixelLease lease = _store.Lease();
        view = _view;
        view.Data = (void*)lease.Address;
        return lease;
    }

    private static Image Decode(byte* file, int length)
    {
        Interop.EnsureLoaded();
        Interop.Check(Interop.kiln_image_decode(file, (nuint)length, out ImageHandle handle));
        return Adopt(handle);
    }

    private static NativeImageView ViewOf(PixelStore store, int width, int height, long stride, PixelFormat format) =>
        new()
        {
            StructSize = (nuint)sizeof(NativeImageView),
            ByteSize = (nuint)store.ByteSize,
            Stride = stride,
            Format = format,
            Size = new() { Width = width, Height = height },
            HasRegion = 1,
            Region = new() { Width = width, Height = height },
        };

    private static long NotNegative(long length) => length >= 0
        ? length
        : throw new ArgumentOutOfRangeException(nameof(length), length, "A length cannot be negative.");

    private Image Checked()
    {
        Interop.EnsureLoaded();
        using PixelLease lease = Lease(out NativeImageView view);
        Interop.Check(Interop.kiln_image_check(view));
        return this;
    }
}
