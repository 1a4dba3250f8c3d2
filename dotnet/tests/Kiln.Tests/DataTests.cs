using Kiln.Training;
using static Kiln.Tests.Trainables;

namespace Kiln.Tests;

internal static class DataTests
{
    public static void TheOrderFollowsFromTheSeedAndTheEpoch()
    {
        TensorDataset dataset;
        using (new TensorScope())
        {
            dataset = new(Tensor.Arange(0, 10), Tensor.Arange(0, 20).Reshape(10, 2));
        }

        var loader = new DataLoader(dataset, 4);
        double[] Order(int epoch, int first = 0) => [.. loader.Epoch(epoch, first).SelectMany(b => b[0].Doubles())];
        double[] plain = Tensor.Arange(0, 10).Doubles();
        Assert.Sequence(plain, Order(3));

        loader.Shuffle = true;
        double[] shuffled = Order(3);
        Assert.Sequence(plain, shuffled.Order());
        Assert.Sequence(shuffled[4..], Order(3, first: 1));
        Assert.Sequence([], Order(3, first: 3));
        Assert.True(!shuffled.SequenceEqual(Order(4)));
        loader.DropLast = true;
        Assert.Sequence(shuffled[..8], Order(3));
        loader.Seed = 1;
        Assert.True(!shuffled[..8].SequenceEqual(Order(3)));

        Batch[] batches;
        using (new TensorScope())
        {
            batches = [.. new DataLoader(dataset.Subset([7, 2, 5]), 2) { Device = Device.Cpu }.Epoch(0)];
        }

        Assert.Near([14, 15, 4, 5], batches[0][1]);
        Assert.Near([5], batches[1][0]);
        Assert.Near([6, 7], dataset.GetSample(3, new Random(0))[1]);
    }

    public static void BatchesGoToAGpu()
    {
        var onGpu = new TensorDataset(Vector(1, 2, 3).To(Gpu), Vector(4, 5, 6));
        (Tensor x, Tensor y) = new DataLoader(onGpu, 2) { Device = Gpu }.Epoch(0).Last();
        Assert.Near([9], x + y);
        Assert.Equal(Gpu, y.Device);
    }

    public static void TheNextBatchLoadsInTheBackground()
    {
        using var secondWasRead = new ManualResetEventSlim();
        var dataset = new Made(3, (index, _) =>
        {
            if (index == 1)
            {
                secondWasRead.Set();
            }

            return index < 2 ? Vector(index) : throw new TimeoutException("mine");
        });
        using IEnumerator<Batch> batches = new DataLoader(dataset, 1).Epoch(0).GetEnumerator();
        Assert.True(batches.MoveNext() && secondWasRead.Wait(TimeSpan.FromMinutes(1)) && batches.MoveNext());
        Assert.Throws<TimeoutException>(() => batches.MoveNext(), "mine");
        Assert.Equal(2, new DataLoader(dataset, 1).Epoch(0).Take(2).Count());
    }

    public static void AugmentationIsTheSameForAnyWorkers()
    {
        var dataset = new Made(9, (_, random) => Vector(random.NextSingle()));
        double[] Draws(int epoch, int workers) =>
            new DataLoader(dataset, 9) { Workers = workers }.Epoch(epoch).Single()[0].Doubles();
        Assert.Sequence(Draws(0, 1), Draws(0, 4));
        Assert.Equal(18, Draws(0, 1).Union(Draws(1, 1)).Count());
    }

    public static void ADatasetMayKeepItsSamples()
    {
        var kept = new Tensor?[2];
        var loader = new DataLoader(new Made(2, (index, _) => kept[index] ??= Vector(index) + 1), 2);
        for (int epoch = 0; epoch < 3; epoch++)
        {
            using var scope = new TensorScope();
            Assert.Near([1, 2], loader.Epoch(epoch).Single()[0]);
            loader.Device = Device.Cpu;
        }
    }

    public static void MistakesAreNamed()
    {
        Assert.Throws<ArgumentException>(() => _ = new TensorDataset(Vector(1), Vector(1, 2)), "Float32[2]");
        var ragged = new Made(2, (index, _) => Tensor.Zeros(index + 1));
        Assert.Throws<InvalidOperationException>(
            () => _ = new DataLoader(ragged, 2).Epoch(0).First(), "1 is Float32[2]");
        Assert.Throws<InvalidOperationException>(
            () => new DataLoader(ragged, 3) { DropLast = true }.Epoch(0), "no batch");
        Assert.Throws<ArgumentOutOfRangeException>(() => new DataLoader(ragged, 1).Epoch(0, 3));
        Assert.Throws<ArgumentOutOfRangeException>(() => ragged.Subset([2]), "2 samples");
    }

    public static void AnImageFolderResizesNormalisesAndNamesBadFiles()
    {
        using var folder = new TempFolder();
        Assert.Fails(ErrorCode.File, () => _ = new ImageFolder(folder["absent"]), "absent");
        Assert.Fails(ErrorCode.File, () => _ = new ImageFolder(folder.Root), "a subfolder");
        Array.ForEach(["red/more", "blue", ".cache"], name => Directory.CreateDirectory(folder[name]));
        new Canvas(8, 4).Fill(0, 0, 4, 4, 0xFF0000).Image.Save(folder["red/more/a.png"]);
        File.WriteAllText(folder["blue/notes.txt"], "");
        Assert.Fails(ErrorCode.File, () => _ = new ImageFolder(folder.Root), "blue");
        File.WriteAllText(folder["blue/broken.JPG"], "This is not a picture.");

        var dataset = new ImageFolder(folder.Root, new() { InputSize = new(2, 1), Mean = [0.5f], Std = [0.25f] });
        Assert.Sequence(["blue", "red"], dataset.Classes);
        Assert.Throws<KilnException>(
            () => _ = new DataLoader(dataset, 2) { Workers = 2 }.Epoch(0).First(), "broken.JPG");
        (Tensor x, Tensor y) = new DataLoader(dataset.Subset([1]), 1).Epoch(0).Single();
        Assert.Equal("Float32[1, 3, 1, 2] Int64[1] 1", $"{x} {y} {y.Item()}");
        Assert.Near([2, -2, -2, -2, -2, -2], x);

        var random = new Random(1);
        double[] Lefts() => [.. Enumerable.Range(0, 30).Select(_ => dataset.GetSample(1, random)[0][0, 0, 0].Item())];
        dataset.RandomFlip = true;
        Assert.Sequence([-2.0, 2.0], Lefts().Distinct().Order());
        (dataset.RandomFlip, dataset.MinCropArea) = (false, 0.01);
        Assert.True(Lefts().Min() < 2);
        var gray = new ImageFolder(folder.Root, new() { Color = ColorOrder.Gray });
        Assert.Equal("Float32[1, 224, 224]", gray.GetSample(1, random)[0].ToString());
    }

    private sealed class Made(int count, Func<int, Random, Tensor> make) : Dataset
    {
        public override int Count => count;

        public override IReadOnlyList<Tensor> GetSample(int index, Random random) => [make(index, random)];
    }
}
