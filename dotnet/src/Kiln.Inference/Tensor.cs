using Kiln.Native;
#if NET
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
#endif

namespace Kiln;

/// <summary>
/// A dense, row-major array with a shape. One from <c>From</c>, a file or an engine wraps a managed array. The result
/// of an operation is in Kiln's memory, on the CPU or a GPU. Neither needs disposing: the garbage collector frees
/// both, and a <see cref="Training.TensorScope"/> frees results sooner.
/// </summary>
public sealed partial class Tensor
{
    // The longest array that .NET allocates.
    private const int MaxLength = 0x7FFFFFC7;

    // Null once the tensor is in Kiln's memory.
    private volatile Array? _elements;

    private Tensor(Array elements, ElementType elementType, int[] shape)
    {
        _elements = elements;
        ElementType = elementType;
        Shape = Array.AsReadOnly(shape);
        NativeShape = Array.ConvertAll(shape, size => (long)size);
        ByteSize = (long)elements.Length * elementType.Size();
    }

    /// <summary>The type of the elements.</summary>
    public ElementType ElementType { get; }

    /// <summary>The size of each dimension, outermost first. It is empty for a scalar.</summary>
    public IReadOnlyList<int> Shape { get; }

    /// <summary>The number of elements.</summary>
    public int Length => _elements?.Length ?? ToInt(ByteSize / ElementType.Size());

    /// <summary>The array that it wraps, or else a copy of its elements.</summary>
    internal Array Elements => _elements ?? Read(Array.CreateInstance(ElementType.ClrType(), Length));

    internal Array? WrappedArray => _elements;

    internal long[] NativeShape { get; }

    internal long ByteSize { get; }

    /// <summary>Wraps an array without copying it, so you can refill the array between runs.</summary>
    /// <param name="elements">The elements, in row-major order.</param>
    /// <param name="shape">The size of each dimension. Give none for a scalar.</param>
    /// <exception cref="ArgumentException">The shape does not hold exactly these elements.</exception>
    /// <exception cref="NotSupportedException">A tensor cannot hold <typeparamref name="T"/>.</exception>
    public static Tensor From<T>(T[] elements, params int[] shape) where T : unmanaged =>
        Wrap(elements, ElementTypes.Of(typeof(T)), shape);

    /// <summary>Wraps an array of several dimensions without copying it.</summary>
    /// <exception cref="NotSupportedException">A tensor cannot hold <typeparamref name="T"/>.</exception>
    public static Tensor From<T>(T[,] elements) where T : unmanaged => WrapWhole(elements, typeof(T));

    /// <inheritdoc cref="From{T}(T[,])"/>
    public static Tensor From<T>(T[,,] elements) where T : unmanaged => WrapWhole(elements, typeof(T));

    /// <inheritdoc cref="From{T}(T[,])"/>
    public static Tensor From<T>(T[,,,] elements) where T : unmanaged => WrapWhole(elements, typeof(T));

    /// <summary>Wraps the bits of 16-bit floats, for which the framework may have no type.</summary>
    /// <param name="elements">The elements' bits, in row-major order.</param>
    /// <param name="elementType"><see cref="ElementType.Float16"/> or <see cref="ElementType.BFloat16"/>.</param>
    /// <param name="shape">The size of each dimension. Give none for a scalar.</param>
    /// <exception cref="ArgumentException">The type is neither, or the shape does not hold these elements.</exception>
    public static Tensor FromBits(ushort[] elements, ElementType elementType, params int[] shape) =>
        elementType is ElementType.Float16 or ElementType.BFloat16
            ? Wrap(elements, elementType, shape)
            : throw new ArgumentException($"Expected Float16 or BFloat16, not {elementType}.", nameof(elementType));

    /// <summary>Wraps the codes of an 8-bit float, or of a type of 4 or 2 bits.</summary>
    /// <param name="elements">One element in the low bits of each byte, in row-major order.</param>
    /// <param name="elementType">The narrow type, such as <see cref="ElementType.Int4"/>.</param>
    /// <param name="shape">The size of each dimension. Give none for a scalar.</param>
    /// <exception cref="ArgumentException">The type is another, or the shape does not hold these elements.</exception>
    public static Tensor FromCodes(byte[] elements, ElementType elementType, params int[] shape) =>
        elementType is >= ElementType.Float8E4M3FN and <= ElementType.Int2
            ? Wrap(elements, elementType, shape)
            : throw new ArgumentException($"Expected a narrow type, not {elementType}.", nameof(elementType));

    /// <summary>Reads a NumPy <c>.npy</c> file or an ONNX TensorProto <c>.pb</c> file.</summary>
    /// <exception cref="KilnException">The file cannot be read, or is not a tensor.</exception>
    public static unsafe Tensor Load(string path)
    {
        using var pins = new Pins();
        NativeString text = pins.PinText(path ?? throw new ArgumentNullException(nameof(path)));
        Interop.EnsureLoaded();
        Interop.Check(Interop.kiln_tensor_load(text.Data, text.Size, out TensorHandle handle));
        using (handle)
        {
            return CopyOf(handle);
        }
    }

    /// <summary>Writes a NumPy <c>.npy</c> file, whole or not at all.</summary>
    /// <exception cref="KilnException">The file cannot be written.</exception>
    public unsafe void Save(string path)
    {
        using var pins = new Pins();
        NativeString text = pins.PinText(path ?? throw new ArgumentNullException(nameof(path)));
        Interop.EnsureLoaded();
        Interop.Check(Interop.kiln_tensor_save(ToNative(pins), text.Data, text.Size));
    }

#if NET
    /// <summary>The elements of the array that this tensor wraps, without a copy.</summary>
    /// <exception cref="InvalidOperationException">
    /// The elements are not <typeparamref name="T"/>, or they are in Kiln's memory.
    /// </exception>
    public Span<T> AsSpan<T>() where T : unmanaged
    {
        RequireType(typeof(T));
        Array elements = _elements ?? throw new InvalidOperationException(
            $"The tensor {this} is in Kiln's memory, which a span cannot view. Use ToArray.");
        ref byte first = ref MemoryMarshal.GetArrayDataReference(elements);
        return MemoryMarshal.CreateSpan(ref Unsafe.As<byte, T>(ref first), Length);
    }
#endif

    /// <summary>A copy of the elements.</summary>
    /// <exception cref="InvalidOperationException">The elements are not <typeparamref name="T"/>.</exception>
    public unsafe T[] ToArray<T>() where T : unmanaged
    {
        RequireType(typeof(T));
        var copy = new T[Length];
        if (_elements is not Array elements)
        {
            return (T[])Read(copy);
        }

        using var pins = new Pins();
        Buffer.MemoryCopy(pins.Pin(elements), pins.Pin(copy), ByteSize, ByteSize);
        return copy;
    }

    /// <summary>Text such as <c>Float32[1, 3, 224, 224]</c>. <see cref="ToText"/> has the elements.</summary>
    public override string ToString() => $"{ElementType}{Format(Shape)}";

    internal static unsafe Tensor CopyOf(TensorHandle handle)
    {
        Interop.Check(Interop.kiln_tensor_get(handle, out NativeTensorView view));
        Tensor tensor = CopyOf(view);
        GC.KeepAlive(handle);
        return tensor;
    }

    internal static unsafe Tensor CopyOf(in NativeTensorView view)
    {
        int[] shape = new int[view.Rank];
        for (int axis = 0; axis < shape.Length; axis++)
        {
            shape[axis] = ToInt(view.Shape[axis]);
        }

        int length = ToInt((long)view.ByteSize / view.ElementType.Size());
        var tensor = new Tensor(Array.CreateInstance(view.ElementType.ClrType(), length), view.ElementType, shape);
        using var pins = new Pins();
        Buffer.MemoryCopy(view.Data, pins.Pin(tensor.Elements), tensor.ByteSize, (long)view.ByteSize);
        return tensor;
    }

    internal static int ToInt(long size) => size <= MaxLength
        ? (int)size
        : throw new KilnException(ErrorCode.Unsupported, $"A tensor of {size} elements does not fit in a .NET array.");

    internal unsafe NativeTensorView ToNative(Pins pins) => ToNative((long*)pins.Pin(NativeShape), pins.Pin(Elements));

    /// <summary>Takes the addresses at which the caller has pinned the shape and the elements.</summary>
    internal unsafe NativeTensorView ToNative(long* shape, void* elements) => new()
    {
        ElementType = ElementType,
        Rank = NativeShape.Length,
        Shape = shape,
        Data = elements,
        ByteSize = (nuint)ByteSize,
    };

    internal static Tensor Wrap(Array elements, ElementType elementType, int[] shape)
    {
        _ = elements ?? throw new ArgumentNullException(nameof(elements));
        shape = [.. shape ?? throw new ArgumentNullException(nameof(shape))];
        if (Array.Exists(shape, size => size < 0))
        {
            throw new ArgumentException($"The shape {Format(shape)} has a negative size.", nameof(shape));
        }

        // A double is exact over every array length, and does not wrap around beyond them.
        double length = shape.Aggregate(1.0, (product, size) => product * size);
        return length == elements.Length
            ? new Tensor(elements, elementType, shape)
            : throw new ArgumentException(
                $"The shape {Format(shape)} needs an array of length {length}, not {elements.Length}.", nameof(shape));
    }

    private static Tensor WrapWhole(Array elements, Type clr)
    {
        _ = elements ?? throw new ArgumentNullException(nameof(elements));
        return new(elements, ElementTypes.Of(clr), [.. Enumerable.Range(0, elements.Rank).Select(elements.GetLength)]);
    }

    private static string Format(IEnumerable<int> shape) => $"[{string.Join(", ", shape)}]";

    private void RequireType(Type clr)
    {
        if (!ElementType.IsReadableAs(clr))
        {
            throw new InvalidOperationException(
                $"The tensor holds {ElementType}. Read it as {ElementType.ClrType().Name}, not {clr.Name}.");
        }
    }
}
