using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using Kiln.Cuda;
using Kiln.Tests;

namespace Kiln.Bench;

/// <summary>
/// Sixteen threads call a small model in every way, while the garbage collector is forced to move their arrays, and
/// engines, batchers, contexts and outputs are disposed in any order or left to the finalizers.
/// </summary>
internal sealed class Stress(Device device)
{
    private const int Threads = 16, Width = 16, MostRows = 3;

    // The allocators' own slack, over the second half. A leak of 85 bytes a call passes the first in 200,000 calls.
    private const long HostSlack = 8 << 20, GpuSlack = 4 << 20;

    // Bytes in use do not count fragmentation, so a leak of 11 bytes a call passes this.
    private const long AllocatedSlack = 1 << 20;

    private readonly byte[][] _plans = [PlanOf(0, device), PlanOf(1, device)];
    private Generation? _current;
    private long _right, _wrong, _cancelled, _engines;

    public bool Run(int calls, int rounds)
    {
        rounds = Math.Max(rounds, 6);
        var samples = new List<Usage>();
        for (int round = 0; round < rounds; round++)
        {
            RunRound(round, (calls + (rounds * Threads) - 1) / (rounds * Threads));
            samples.Add(Sample());
        }

        Console.WriteLine($"host MB after each round: {string.Join(' ', samples.Select(s => Megabytes(s.Host)))}");
        Console.WriteLine($"of which allocated: {string.Join(' ', samples.Select(s => Megabytes(s.Allocated)))}");
        Console.WriteLine($"GPU MB after each round: {string.Join(' ', samples.Select(s => Megabytes(s.Gpu)))}");
        long Growth(Func<Usage, long> part) => samples.Max(part) - samples[..(rounds / 2)].Max(part);
        (long host, long allocated, long gpu) = (Growth(s => s.Host), Growth(s => s.Allocated), Growth(s => s.Gpu));
        Console.WriteLine(
            $"{_right} right, {_wrong} wrong and {_cancelled} more cancelled, with {_engines} engines and " +
            $"{GC.CollectionCount(2)} full collections; in the second half of the rounds, " +
            $"allocations grew {Megabytes(allocated)} MB, the host grew {Megabytes(host)} MB and the GPU {Megabytes(gpu)} MB");
        return _wrong == 0 && _right >= calls && allocated <= AllocatedSlack && host <= HostSlack && gpu <= GpuSlack;
    }

    [DllImport("libc", EntryPoint = "malloc_trim")]
    [DefaultDllImportSearchPaths(DllImportSearchPath.SafeDirectories)]
    private static extern int TrimHeap(nuint keptBytes);

    [DllImport("libc", EntryPoint = "mallinfo2")]
    [DefaultDllImportSearchPaths(DllImportSearchPath.SafeDirectories)]
    private static extern HeapCounts CountHeap();

    private static string Megabytes(long bytes) => $"{bytes / 1048576.0:F1}";

    // Small whole numbers, so that every precision is exact.
    private static float Weight(int variant, int row, int column) => (((row * 7) + (column * 3) + variant) % 5) - 2;

    private static byte[] PlanOf(int variant, Device device)
    {
        byte[] model = Onnx.Model(
            [],
            Onnx.Floats("w", [Width, Width], (row, column) => Weight(variant, row, column)),
            Onnx.Node("MatMul", "product", "x", "w"),
            Onnx.Node("Abs", "size", "product"),
            Onnx.Node("Add", "y", "size", "x"),
            Onnx.Input("x", ElementType.Float32, "batch", Width),
            Onnx.Output("y", ElementType.Float32, "batch", Width));
        using Engine engine = Engine.Load(model, new() { Device = device, OptimizationLevel = 0 });
        return engine.SaveToArray();
    }

    private static void DisposeSome(Random random, params IDisposable?[] objects)
    {
        random.Shuffle(objects);
        foreach (IDisposable? each in objects.Where(_ => random.Next(4) > 0))
        {
            each?.Dispose();
        }
    }

    /// <summary>Nothing of Kiln's is reachable between rounds.</summary>
    private Usage Sample()
    {
        for (int i = 0; i < 3; i++)
        {
            GC.Collect(2, GCCollectionMode.Aggressive, blocking: true, compacting: true);
            GC.WaitForPendingFinalizers();
        }

        long allocated = GC.GetTotalMemory(forceFullCollection: false);
        if (OperatingSystem.IsLinux())
        {
            // The C library keeps freed pages in an arena for each thread.
            _ = TrimHeap(0);
            HeapCounts heap = CountHeap();
            allocated += heap.Used + heap.Mapped;
        }

        CudaDevice? gpu = device.Kind == DeviceKind.Cuda ? CudaDevice.At(device.Index) : null;
        return new(Environment.WorkingSet, allocated, gpu is null ? 0 : gpu.TotalMemory - gpu.GetFreeMemory());
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private void RunRound(int round, int callsEach)
    {
        Replace(new Random(round));
        Task all = Task.WhenAll(Enumerable.Range(0, Threads).Select(thread => Task.Factory.StartNew(
            () => Call(new Random((round * Threads) + thread), callsEach), TaskCreationOptions.LongRunning)));
        while (!all.Wait(millisecondsTimeout: 10))
        {
            GC.Collect(2, GCCollectionMode.Forced, blocking: true, compacting: true);
        }

        _current = null;
    }

    /// <summary>Other threads are still using the generation that this disposes.</summary>
    private void Replace(Random random)
    {
        int variant = random.Next(_plans.Length);
        Engine engine = Engine.Load(_plans[variant], new() { Device = device });
        var batcher = new Batcher(engine, new() { MaxDelay = TimeSpan.FromMicroseconds(100), Capacity = 4 });
        Generation? old = Interlocked.Exchange(ref _current, new(engine, batcher, variant));
        Interlocked.Increment(ref _engines);
        DisposeSome(random, old?.Engine, old?.Batcher);
    }

    private void Call(Random random, int calls)
    {
        (EngineContext Context, int Variant)? own = null;
        for (int done = 0; done < calls;)
        {
            if (random.Next(Math.Clamp(calls * 2, 100, 2000)) == 0)
            {
                Replace(random);
            }

            if (random.Next(400) == 0)
            {
                DisposeSome(random, own?.Context);
                own = null;
            }

            Generation now = Volatile.Read(ref _current)!;
            int rows = random.Next(1, MostRows + 1), variant = now.Variant;
            float[] x = [.. Enumerable.Range(0, rows * Width).Select(_ => (float)random.Next(-20, 21))];
            Tensor input = Tensor.From(x, rows, Width);
            float[] y = new float[x.Length];
            using var cancellation = new CancellationTokenSource();
            try
            {
                switch (random.Next(5))
                {
                    case 0:
                        if (random.Next(20) == 0)
                        {
                            // Outputs that are never read keep their native memory.
                            DisposeSome(random, now.Engine.Run(input));
                        }

                        y = Read(now.Engine.Run(input), random);
                        break;
                    case 1:
                        now.Engine.Run([input], [Tensor.From(y, rows, Width)]);
                        break;
                    case 2:
                        y = Await(now.Engine.RunAsync(input, cancellation.Token), cancellation, random);
                        break;
                    case 3:
                        y = Await(now.Batcher.RunAsync(input, cancellation.Token), cancellation, random);
                        break;
                    default:
                        (EngineContext context, variant) = own ??= (now.Engine.CreateContext(), now.Variant);
                        context.SetInput("x", input);
                        context.SetOutput("y", y);
                        context.Enqueue();
                        context.Synchronize();
                        break;
                }
            }
            catch (ObjectDisposedException) when (Volatile.Read(ref _current) != now)
            {
                continue;
            }
            catch (OperationCanceledException) when (cancellation.IsCancellationRequested)
            {
                Interlocked.Increment(ref _cancelled);
                continue;
            }

            Interlocked.Increment(ref IsRight(x, y, variant) ? ref _right : ref _wrong);
            done++;
        }

        DisposeSome(random, own?.Context);
    }

    private static float[] Await(Task<RunOutputs> task, CancellationTokenSource cancellation, Random random)
    {
        if (random.Next(20) == 0)
        {
            cancellation.Cancel();
        }

        return Read(task.GetAwaiter().GetResult(), random);
    }

    private static float[] Read(RunOutputs outputs, Random random)
    {
        Tensor output = outputs[0];
        DisposeSome(random, outputs);
        return output.ToArray<float>();
    }

    private static bool IsRight(float[] x, float[] y, int variant)
    {
        float Product(int row, int column) =>
            Enumerable.Range(0, Width).Sum(k => x[(row * Width) + k] * Weight(variant, k, column));
        return y.SequenceEqual(x.Select((element, i) => element + Math.Abs(Product(i / Width, i % Width))));
    }

    /// <summary>The process's resident memory, the bytes in use in its managed and C heaps, and the GPU's.</summary>
    private readonly record struct Usage(long Host, long Allocated, long Gpu);

    /// <summary>glibc's <c>struct mallinfo2</c>.</summary>
    [StructLayout(LayoutKind.Explicit, Size = 80)]
    private readonly struct HeapCounts
    {
        [FieldOffset(32)]
        public readonly long Mapped;

        [FieldOffset(56)]
        public readonly long Used;
    }

    private sealed record Generation(Engine Engine, Batcher Batcher, int Variant);
}
