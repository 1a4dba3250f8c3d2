using System.Globalization;

namespace Kiln;

/// <summary>The kinds of <see cref="Device"/>.</summary>
public enum DeviceKind
{
    /// <summary>A GPU if one is usable, and otherwise the CPU.</summary>
    Auto = 0,

    /// <summary>The CPU.</summary>
    Cpu = 1,

    /// <summary>An NVIDIA GPU.</summary>
    Cuda = 2,
}

/// <summary>Where an engine runs. The default value is <see cref="Auto"/>.</summary>
public readonly record struct Device
{
    internal Device(DeviceKind kind, int index)
    {
        Kind = kind;
        Index = index;
    }

    /// <summary>A GPU if one is usable, and otherwise the CPU. <see cref="Engine.DeviceReason"/> says why.</summary>
    public static Device Auto => default;

    /// <summary>The CPU.</summary>
    public static Device Cpu => new(DeviceKind.Cpu, 0);

    /// <summary>The kind of device.</summary>
    public DeviceKind Kind { get; }

    /// <summary>Which GPU, counting from 0.</summary>
    public int Index { get; }

    /// <summary>An NVIDIA GPU. Loading fails if it is not usable; the CPU is never used in its place.</summary>
    /// <param name="index">Which GPU, counting from 0.</param>
    public static Device Cuda(int index = 0) => index >= 0
        ? new(DeviceKind.Cuda, index)
        : throw new ArgumentOutOfRangeException(nameof(index), index, "A GPU's index cannot be negative.");

    /// <summary>Reads <c>auto</c>, <c>cpu</c>, <c>cuda</c> or <c>cuda:N</c>.</summary>
    /// <exception cref="FormatException">The text is none of these.</exception>
    public static Device Parse(string text) => text switch
    {
        null => throw new ArgumentNullException(nameof(text)),
        "auto" => Auto,
        "cpu" => Cpu,
        "cuda" => Cuda(),
        _ when text.Split(':') is { Length: 2 } parts && parts[0] == "cuda"
            && int.TryParse(parts[1], NumberStyles.None, CultureInfo.InvariantCulture, out int index) => Cuda(index),
        _ => throw new FormatException($"'{text}' is not a device. Use auto, cpu, cuda or cuda:N."),
    };

    /// <summary>The text that <see cref="Parse"/> reads.</summary>
    public override string ToString() => Kind switch
    {
        DeviceKind.Cpu => "cpu",
        DeviceKind.Cuda => $"cuda:{Index}",
        _ => "auto",
    };
}
