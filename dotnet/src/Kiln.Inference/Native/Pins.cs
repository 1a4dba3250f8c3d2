using System.Runtime.InteropServices;
using System.Text;

namespace Kiln.Native;

/// <summary>Holds the arguments of one native call in place until it is disposed.</summary>
internal sealed unsafe class Pins : IDisposable
{
    private readonly List<GCHandle> _handles = [];
    private List<SafeHandle>? _owned;
    private List<SafeHandle>? _borrowed;
    private List<PixelLease>? _leases;

    public void* Pin(Array array)
    {
        GCHandle handle = GCHandle.Alloc(array, GCHandleType.Pinned);
        _handles.Add(handle);
        return (void*)handle.AddrOfPinnedObject();
    }

    public T* PinAll<T>(IEnumerable<T> entries, out nuint count) where T : unmanaged
    {
        T[] array = [.. entries];
        count = (nuint)array.Length;
        return (T*)Pin(array);
    }

    public T* PinOne<T>(T value) where T : unmanaged => (T*)Pin(new[] { value });

    public NativeImageView PinImage(Image image)
    {
        (_leases ??= []).Add(image.Lease(out NativeImageView view));
        return view;
    }

    public long* PinShape(IEnumerable<int> shape) => (long*)Pin(shape.Select(size => (long)size).ToArray());

    public NativeString PinText(string text)
    {
        byte[] utf8 = Encoding.UTF8.GetBytes(text);
        return new() { Data = (byte*)Pin(utf8), Size = (nuint)utf8.Length };
    }

    public NativeString* PinTexts(IEnumerable<string> texts) => (NativeString*)Pin(texts.Select(PinText).ToArray());

    /// <summary>Disposes of a native object along with the pins.</summary>
    public SafeHandle Own(SafeHandle handle)
    {
        (_owned ??= []).Add(handle);
        return handle;
    }

    /// <summary>Keeps a native object alive for as long as the pins, even if its handle is disposed.</summary>
    public nint Borrow(SafeHandle handle)
    {
        bool added = false;
        handle.DangerousAddRef(ref added);
        (_borrowed ??= []).Add(handle);
        return handle.DangerousGetHandle();
    }

    /// <summary>The variable of each tensor. One that wraps an array is copied for the call.</summary>
    public nint* PinVariables(IEnumerable<Tensor> tensors, out nuint count) => PinAll(
        tensors.Select(tensor => (tensor ?? throw new ArgumentException("A tensor is null.")).Lend(this)), out count);

    public void Dispose()
    {
        _handles.ForEach(handle => handle.Free());
        _handles.Clear();
        _borrowed?.ForEach(handle => handle.DangerousRelease());
        _borrowed = null;
        _owned?.ForEach(handle => handle.Dispose());
        _leases?.ForEach(lease => lease.Dispose());
        _leases = null;
    }
}
