using System.Runtime.InteropServices;

namespace Kiln.Native;

/// <summary>A request that the native batcher has accepted.</summary>
internal sealed unsafe class QueuedRequest
{
    private static readonly Interop.CompletionCallback s_complete = Complete;
    private static readonly nint s_completePointer = Marshal.GetFunctionPointerForDelegate(s_complete);

    // A continuation on the worker would hold up the batcher, or wait for a request that needs that worker.
    private readonly TaskCompletionSource<TensorHandle[]> _outputs =
        new(TaskCreationOptions.RunContinuationsAsynchronously);

    private readonly BatcherHandle _batcher;
    private readonly ulong _id;

    /// <summary>The inputs' elements must stay pinned until <see cref="Outputs"/> ends.</summary>
    public QueuedRequest(BatcherHandle batcher, NativeInput[] inputs)
    {
        _batcher = batcher;
        GCHandle root = GCHandle.Alloc(_outputs);
        try
        {
            fixed (NativeInput* first = inputs)
            {
                Interop.Check(Interop.kiln_batcher_submit(
                    batcher, first, (nuint)inputs.Length, s_completePointer, GCHandle.ToIntPtr(root), out _id));
            }
        }
        catch
        {
            root.Free();
            throw;
        }
    }

    public Task<TensorHandle[]> Outputs => _outputs.Task;

    public void Cancel() => Interop.Check(Interop.kiln_batcher_cancel(_batcher, _id, out _));

    private static void Complete(nint user, int status, nint* outputs, nuint count)
    {
        GCHandle root = GCHandle.FromIntPtr(user);
        var source = (TaskCompletionSource<TensorHandle[]>)root.Target!;
        root.Free();
        try
        {
            Interop.Check(status);
            var handles = new TensorHandle[count];
            for (int i = 0; i < handles.Length; i++)
            {
                handles[i] = new TensorHandle(outputs[i]);
            }

            source.SetResult(handles);
        }
        catch (Exception e)
        {
            source.TrySetException(e);
        }
    }
}
