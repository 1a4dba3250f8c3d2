using System.Globalization;
using Kiln.Native;

namespace Kiln;

/// <summary>One dimension of a model's input or output: a fixed size, or a dynamic one with a name.</summary>
public readonly record struct Dimension
{
    internal Dimension(long size, string name)
    {
        Size = size < 0 ? null : Tensor.ToInt(size);
        Name = size < 0 ? name : null;
    }

    /// <summary>The size, or null if it is dynamic.</summary>
    public int? Size { get; }

    /// <summary>A dynamic size's name or formula, such as <c>batch</c>, or null if the size is fixed.</summary>
    public string? Name { get; }

    /// <summary>Whether the size may differ from run to run.</summary>
    public bool IsDynamic => Size is null;

    /// <summary>A fixed size.</summary>
    /// <exception cref="ArgumentOutOfRangeException">It is negative.</exception>
    public static implicit operator Dimension(int size) => size >= 0
        ? new(size, "")
        : throw new ArgumentOutOfRangeException(nameof(size), "To make a size dynamic, give it a name.");

    /// <summary>A dynamic size.</summary>
    public static implicit operator Dimension(string name) => new(-1, name);

    /// <summary>The size or the name.</summary>
    public override string ToString() => Size?.ToString(CultureInfo.InvariantCulture) ?? Name ?? "";
}

/// <summary>Describes one input, output or weight of a model.</summary>
public sealed class TensorInfo
{
    internal unsafe TensorInfo(NativeTensorInfo info)
    {
        var shape = new Dimension[info.Rank];
        for (int axis = 0; axis < shape.Length; axis++)
        {
            shape[axis] = new Dimension(info.Shape[axis], info.DimensionNames[axis].ToString());
        }

        Name = info.Name.ToString();
        ElementType = info.ElementType;
        Shape = Array.AsReadOnly(shape);
    }

    internal delegate int Reader<in THandle>(THandle owner, int index, out NativeTensorInfo info);

    /// <summary>The name in the model.</summary>
    public string Name { get; }

    /// <summary>The type of the elements.</summary>
    public ElementType ElementType { get; }

    /// <summary>The dimensions, outermost first.</summary>
    public IReadOnlyList<Dimension> Shape { get; }

    /// <summary>Text such as <c>image: Float32[batch, 3, 224, 224]</c>.</summary>
    public override string ToString() => $"{Name}: {ElementType}[{string.Join(", ", Shape)}]";

    internal static IReadOnlyList<TensorInfo> ReadAll<THandle>(THandle owner, int count, Reader<THandle> read)
    {
        var infos = new TensorInfo[count];
        for (int i = 0; i < count; i++)
        {
            Interop.Check(read(owner, i, out NativeTensorInfo info));
            infos[i] = new TensorInfo(info);
        }

        return Array.AsReadOnly(infos);
    }
}
