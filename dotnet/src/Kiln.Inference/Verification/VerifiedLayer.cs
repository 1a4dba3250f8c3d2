using Kiln.Native;

namespace Kiln;

/// <summary>How far one layer's result is from the reference's.</summary>
public sealed class VerifiedLayer
{
    internal VerifiedLayer(NativeVerifiedLayer native)
    {
        Name = native.Name.ToString();
        Operation = native.Op.ToString();
        Error = native.Error;
        AddedError = native.AddedError;
        LargestValue = native.LargestValue;
    }

    /// <inheritdoc cref="LayerInfo.Name"/>
    public string Name { get; }

    /// <inheritdoc cref="LayerInfo.Operation"/>
    public string Operation { get; }

    /// <summary>The L2 norm of the difference over the reference's, for all the inputs together.</summary>
    public double Error { get; }

    /// <summary>How far that is above the error of every layer that feeds this one.</summary>
    public double AddedError { get; }

    /// <summary>The largest finite magnitude on either side.</summary>
    public double LargestValue { get; }

    /// <summary>The name, then the error.</summary>
    public override string ToString() => $"{Name}: {Error:G3}";
}
