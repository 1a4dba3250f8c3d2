using Kiln.Native;

namespace Kiln;

// New tensors in Kiln's memory. With no device given, they are on the CPU.
public sealed unsafe partial class Tensor
{
    /// <summary>Restarts the process's random numbers, which are the same on every device. At first it is 0.</summary>
    public static void Seed(long seed)
    {
        Interop.EnsureLoaded();
        Interop.kiln_train_seed(unchecked((ulong)seed));
    }

    /// <summary>Zeros, by default as floats on the CPU.</summary>
    public static Tensor Zeros(params int[] shape) => Full(shape, 0);

    /// <inheritdoc cref="Zeros(int[])"/>
    public static Tensor Zeros(int[] shape, ElementType elementType = ElementType.Float32, Device? device = null) =>
        Full(shape, 0, elementType, device);

    /// <summary>Ones, by default as floats on the CPU.</summary>
    public static Tensor Ones(params int[] shape) => Full(shape, 1);

    /// <inheritdoc cref="Ones(int[])"/>
    public static Tensor Ones(int[] shape, ElementType elementType = ElementType.Float32, Device? device = null) =>
        Full(shape, 1, elementType, device);

    /// <summary>One value throughout, by default as floats on the CPU.</summary>
    public static Tensor Full(
        int[] shape, double value, ElementType elementType = ElementType.Float32, Device? device = null) =>
        Filled(Fill.Constant, value, 0, shape, elementType, device);

    /// <summary>Random numbers from 0 to 1, by default as floats on the CPU.</summary>
    public static Tensor Rand(params int[] shape) => Rand(shape, ElementType.Float32);

    /// <inheritdoc cref="Rand(int[])"/>
    public static Tensor Rand(int[] shape, ElementType elementType = ElementType.Float32, Device? device = null) =>
        Filled(Fill.Uniform, 0, 1, shape, elementType, device);

    /// <summary>Normal random numbers with mean 0 and deviation 1, by default as floats on the CPU.</summary>
    public static Tensor Randn(params int[] shape) => Randn(shape, ElementType.Float32);

    /// <inheritdoc cref="Randn(int[])"/>
    public static Tensor Randn(int[] shape, ElementType elementType = ElementType.Float32, Device? device = null) =>
        Filled(Fill.Normal, 0, 1, shape, elementType, device);

    /// <summary>Random integers from <paramref name="start"/> to below <paramref name="stop"/>.</summary>
    public static Tensor RandInt(
        int[] shape, long start, long stop, ElementType elementType = ElementType.Int64, Device? device = null) =>
        Filled(Fill.Uniform, start, stop, shape, elementType, device);

    /// <summary>The numbers from <paramref name="start"/> up to but not including <paramref name="stop"/>.</summary>
    /// <exception cref="ArgumentException">The step is 0, or the numbers are too many for one axis.</exception>
    public static Tensor Arange(
        double start, double stop, double step = 1, ElementType elementType = ElementType.Float32,
        Device? device = null)
    {
        double count = Math.Ceiling((stop - start) / step);
        return step != 0 && count <= MaxLength
            ? Filled(Fill.Range, start, step, [(int)Math.Max(count, 0)], elementType, device)
            : throw new ArgumentException($"A tensor cannot count from {start} to {stop} in steps of {step}.");
    }

    private static Tensor Filled(Fill fill, double a, double b, int[] shape, ElementType elementType, Device? device)
    {
        using var pins = new Pins();
        var sizes = (long*)pins.Pin(Widen(shape, nameof(shape)));
        return Make(result => Interop.kiln_variable_fill(
            fill, a, b, elementType, sizes, (nuint)shape.Length, NativeDevice.Of(device ?? Device.Cpu), result));
    }
}
