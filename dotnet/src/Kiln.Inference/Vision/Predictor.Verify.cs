using Kiln.Native;

namespace Kiln;

// Comparisons and baselines.
public abstract unsafe partial class Predictor
{
    /// <summary>Compares this predictor's results on some images with a reference's, or with a baseline.</summary>
    /// <exception cref="KilnException">An option, an image, the reference or the device is at fault.</exception>
    /// <exception cref="ObjectDisposedException">This object was disposed.</exception>
    public Verification Verify(VerifyOptions options) => Verification.Make(
        options ?? throw new ArgumentNullException(nameof(options)),
        (in NativeVerifyOptions native, out VerificationHandle handle) =>
            Interop.kiln_predictor_verify(Handle, native, out handle));

    /// <inheritdoc cref="Engine.RecordBaseline"/>
    public void RecordBaseline(string folder, VerifyOptions options) =>
        (options ?? throw new ArgumentNullException(nameof(options))).Call((native, pins) =>
        {
            NativeString path = pins.PinText(folder ?? throw new ArgumentNullException(nameof(folder)));
            return Interop.kiln_predictor_record_baseline(Handle, native, path.Data, path.Size);
        });
}
