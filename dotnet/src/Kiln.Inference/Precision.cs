namespace Kiln;

/// <summary>
/// The least exact arithmetic allowed. A device without it uses the next more exact kind.
/// Inputs and outputs always keep the model's declared types.
/// </summary>
public enum Precision
{
    /// <summary><see cref="Fp32"/> on the CPU and <see cref="Tf32"/> on a GPU.</summary>
    Default = 0,

    /// <summary>Exact 32-bit floats.</summary>
    Fp32 = 1,

    /// <summary>32-bit floats, multiplied on tensor cores with 10 bits of mantissa.</summary>
    Tf32 = 2,

    /// <summary>16-bit floats, accumulated in 32 bits.</summary>
    Fp16 = 3,

    /// <summary>
    /// 8-bit integers, on every device. The layers that stay in floats are as for <see cref="Fp16"/>. A float model
    /// needs <see cref="EngineOptions.Calibration"/>.
    /// </summary>
    Int8 = 4,
}
