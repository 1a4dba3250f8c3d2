using Kiln.Native;

namespace Kiln.Training;

/// <summary>
/// A size, stride or padding for each spatial axis: one integer for all, or a tuple such as <c>(height, width)</c>.
/// The default value stands for the parameter's default.
/// </summary>
public readonly struct Extents
{
    private readonly long[]? _values;

    private Extents(params long[] values) => _values = values;

    /// <summary>The same for every axis.</summary>
    public static implicit operator Extents(int all) => new(all);

    /// <summary>For two axes.</summary>
    public static implicit operator Extents((int Height, int Width) pair) => new(pair.Height, pair.Width);

    /// <summary>For three axes.</summary>
    public static implicit operator Extents((int Depth, int Height, int Width) triple) =>
        new(triple.Depth, triple.Height, triple.Width);

    internal Extents Or(Extents fallback) => _values is null ? fallback : this;

    internal long[] For(int axes) => _values switch
    {
        null => throw new ArgumentException("A size is missing."),
        { Length: 1 } => [.. Enumerable.Repeat(_values[0], axes)],
        _ when _values.Length == axes => _values,
        _ => throw new ArgumentException($"({string.Join(", ", _values)}) does not suit {axes} spatial axes."),
    };

    internal NativePair ToPair() => new() { Height = For(2)[0], Width = For(2)[1] };
}
