using System.Runtime.InteropServices;
using Kiln.Native;

namespace Kiln;

// The run that allocates nothing.
public sealed unsafe partial class Engine
{
    private const int MostTensorsOnStack = 128;

    /// <summary>Runs the model into your tensors. If they all wrap arrays, it allocates no managed memory.</summary>
    /// <param name="inputs">In the order of <see cref="Inputs"/>.</param>
    /// <param name="outputs">In the order of <see cref="Outputs"/>, with their shapes, and arrays of their own.</param>
    /// <exception cref="KilnException">The model cannot take these tensors, or the device failed.</exception>
    /// <exception cref="ObjectDisposedException">The engine was disposed.</exception>
    public void Run(Tensor[] inputs, Tensor[] outputs)
    {
        _ = inputs ?? throw new ArgumentNullException(nameof(inputs));
        _ = outputs ?? throw new ArgumentNullException(nameof(outputs));
        int count = inputs.Length + outputs.Length;
        int size = checked(count * (sizeof(NativeInput) + sizeof(TensorPins)));
        byte* stack = stackalloc byte[count <= MostTensorsOnStack ? size : 0];
        nint heap = count <= MostTensorsOnStack ? 0 : Marshal.AllocHGlobal(size);
        var views = (NativeInput*)(heap == 0 ? stack : (byte*)heap);
        var pins = (TensorPins*)(views + count);
        for (int i = 0; i < count; i++)
        {
            views[i] = default;
            pins[i] = default;
        }

        try
        {
            Pin(inputs, nameof(inputs), views, pins);
            Pin(outputs, nameof(outputs), views + inputs.Length, pins + inputs.Length);
            Interop.Check(Interop.kiln_engine_run_into(
                Handle, views, (nuint)inputs.Length, views + inputs.Length, (nuint)outputs.Length));
            for (int i = 0; i < outputs.Length; i++)
            {
                outputs[i].StoreIfCopy((Array)pins[inputs.Length + i].Elements.Target!);
            }
        }
        finally
        {
            for (int i = 0; i < count; i++)
            {
                pins[i].Free();
            }

            Marshal.FreeHGlobal(heap);
        }
    }

    private static void Pin(Tensor[] tensors, string parameter, NativeInput* views, TensorPins* pins)
    {
        for (int i = 0; i < tensors.Length; i++)
        {
            Tensor tensor = tensors[i] ?? throw new ArgumentException($"Tensor {i} is null.", parameter);
            pins[i].Shape = GCHandle.Alloc(tensor.NativeShape, GCHandleType.Pinned);
            pins[i].Elements = GCHandle.Alloc(tensor.Elements, GCHandleType.Pinned);
            views[i].Tensor = tensor.ToNative(
                (long*)pins[i].Shape.AddrOfPinnedObject(), (void*)pins[i].Elements.AddrOfPinnedObject());
        }
    }

    private struct TensorPins
    {
        public GCHandle Shape;
        public GCHandle Elements;

        public void Free()
        {
            if (Shape.IsAllocated)
            {
                Shape.Free();
            }

            if (Elements.IsAllocated)
            {
                Elements.Free();
            }
        }
    }
}
