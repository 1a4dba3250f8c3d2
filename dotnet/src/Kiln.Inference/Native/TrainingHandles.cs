using Microsoft.Win32.SafeHandles;

namespace Kiln.Native;

internal sealed class VariableHandle : SafeHandleZeroOrMinusOneIsInvalid
{
    private static long s_count;

    public VariableHandle(nint variable) : base(ownsHandle: true)
    {
        SetHandle(variable);
        Interlocked.Increment(ref s_count);
    }

    /// <summary>How many are not yet released.</summary>
    public static long Count => Interlocked.Read(ref s_count);

    protected override bool ReleaseHandle()
    {
        Interop.kiln_variable_release(handle);
        Interlocked.Decrement(ref s_count);
        return true;
    }
}

internal sealed class LayerHandle() : SafeHandleZeroOrMinusOneIsInvalid(ownsHandle: true)
{
    protected override bool ReleaseHandle()
    {
        Interop.kiln_layer_release(handle);
        return true;
    }
}

internal sealed class OptimizerHandle() : SafeHandleZeroOrMinusOneIsInvalid(ownsHandle: true)
{
    protected override bool ReleaseHandle()
    {
        Interop.kiln_optimizer_release(handle);
        return true;
    }
}

internal sealed class StepHandle() : SafeHandleZeroOrMinusOneIsInvalid(ownsHandle: true)
{
    protected override bool ReleaseHandle()
    {
        Interop.kiln_step_release(handle);
        return true;
    }
}

internal sealed class CheckpointHandle() : SafeHandleZeroOrMinusOneIsInvalid(ownsHandle: true)
{
    protected override bool ReleaseHandle()
    {
        Interop.kiln_checkpoint_release(handle);
        return true;
    }
}
