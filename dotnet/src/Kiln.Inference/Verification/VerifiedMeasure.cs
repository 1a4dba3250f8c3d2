using Kiln.Native;

namespace Kiln;

/// <summary>One figure of a <see cref="Verification"/>, over all its inputs.</summary>
public sealed class VerifiedMeasure
{
    internal VerifiedMeasure(NativeVerifiedMeasure native)
    {
        Name = native.Name.ToString();
        Value = native.Value;
        Limit = double.IsNaN(native.Limit) ? null : native.Limit;
        HigherIsBetter = native.HigherIsBetter != 0;
        Passed = native.Passed != 0;
    }

    /// <summary>Its key in <see cref="Verification.Measures"/>.</summary>
    public string Name { get; }

    /// <summary>What was measured.</summary>
    public double Value { get; }

    /// <summary>The worst value that passes, or null if any does.</summary>
    public double? Limit { get; }

    /// <summary>True for an agreement, and false for an error.</summary>
    public bool HigherIsBetter { get; }

    /// <summary>Whether the value is within the limit.</summary>
    public bool Passed { get; }

    /// <summary>The name, then the value.</summary>
    public override string ToString() => $"{Name}: {Value:G4}";
}
