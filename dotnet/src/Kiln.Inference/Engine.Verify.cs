using Kiln.Native;

namespace Kiln;

// Comparisons and baselines.
public sealed unsafe partial class Engine
{
    /// <summary>Compares this engine with a reference: by default, FP32 on the CPU for random inputs.</summary>
    /// <exception cref="KilnException">An option, an input, the reference or the device is at fault.</exception>
    /// <exception cref="ObjectDisposedException">The engine was disposed.</exception>
    public Verification Verify(VerifyOptions? options = null) => Verification.Make(
        options ?? new(),
        (in NativeVerifyOptions native, out VerificationHandle handle) =>
            Interop.kiln_engine_verify(Handle, native, out handle));

    /// <summary>Writes inputs, results and options to a new or empty folder, whole or not at all.</summary>
    /// <exception cref="KilnException">An option, an input, the folder or the device is at fault.</exception>
    /// <exception cref="ObjectDisposedException">This object was disposed.</exception>
    public void RecordBaseline(string folder, VerifyOptions? options = null) =>
        (options ?? new()).Call((native, pins) =>
        {
            NativeString path = pins.PinText(folder ?? throw new ArgumentNullException(nameof(folder)));
            return Interop.kiln_engine_record_baseline(Handle, native, path.Data, path.Size);
        });
}
