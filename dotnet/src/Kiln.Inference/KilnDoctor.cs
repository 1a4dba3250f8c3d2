using Kiln.Native;

namespace Kiln;

/// <summary>Says what this machine can run, as the command <c>kiln doctor</c> does.</summary>
public static class KilnDoctor
{
    /// <summary>Describes the CPU, the driver, the GPUs and NVRTC as JSON, with a remedy for each gap.</summary>
    /// <exception cref="KilnException">The native library is missing, or does not fit this assembly.</exception>
    public static string Report()
    {
        Interop.EnsureLoaded();
        Interop.Check(Interop.kiln_doctor(out TextHandle json));
        return json.Take();
    }
}
