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
    /// <summary>Copies the text and releases it.</summary>
    public string Take()
    {
        using (this)
        {
            Interop.Check(Interop.kiln_text_get(this, out NativeString content));
            return content.ToString();
        }
    }

    protected override bool ReleaseHandle()
    {
        Interop.kiln_text_release(handle);
        return true;
    }
}

internal sealed class PredictorHandle() : SafeHandleZeroOrMinusOneIsInvalid(ownsHandle: true)
{
    protected override bool ReleaseHandle()
    {
        Interop.kiln_predictor_release(handle);
        return true;
    }
}

internal sealed class RegionsHandle() : SafeHandleZeroOrMinusOneIsInvalid(ownsHandle: true)
{
    protected override bool ReleaseHandle()
    {
        Interop.kiln_regions_release(handle);
        return true;
    }
}

internal sealed class PinnedBufferHandle() : SafeHandleZeroOrMinusOneIsInvalid(ownsHandle: true)
{
    protected override bool ReleaseHandle()
    {
        Interop.kiln_pinned_buffer_release(handle);
        return true;
    }
}

internal sealed class ImageHandle : HeavyHandle
{
    protected override void Free() => Interop.kiln_image_release(handle);
}

internal sealed class PredictionHandle : HeavyHandle
{
    public PredictionHandle(nint prediction) => SetHandle(prediction);

    protected override void Free() => Interop.kiln_prediction_release(handle);
}
