using System.Runtime.ExceptionServices;

namespace Kiln.Training;

/// <summary>
/// Makes batches, and loads each in the background while the one before is used. Their order and augmentation follow
/// from the seed and the epoch alone, so a run can resume at any batch.
/// </summary>
public sealed class DataLoader
{
    private readonly Dataset _dataset;

    /// <summary>Reads nothing yet.</summary>
    /// <exception cref="ArgumentOutOfRangeException">The batch size is below 1.</exception>
    public DataLoader(Dataset dataset, int batchSize)
    {
        _dataset = dataset ?? throw new ArgumentNullException(nameof(dataset));
        BatchSize = batchSize > 0
            ? batchSize
            : throw new ArgumentOutOfRangeException(nameof(batchSize), batchSize, "A batch needs a sample.");
    }

    /// <summary>The number of samples in a batch. An epoch's last may have fewer.</summary>
    public int BatchSize { get; }

    /// <summary>Gives each epoch a random order of its own.</summary>
    public bool Shuffle { get; set; }

    /// <summary>Decides the order and the augmentation.</summary>
    public long Seed { get; set; }

    /// <summary>Leaves out a last batch that is short, for which a step would be compiled again.</summary>
    public bool DropLast { get; set; }

    /// <summary>Where to put the batches. By default they stay where the dataset has them.</summary>
    public Device? Device { get; set; }

    /// <summary>How many samples are read at once. Above 1, the default, the dataset must be thread-safe.</summary>
    public int Workers { get; set; } = 1;

    /// <summary>The number of batches in an epoch.</summary>
    public int BatchCount => (int)((_dataset.Count + (DropLast ? 0L : BatchSize - 1)) / BatchSize);

    /// <summary>One epoch's batches, which no scope frees. An exception is thrown at the batch that had it.</summary>
    /// <param name="epoch">Its number.</param>
    /// <param name="firstBatch">The batches before this are not read.</param>
    /// <exception cref="ArgumentOutOfRangeException">The first batch is outside the epoch.</exception>
    /// <exception cref="InvalidOperationException">There would be no batch, or there is no worker.</exception>
    public IEnumerable<Batch> Epoch(int epoch, int firstBatch = 0)
    {
        if (BatchCount == 0 || Workers < 1)
        {
            throw new InvalidOperationException(Workers < 1
                ? $"Workers must be at least 1, not {Workers}."
                : $"The dataset's {_dataset.Count} samples make no batch of {BatchSize}.");
        }

        return firstBatch >= 0 && firstBatch <= BatchCount
            ? ((DataLoader)MemberwiseClone()).Prefetch(Mix(Mix((ulong)Seed) + (ulong)epoch), firstBatch)
            : throw new ArgumentOutOfRangeException(nameof(firstBatch), firstBatch, $"An epoch has {BatchCount}.");
    }

    // SplitMix64, so that near seeds give unrelated numbers, and the same in every version of .NET.
    private static ulong Mix(ulong x)
    {
        x += 0x9E3779B97F4A7C15;
        x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9;
        x = (x ^ (x >> 27)) * 0x94D049BB133111EB;
        return x ^ (x >> 31);
    }

    private static Tensor[] Stack(IReadOnlyList<Tensor>[] samples, int[] indices)
    {
        static string Describe(IReadOnlyList<Tensor> sample) => string.Join(", ", sample);

        string first = Describe(samples[0]);
        if (Array.FindIndex(samples, sample => Describe(sample) != first) is >= 0 and int odd)
        {
            throw new InvalidOperationException(
                $"A batch's samples differ: {indices[0]} is {first}, and {indices[odd]} is {Describe(samples[odd])}.");
        }

        return [.. samples[0].Select((_, part) => Tensor.Stack(samples.Select(sample => sample[part])))];
    }

    private static Tensor Moved(Tensor stacked, Device device)
    {
        Tensor moved = stacked.To(device);
        stacked.Free();
        return moved;
    }

    private IEnumerable<Batch> Prefetch(ulong key, int firstBatch)
    {
        int[] order = [.. Enumerable.Range(0, _dataset.Count)];
        for (int i = Shuffle ? order.Length - 1 : 0; i > 0; i--)
        {
            int other = (int)(Mix(key + (ulong)i) % (ulong)(i + 1));
            (order[i], order[other]) = (order[other], order[i]);
        }

        Task<Batch>? Start(int batch) => batch < BatchCount ? Task.Run(() => Load(order, batch, key)) : null;

        Task<Batch>? next = Start(firstBatch);
        try
        {
            for (int batch = firstBatch; next is not null; batch++)
            {
                Batch loaded = next.GetAwaiter().GetResult();
                next = Start(batch + 1);
                yield return loaded;
            }
        }
        finally
        {
            // The dataset is not used once the loop has ended. A failure in a batch that nobody wants is dropped.
            next?.ContinueWith(task => task.Exception, TaskScheduler.Default).Wait();
        }
    }

    private Batch Load(int[] order, int batch, ulong key)
    {
        int[] indices = new int[Math.Min(BatchSize, order.Length - (batch * BatchSize))];
        Array.Copy(order, batch * BatchSize, indices, 0, indices.Length);

        // In no scope, since a dataset may keep its samples.
        TensorScope.LeaveAll();
        Tensor[] tensors = _dataset.GetBatch(indices) ?? Stack(Read(indices, key), indices);
        return new(Device is { } device ? Array.ConvertAll(tensors, tensor => Moved(tensor, device)) : tensors);
    }

    private IReadOnlyList<Tensor>[] Read(int[] indices, ulong key)
    {
        var samples = new IReadOnlyList<Tensor>[indices.Length];
        try
        {
            Parallel.For(0, indices.Length, new() { MaxDegreeOfParallelism = Workers }, i =>
            {
                var random = new Random((int)(Mix(~key + (ulong)indices[i]) >> 33));
                samples[i] = _dataset.GetSample(indices[i], random)
                    ?? throw new InvalidOperationException($"Sample {indices[i]} is null.");
            });
        }
        catch (AggregateException e)
        {
            ExceptionDispatchInfo.Capture(e.InnerExceptions[0]).Throw();
        }

        return samples;
    }
}
