using System.Runtime.CompilerServices;
using Kiln.Cuda;

namespace Kiln.Tests;

internal static class CudaTests
{
    private const string Source = """
        #include "line.h"

        template <class T>
        __global__ void apply(T* y, const T* x, Line line, int count) {
          const int i = blockIdx.x * blockDim.x + threadIdx.x;
          if (i < count) y[i] = SIGN * (line.slope * x[i] + line.offset);
        }

        extern "C" __global__ void echo(
            double* out, bool a, signed char b, unsigned short c, unsigned d, long long e, float f, double g) {
          const double all[] = {double(a), double(b), double(c), double(d), double(e), f, g,
                                double(gridDim.y), double(blockDim.z)};
          for (int i = 0; i < 9; ++i) out[i] = all[i];
        }

        extern "C" __global__ void dawdle(long long cycles) {
          for (const long long start = clock64(); clock64() - start < cycles;) {}
        }
        """;

    public static void CompilesForANamedTarget()
    {
        CudaProgram program = Compile("sm_86");
        string lowered = program.GetLoweredName("apply<float>");
        Assert.Fails(ErrorCode.InvalidArgument, () => program.GetLoweredName("apply<int>"), "was not among");
        program.Dispose();
        Assert.Equal("sm_86", program.Target);
        Assert.Equal("", program.Log);
        Assert.Contains($".entry {lowered}(", program.Ptx);
        Assert.Sequence("\u007FELF"u8.ToArray(), program.Cubin.Take(4));
        Assert.Equal(0, program.LtoIr.Length);
        Assert.Throws<ObjectDisposedException>(() => program.GetLoweredName("apply<float>"));
        Assert.Throws<ObjectDisposedException>(() => CudaModule.Load(program));
        Assert.Fails(ErrorCode.InvalidArgument, () => CudaModule.Load(program.Cubin[..200]), "cut short");
    }

    public static void GivesLtoIrAndTheLog()
    {
        var options = new CudaCompileOptions { FileName = "划痕.cu", Target = "sm_89", Lto = true };
        using var program = CudaProgram.Compile("__global__ void k() { int spare; }", options);
        Assert.Contains("划痕.cu(1): warning", program.Log);
        Assert.True(program.LtoIr.Length > 0 && program.Cubin.Length == 0 && program.Ptx.Length == 0);
        Assert.Fails(ErrorCode.InvalidArgument, () => CudaModule.Load(program.LtoIr), "LTO IR cannot be loaded");
        Assert.Fails(ErrorCode.InvalidArgument, () => CudaProgram.Compile("\nabsent x;", options), "划痕.cu(2): error");
    }

    public static void SourcesMayHoldChinese()
    {
        var options = new CudaCompileOptions { Target = "sm_86", Headers = { ["most.h"] = "// 阈值\n#define MOST 9" } };
        const string Text = "#include \"most.h\"\n// 划痕\n__global__ void k(int* y) { *y = MOST; }";
        using var program = CudaProgram.Compile(Text, options);
        Assert.Contains(", 9;", program.Ptx);
    }

    public static void AMissingGpuIsADeviceError()
    {
        int absent = CudaDevice.Count;
        Assert.Equal(absent, CudaDevice.All.Count);
        using CudaProgram program = Compile("sm_86");
        Action[] calls =
        [
            () => CudaDevice.At(absent),
            () => _ = new CudaStream(absent),
            () => CudaStream.Borrow(0, absent),
            () => _ = new CudaEvent(absent),
            () => _ = new DeviceBuffer<float>(1, absent),
            () => CudaModule.Load(program, absent),
            () => CudaModule.LoadPtx(program.Ptx, absent),
        ];
        Array.ForEach(calls, call => Assert.Fails(ErrorCode.Device, call, absent == 0 ? "NVIDIA driver" : "no GPU"));
        Assert.Throws<ArgumentOutOfRangeException>(() => _ = new DeviceBuffer<float>(-1));
    }

    public static void GpuIsDescribed()
    {
        RequireGpu();
        CudaDevice gpu = CudaDevice.All[0];
        Assert.Contains("sm_", gpu.Architecture);
        Assert.True(gpu.Name.Length > 0 && gpu.MultiprocessorCount > 0 && gpu.MaxSharedBytes >= 64 * 1024);
        Assert.True(gpu.GetFreeMemory() is > 0 and long free && free < gpu.TotalMemory);
    }

    public static void GpuBuffersCopyFillAndSlice()
    {
        RequireGpu();
        using var own = new CudaStream();
        using var borrowed = CudaStream.Borrow(own.Handle);
        foreach (CudaStream? stream in new[] { null, own, borrowed })
        {
            using DeviceBuffer<long> first = new(3), second = new(6);
            using var pinned = new PinnedBuffer<long>(5);
            pinned.Fill(8);
            first.CopyFrom([1L, 2L, 3L], stream);
            first.CopyTo(pinned.Slice(1, 3), stream);
            second.CopyFrom(pinned, stream);
            first.Fill(-9, stream);
            second.Slice(3, 3).Slice(1, 2).CopyFrom(first.Slice(0, 1), stream);
            long[] result = new long[7];
            second.CopyTo(result, stream);
            Assert.Sequence([8, 1, 2, 3, -9, 0, 0], result);
            Assert.Sequence([8, 1, 2, 3, 8], pinned.ToArray());
        }
    }

    public static void GpuBuffersCheckTheirBounds()
    {
        RequireGpu();
        var buffer = new DeviceBuffer<int>(4);
        using var pinned = new PinnedBuffer<int>(5);
        Assert.Throws<ArgumentException>(() => buffer.CopyFrom(new int[5]), "5 elements do not fit in 4");
        Assert.Throws<ArgumentException>(() => buffer.CopyFrom(pinned), "5 elements do not fit in 4");
        Assert.Throws<ArgumentException>(() => buffer.CopyTo(new int[3]), "4 elements do not fit in 3");
        Assert.Throws<ArgumentException>(() => buffer.CopyTo(pinned.Slice(2, 3)), "4 elements do not fit in 3");
        Assert.Throws<ArgumentException>(() => pinned.CopyTo(new int[4]), "5 elements do not fit in 4");
        Assert.Throws<ArgumentOutOfRangeException>(() => buffer.Slice(1, int.MaxValue));
        Assert.Throws<ArgumentOutOfRangeException>(() => pinned.Slice(-1, 1));
        Assert.Equal(0, buffer.Slice(4, 0).ToArray().Length);

        DeviceBuffer<int> part = buffer.Slice(1, 2);
        part.Dispose();
        Assert.Equal(buffer.Address + 4, part.Address);
        buffer.Dispose();
        Assert.Throws<ObjectDisposedException>(() => part.Fill(1), "DeviceBuffer");
    }

    public static void GpuKernelsTakeTypedArguments()
    {
        RequireGpu();
        using CudaProgram program = Compile();
        var module = CudaModule.LoadPtx(program.Ptx);
        using var stream = new CudaStream();
        var output = new DeviceBuffer<double>(9);
        CudaKernel echo = module.GetKernel("echo");
        void Echo() => echo.Launch(
            stream, new(new(1, 2), new(1, 1, 3)), output, true, (sbyte)-2, (ushort)65535, 4u, -1L << 40, 0.5f, 0.1);
        Echo();
        Assert.Sequence([1, -2, 65535, 4, -1L << 40, 0.5, 0.1, 2, 3], output.ToArray());

        Assert.Fails(ErrorCode.InvalidArgument, () => module.GetKernel("absent"), "no kernel 'absent'");
        CudaKernel dawdle = module.GetKernel("dawdle");
        Assert.Fails(ErrorCode.InvalidArgument, () => dawdle.Launch(stream, default, 1L), "the grid is 0x0x0");
        output.Dispose();
        Assert.Throws<ObjectDisposedException>(Echo, "DeviceBuffer");
        module.Dispose();
        Assert.Throws<ObjectDisposedException>(Echo, "CudaModule");
    }

    public static void GpuWorkOutlivesDisposalAndCollection()
    {
        RequireGpu();
        using CudaProgram program = Compile();
        for (int seed = 0; seed < 8; seed++)
        {
            using var result = new PinnedBuffer<float>(3);
            StartAndAbandon(program, result, seed);
            GC.Collect();
            GC.WaitForPendingFinalizers();
            CudaDevice.At(0).Synchronize();
            Assert.Sequence([-2.5f, -4.5f, -6.5f], result.ToArray());
        }
    }

    public static void GpuEventsOrderAKernelBeforeAnEngine()
    {
        RequireGpu();
        using var engine = Engine.Load(Models.Unary("Abs", ElementType.Float32), new() { Device = Device.Cuda() });
        using EngineContext context = engine.CreateContext();
        using CudaProgram program = Compile();
        using var module = CudaModule.Load(program);
        using CudaStream producer = new(), consumer = new();
        using CudaEvent start = new(), ready = new();
        using DeviceBuffer<float> x = new(3), y = new(3);
        CudaKernel apply = module.GetKernel("apply<float>");
        context.SetInput("x", x, 3);
        context.SetOutput("y", y);
        context.Run();
        x.CopyFrom([1f, 2f, 3f]);
        Assert.Fails(ErrorCode.InvalidArgument, () => ready.MillisecondsSince(start), "not been recorded");

        producer.Record(start);
        module.GetKernel("dawdle").Launch(producer, new(1, 1), 20_000_000L);
        apply.Launch(producer, new(1, 3), x, x, KernelArgument.Of(new Line(10, 1)), 3);
        producer.Record(ready);
        consumer.Wait(ready);
        context.Enqueue(consumer);
        Assert.Sequence([11f, 21f, 31f], y.ToArray());
        Assert.True(ready.IsComplete && consumer.IsComplete && ready.MillisecondsSince(start) > 0);
    }

    // Disposes some of the objects, in a random order, and leaves the rest to their finalizers.
    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void StartAndAbandon(CudaProgram program, PinnedBuffer<float> result, int seed)
    {
        var module = CudaModule.Load(program);
        CudaStream first = new(), second = new();
        var applied = new CudaEvent();
        DeviceBuffer<float> x = new(3), y = new(3);
        CudaKernel apply = module.GetKernel("apply<float>");
        x.CopyFrom([1f, 2f, 3f]);
        module.GetKernel("dawdle").Launch(first, new(1, 1), 50_000_000L);
        apply.Launch(first, new(1, 3), y, x, KernelArgument.Of(new Line(2, 0.5)), 3);
        first.Record(applied);
        second.Wait(applied);
        y.CopyTo(result, second);

        IDisposable[] objects = [module, first, second, applied, x, y];
        new Random(seed).Shuffle(objects);
        Array.ForEach(objects[..(seed % 7)], each => each.Dispose());
    }

    private static CudaProgram Compile(string? target = null) => CudaProgram.Compile(Source, new()
    {
        Target = target,
        Flags = { "-DSIGN=-1" },
        Headers = { ["line.h"] = "struct Line { double slope, offset; };" },
        NameExpressions = { "apply<float>" },
    });

    private static void RequireGpu()
    {
        if (CudaDevice.Count == 0)
        {
            throw new SkipException("there is no GPU");
        }
    }

    private readonly record struct Line(double Slope, double Offset);
}
