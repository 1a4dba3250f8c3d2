using System.Collections;

namespace Kiln.Training;

/// <summary>Numbered samples, each of which is a few tensors, such as a picture and its class.</summary>
public abstract class Dataset
{
    /// <summary>The number of samples.</summary>
    public abstract int Count { get; }

    /// <summary>
    /// Gives one sample. A <see cref="DataLoader"/> calls it on a background thread and in no scope, so it may keep
    /// the tensors for the next epoch.
    /// </summary>
    /// <param name="index">From 0 to below <see cref="Count"/>.</param>
    /// <param name="random">
    /// For augmentation. It follows from the loader's seed, the epoch and the index. <c>Tensor.Rand</c> would race with
    /// the training thread, so that runs would differ.
    /// </param>
    public abstract IReadOnlyList<Tensor> GetSample(int index, Random random);

    /// <summary>Some of the samples, in this order.</summary>
    /// <exception cref="ArgumentOutOfRangeException">An index is not this dataset's.</exception>
    public Dataset Subset(IEnumerable<int> indices) =>
        new Part(this, [.. (indices ?? throw new ArgumentNullException(nameof(indices))).Select(Checked)]);

    /// <summary>The samples as a batch, where that is faster than stacking them, or else null.</summary>
    internal virtual Tensor[]? GetBatch(int[] indices) => null;

    private protected int Checked(int index) => index >= 0 && index < Count
        ? index
        : throw new ArgumentOutOfRangeException(nameof(index), index, $"The dataset has {Count} samples.");

    private sealed class Part(Dataset whole, int[] picks) : Dataset
    {
        public override int Count => picks.Length;

        public override IReadOnlyList<Tensor> GetSample(int index, Random random) =>
            whole.GetSample(picks[Checked(index)], random);

        internal override Tensor[]? GetBatch(int[] indices) => whole.GetBatch(Array.ConvertAll(indices, i => picks[i]));
    }
}

/// <summary>Tensors whose first axis numbers the samples. Its batches are on their devices.</summary>
public sealed class TensorDataset : Dataset
{
    private readonly Tensor[] _tensors;

    /// <summary>Takes the tensors' values as they are now. No scope frees them.</summary>
    /// <exception cref="ArgumentException">There are none, or their first sizes differ.</exception>
    public TensorDataset(params Tensor[] tensors)
    {
        _ = tensors ?? throw new ArgumentNullException(nameof(tensors));
        if (tensors.Length == 0
            || !tensors.All(tensor => tensor?.Shape.Count > 0 && tensor.Shape[0] == tensors[0].Shape[0]))
        {
            throw new ArgumentException(
                $"Expected tensors with the same first size, not: {string.Join<Tensor>(", ", tensors)}.",
                nameof(tensors));
        }

        _tensors = Array.ConvertAll(tensors, tensor => tensor.Detach().Become(TensorRole.None));
    }

    /// <inheritdoc/>
    public override int Count => _tensors[0].Shape[0];

    /// <inheritdoc/>
    public override IReadOnlyList<Tensor> GetSample(int index, Random random) =>
        Array.ConvertAll(_tensors, tensor => tensor[Checked(index)]);

    internal override Tensor[] GetBatch(int[] indices)
    {
        var picks = Tensor.From(Tensor.Widen(indices, nameof(indices)), indices.Length);
        return Array.ConvertAll(_tensors, tensor => tensor.Take(picks.To(tensor.Device)));
    }
}

/// <summary>Samples stacked along a new first axis: one tensor for each of a sample's.</summary>
public sealed class Batch : IReadOnlyList<Tensor>
{
    private readonly Tensor[] _tensors;

    internal Batch(Tensor[] tensors) => _tensors = tensors;

    /// <summary>The number of tensors.</summary>
    public int Count => _tensors.Length;

    /// <summary>One of the tensors.</summary>
    public Tensor this[int index] => _tensors[index];

    /// <summary>Splits a batch of two tensors, as in <c>foreach (var (x, y) in loader.Epoch(0))</c>.</summary>
    /// <exception cref="InvalidOperationException">It has another number.</exception>
    public void Deconstruct(out Tensor inputs, out Tensor targets) => (inputs, targets) = Count == 2
        ? (_tensors[0], _tensors[1])
        : throw new InvalidOperationException($"The batch has {Count} tensors, not 2. Use its indexer.");

    /// <inheritdoc/>
    public IEnumerator<Tensor> GetEnumerator() => _tensors.AsEnumerable().GetEnumerator();

    IEnumerator IEnumerable.GetEnumerator() => GetEnumerator();
}
