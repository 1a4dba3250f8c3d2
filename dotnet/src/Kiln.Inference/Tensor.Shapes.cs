using System.Runtime.CompilerServices;

namespace Kiln;

// What rearranges or picks elements. A negative axis or index counts from the last.
public sealed partial class Tensor
{
    /// <summary>
    /// Picks along the first axes: an index drops its axis, and on .NET 8 a range keeps a part of it, as in
    /// <c>x[.., ^1, 2..5]</c>.
    /// </summary>
    /// <exception cref="ArgumentException">There are more indices than axes.</exception>
    [IndexerName("Part")]
    public Tensor this[params TensorIndex[] indices]
    {
        get
        {
            if ((indices ?? throw new ArgumentNullException(nameof(indices))).Length > Shape.Count)
            {
                throw new ArgumentException($"{indices.Length} indices are too many for {this}.", nameof(indices));
            }

            // From the last, so that a dropped axis renumbers none that is still to come.
            Tensor part = this;
            for (int axis = indices.Length - 1; axis >= 0; axis--)
            {
                part = indices[axis].Apply(part, axis);
            }

            return part;
        }
    }

    /// <summary>Joins tensors along an axis that they have.</summary>
    public static Tensor Concat(IEnumerable<Tensor> parts, int axis = 0) =>
        Call("concat", [.. parts ?? throw new ArgumentNullException(nameof(parts))], [axis]);

    /// <summary>Joins tensors of one shape along a new axis.</summary>
    public static Tensor Stack(IEnumerable<Tensor> parts, int axis = 0) =>
        Call("stack", [.. parts ?? throw new ArgumentNullException(nameof(parts))], [axis]);

    /// <summary>The same elements in another shape. One size may be -1, for whatever is left.</summary>
    public Tensor Reshape(params int[] shape) => Call("reshape", [this], Widen(shape, nameof(shape)));

    /// <summary>The same as <see cref="Reshape"/>. Nothing changes in place, so a view is as good as a copy.</summary>
    public Tensor View(params int[] shape) => Reshape(shape);

    /// <summary>Broadcasts to a shape, in which -1 keeps a size.</summary>
    public Tensor Expand(params int[] shape) => Call("expand", [this], Widen(shape, nameof(shape)));

    /// <summary>Puts the axes in this order.</summary>
    public Tensor Permute(params int[] axes) => Call("permute", [this], Widen(axes, nameof(axes)));

    /// <summary>Swaps two axes, by default the last two.</summary>
    public Tensor Transpose(int axis = -2, int otherAxis = -1) => Call("transpose", [this], [axis, otherAxis]);

    /// <summary>Joins a run of axes into one, by default all.</summary>
    public Tensor Flatten(int firstAxis = 0, int lastAxis = -1) => Call("flatten", [this], [firstAxis, lastAxis]);

    /// <summary>Drops an axis of size 1.</summary>
    public Tensor Squeeze(int axis) => Call("squeeze", [this], [axis]);

    /// <summary>Inserts an axis of size 1.</summary>
    public Tensor Unsqueeze(int axis) => Call("unsqueeze", [this], [axis]);

    /// <summary>Reverses an axis.</summary>
    public Tensor Flip(int axis) => Call("flip", [this], [axis]);

    /// <summary>A part of an axis, from <paramref name="start"/> to before <paramref name="stop"/>.</summary>
    public Tensor Slice(int axis, long start, long stop = long.MaxValue, int step = 1) =>
        Call("slice", [this], [axis, start, stop, step]);

    /// <summary>One index of an axis, which is dropped.</summary>
    public Tensor Select(int axis, int index) => Call("select", [this], [axis, index]);

    /// <summary>Replaces an axis by those of <paramref name="indices"/>, which pick along it. A negative one counts from the end.</summary>
    public Tensor Take(Tensor indices, int axis = 0) => Call("take", [this, indices], [axis]);

    /// <summary>Picks one element along an axis for each of <paramref name="indices"/>, which has this rank. None may be negative.</summary>
    public Tensor Gather(Tensor indices, int axis) => Call("gather", [this, indices], [axis]);

    /// <summary>Adds a border.</summary>
    /// <param name="widths">The width before and after each axis, from the last axis back.</param>
    /// <param name="value">What fills it.</param>
    public Tensor Pad(int[] widths, double value = 0) => Call("pad", [this], Widen(widths, nameof(widths)), [value]);

    /// <summary>Turns each class into a row of <paramref name="count"/> elements, with a 1 at that class.</summary>
    public Tensor OneHot(int count) => Call("one_hot", [this], [count]);
}
