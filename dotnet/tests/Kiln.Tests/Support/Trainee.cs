using Kiln.Training;

namespace Kiln.Tests;

/// <summary>A training program with dropout, a schedule and augmentation, which resumes if it can.</summary>
internal static class Trainee
{
    public const string Command = "--train";

    /// <summary>With <c>stall</c>, it never finishes by itself.</summary>
    public static int Run(string[] args)
    {
        (string checkpoint, Device device) = (args[0], Device.Parse(args[1]));
        var loader = new DataLoader(new Noisy(), 4) { Shuffle = true, Seed = 5, Device = device };
        Sequential model = Trainables.Cnn().To(device);
        var optimizer = new AdamW(model.Parameters(), 0.01, schedule: Schedule.Cosine(48, warmupSteps: 4));
        if (File.Exists(checkpoint))
        {
            Checkpoint.Load(checkpoint, model, optimizer);
        }

        using CompiledStep step = Trainables.Compile(model, optimizer);
        for (int epoch = (int)optimizer.Steps / loader.BatchCount; epoch < 8; epoch++)
        {
            foreach ((Tensor x, Tensor y) in loader.Epoch(epoch, (int)optimizer.Steps % loader.BatchCount))
            {
                step.Run(x, y);
                if (optimizer.Steps % 7 == 0)
                {
                    Checkpoint.Save(checkpoint, model, optimizer);
                }

                Console.WriteLine(optimizer.Steps);
                if (optimizer.Steps == 40 && args is [.., "stall"])
                {
                    Console.ReadLine();
                    return 1;
                }
            }
        }

        Checkpoint.Save(checkpoint, model, optimizer);
        return 0;
    }

    // Six batches, of which the last is short.
    private sealed class Noisy : Dataset
    {
        public override int Count => 23;

        public override IReadOnlyList<Tensor> GetSample(int index, Random random) =>
        [
            Tensor.From([.. Enumerable.Range(0, 32).Select(_ => (index % 3) + random.NextSingle())], 2, 4, 4),
            Tensor.From([index % 3L]),
        ];
    }
}
