using Kiln.Native;

namespace Kiln;

/// <summary>Why the builder made a layer more exact than its engine.</summary>
public enum RaiseCause
{
    /// <summary>It has no cause. No raised layer has this value.</summary>
    None = 0,

    /// <summary>Its result, an input or its weights come too near FP16's largest value.</summary>
    Overflow = 1,

    /// <summary>The accuracy budget needed it.</summary>
    Budget = 2,

    /// <summary>The calibration cache lacks one of its tensors.</summary>
    MissingRange = 3,

    /// <summary>FP16 is as fast on the GPU that built the engine.</summary>
    Speed = 4,

    /// <summary>It is among a few early layers that make most of INT8's error.</summary>
    Sensitivity = 5,
}

/// <summary>A layer that the builder made more exact than its engine.</summary>
public sealed class RaisedLayer
{
    internal RaisedLayer(NativeRaisedLayer layer)
    {
        Name = layer.Name.ToString();
        Precision = layer.Precision;
        Cause = layer.Cause;
        Reason = layer.Reason.ToString();
    }

    /// <summary>As <see cref="EngineOptions.LayerPrecisions"/> takes it.</summary>
    public string Name { get; }

    /// <summary>What it was raised to.</summary>
    public Precision Precision { get; }

    /// <summary>Why.</summary>
    public RaiseCause Cause { get; }

    /// <summary>The evidence, for people to read.</summary>
    public string Reason { get; }

    /// <summary>The name, the precision and the reason.</summary>
    public override string ToString() => $"{Name} ({Precision}): {Reason}";
}

/// <summary>What calibration found, in this load or when the plan was built.</summary>
public sealed class CalibrationInfo
{
    internal unsafe CalibrationInfo(NativeCalibrationInfo info)
    {
        var raised = new RaisedLayer[(int)info.RaisedLayerCount];
        for (int i = 0; i < raised.Length; i++)
        {
            raised[i] = new(info.RaisedLayers[i]);
        }

        SampleCount = (long)info.SampleCount;
        RaisedLayers = Array.AsReadOnly(raised);
        AccuracyMeasure = info.AccuracyMeasure.ToString();
        AccuracyLoss = AccuracyMeasure.Length > 0 ? info.AccuracyLoss : null;
        HasStaleScales = info.HasStaleScales != 0;
    }

    /// <summary>How many images or samples were used. It is 0 if there was no calibration.</summary>
    public long SampleCount { get; }

    /// <summary>The layers that the builder made more exact.</summary>
    public IReadOnlyList<RaisedLayer> RaisedLayers { get; }

    /// <summary>How the loss against FP32 was measured. It is empty if it was not.</summary>
    public string AccuracyMeasure { get; }

    /// <summary>The share that is lost by that measure, on the calibration data: on 8 samples if there was no budget.</summary>
    public float? AccuracyLoss { get; }

    /// <summary>Whether this is an INT8 engine whose weights were refitted after its scales were found.</summary>
    public bool HasStaleScales { get; }
}
