using Microsoft.Win32.SafeHandles;

namespace Kiln.Native;

// A call in flight holds a reference to its handle, so disposing on another thread frees nothing until it returns.

internal sealed class EngineHandle() : SafeHandleZeroOrMinusOneIsInvalid(ownsHandle: true)
{
    protected override bool ReleaseHandle()
    {
        Interop.kiln_engine_release(handle);
        return true;
    }
}

internal sealed class TensorHandle() : SafeHandleZeroOrMinusOneIsInvalid(ownsHandle: true)
{
    public TensorHandle(nint tensor) : this() => SetHandle(tensor);

    protected override bool ReleaseHandle()
    {
        Interop.kiln_tensor_release(handle);
        return true;
    }
}

internal sealed class TextHandle() : SafeHandleZeroOrMinusOneIsInvalid(ownsHandle: true)
{
    protected override bool ReleaseHandle()
    {
        Interop.kiln_text_release(handle);
        return true;
    }
}
