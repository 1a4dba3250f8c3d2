// The C# side of bench/training.py. It times compiled steps on one batch, and prints JSON.
using System.Diagnostics;
using System.Globalization;
using System.Text.Json;
using System.Text.Json.Serialization;
using Kiln;
using Kiln.Samples;
using Kiln.Training;

try
{
    if (args is not [("mlp" or "resnet18") and var name, var place, var count, .. var rest] || rest.Length > 2
        || Number(count) < 1)
    {
        Console.Error.WriteLine("""
            Usage: TrainBench mlp|resnet18 DEVICE STEPS [OPTIMIZATION_LEVEL [FOLDER]]

            FOLDER has the first weights and the batch: weights.safetensors, x.npy and y.npy.
            Without it they are random.
            """);
        return 2;
    }

    var device = Device.Parse(place);
    int steps = Number(count);
    bool isMlp = name == "mlp";
    Module model = isMlp ? new Sequential(new Linear(784, 128), new Relu(), new Linear(128, 10)) : new ResNet18(1000);
    Tensor x = isMlp ? Tensor.Randn(32, 784) : Tensor.Randn(32, 3, 224, 224), y = Tensor.RandInt([32], 0, 10);
    if (rest is [_, var folder])
    {
        model.Load(Path.Combine(folder, "weights.safetensors"));
        (x, y) = (Tensor.Load(Path.Combine(folder, "x.npy")), Tensor.Load(Path.Combine(folder, "y.npy")));
    }

    (model, x, y) = (model.To(device), x.To(device), y.To(device));
    Optimizer optimizer = isMlp ? new Adam(model.Parameters()) : new Sgd(model.Parameters(), 0.01, momentum: 0.9);
    Tensor Forward(Tensor input, Tensor classes) => Loss.CrossEntropy(model.Forward(input), classes);
    using var step = new CompiledStep(optimizer, Forward, new()
    {
        Precision = isMlp ? Precision.Fp32 : Precision.Fp16,
        OptimizationLevel = Number(rest.FirstOrDefault("0")),
    });

    (double Milliseconds, double Loss) Step()
    {
        long start = Stopwatch.GetTimestamp();
        double loss;
        using (new TensorScope())
        {
            loss = step.Run(x, y).Item();
        }

        return (Stopwatch.GetElapsedTime(start).TotalMilliseconds, loss);
    }

    (double Milliseconds, double Loss) first = Step(), last = first;
    for (int i = 0; i < steps / 10; i++)
    {
        Step();
    }

    TensorMemory.Trim();
    double[] times = new double[steps];
    var inUse = new List<long>();
    var resident = new List<long>();
    for (int i = 0; i < steps; i++)
    {
        last = Step();
        times[i] = last.Milliseconds;
        if (10L * (i + 1) / steps != 10L * i / steps)
        {
            GC.WaitForPendingFinalizers();
            inUse.Add(TensorMemory.Of(device).InUse);
            GC.Collect(GC.MaxGeneration, GCCollectionMode.Aggressive, blocking: true, compacting: true);
            resident.Add(Environment.WorkingSet);
        }
    }

    Array.Sort(times);
    var report = new
    {
        device = x.Device.ToString(),
        ms = times[steps / 2],
        first_ms = first.Milliseconds,
        first_loss = first.Loss,
        last_loss = last.Loss,
        skipped_steps = 1 + (steps / 10) + steps - optimizer.Steps,
        in_use = inUse,
        resident,
        peak = TensorMemory.Of(device).Peak,
    };
    var json = new JsonSerializerOptions(JsonSerializerOptions.Default)
    {
        NumberHandling = JsonNumberHandling.AllowNamedFloatingPointLiterals,
    };
    Console.WriteLine(JsonSerializer.Serialize(report, json));
    return 0;
}
catch (Exception e) when (e is KilnException or FormatException or OverflowException)
{
    Console.Error.WriteLine($"error: {e.Message}");
    return 1;
}

static int Number(string text) => int.Parse(text, CultureInfo.InvariantCulture);
