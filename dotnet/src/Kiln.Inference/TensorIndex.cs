namespace Kiln;

/// <summary>What a tensor's indexer takes for one axis: an integer, or on .NET 8 an index or a range.</summary>
public readonly record struct TensorIndex
{
    private readonly long _start;
    private readonly long? _stop;

    private TensorIndex(long start, long? stop)
    {
        _start = start;
        _stop = stop;
    }

    /// <summary>One index. A negative one counts from the end.</summary>
    public static implicit operator TensorIndex(int index) => new(index, null);

#if NET
    /// <summary>One index.</summary>
    public static implicit operator TensorIndex(Index index) => new(Position(index), null);

    /// <summary>A part of the axis. As in Python, it stops at the axis's ends.</summary>
    public static implicit operator TensorIndex(Range range) => new(Position(range.Start), Position(range.End));

    // The axis's size plays no part, since an export may make it dynamic.
    private static long Position(Index index) =>
        !index.IsFromEnd ? index.Value : index.Value == 0 ? long.MaxValue : -index.Value;
#endif

    internal Tensor Apply(Tensor tensor, int axis) => _stop switch
    {
        null => Tensor.Call("select", [tensor], [axis, _start]),
        long stop => tensor.Slice(axis, _start, stop),
    };
}
