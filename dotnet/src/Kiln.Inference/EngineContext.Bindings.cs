using System.Runtime.InteropServices;
using Kiln.Native;

namespace Kiln;

public sealed unsafe partial class EngineContext
{
    /// <summary>
    /// Binds an input, which each run reads anew. Its array stays pinned until another buffer takes its place, and
    /// that waits for the runs enqueued. After a failure, the old binding remains. A tensor that wraps no array is
    /// copied once, now.
    /// </summary>
    /// <exception cref="KilnException">The model has no such input, or cannot take this type or shape.</exception>
    /// <exception cref="ObjectDisposedException">The context was disposed.</exception>
    public void SetInput(string name, Tensor tensor)
    {
        _ = tensor ?? throw new ArgumentNullException(nameof(tensor));
        fixed (long* shape = tensor.NativeShape)
        {
            Bind(name, isInput: true, Pin(tensor.Elements), tensor.ToNative(shape, null), MemoryKind.Host);
        }
    }

    /// <summary>
    /// Binds an output to an array, which may be longer than the output and is filled from its start. It stays pinned
    /// until another buffer takes its place. After a failure, the old binding remains.
    /// </summary>
    /// <exception cref="KilnException">The model has no such output, or it has another type.</exception>
    /// <exception cref="ObjectDisposedException">The context was disposed.</exception>
    public void SetOutput<T>(string name, T[] elements) where T : unmanaged
    {
        _ = elements ?? throw new ArgumentNullException(nameof(elements));
        NativeTensorView view = OutputView(name, TypeFor<T>(_outputs, name), (long)elements.Length * sizeof(T));
        Bind(name, isInput: false, Pin(elements), view, MemoryKind.Host);
    }

    /// <summary>The same for a tensor's array. The tensor's shape plays no part.</summary>
    /// <exception cref="ArgumentException">The tensor wraps no array.</exception>
    /// <exception cref="KilnException">The model has no such output, or it has another type.</exception>
    /// <exception cref="ObjectDisposedException">The context was disposed.</exception>
    public void SetOutput(string name, Tensor tensor)
    {
        _ = tensor ?? throw new ArgumentNullException(nameof(tensor));
        Array elements = tensor.WrappedArray ?? throw new ArgumentException(
            $"The output '{name}' needs a tensor that wraps an array, as one from Tensor.From does.", nameof(tensor));
        NativeTensorView view = OutputView(name, tensor.ElementType, tensor.ByteSize);
        Bind(name, isInput: false, Pin(elements), view, MemoryKind.Host);
    }

    private static PixelLease Pin(Array array)
    {
        GCHandle pin = GCHandle.Alloc(array, GCHandleType.Pinned);
        return new() { Address = pin.AddrOfPinnedObject(), ArrayPin = pin };
    }

    private static ElementType? DeclaredType(IReadOnlyList<TensorInfo> ports, string name)
    {
        for (int i = 0; i < ports.Count; i++)
        {
            if (ports[i].Name == name)
            {
                return ports[i].ElementType;
            }
        }

        return null;
    }

    // A ushort may stand for a 16-bit float, so the model's own type is tried first.
    private static ElementType TypeFor<T>(IReadOnlyList<TensorInfo> ports, string name) =>
        DeclaredType(ports, name) is { } declared && declared.IsReadableAs(typeof(T))
            ? declared
            : ElementTypes.Of(typeof(T));

    private NativeTensorView OutputView(string name, ElementType type, long byteSize) =>
        DeclaredType(_outputs, name) is { } declared && declared != type
            ? throw new KilnException(ErrorCode.InvalidArgument, $"output '{name}' is {declared}, not {type}")
            : new() { ByteSize = (nuint)byteSize };

    /// <summary>Takes over the lease, and ends whichever of it and the old one is not bound afterwards.</summary>
    private void Bind(string name, bool isInput, PixelLease lease, NativeTensorView view, MemoryKind memory)
    {
        bool held = false;
        try
        {
            _ = name ?? throw new ArgumentNullException(nameof(name));
            lock (_callLock)
            {
                // Keeps a Dispose on another thread from ending the bindings while they change.
                Handle.DangerousAddRef(ref held);
                Dictionary<string, Binding> bindings = isInput ? _handle.Inputs : _handle.Outputs;
                Binding binding = bindings.TryGetValue(name, out Binding? known) ? known : new(name);

                // An array may move once it is unpinned. Freeing a CUDA buffer waits for the GPU by itself.
                if (_inFlight && binding.Lease.ArrayPin.IsAllocated && binding.Lease.Address != lease.Address)
                {
                    Synchronize();
                }

                view.Data = (void*)lease.Address;
                fixed (byte* utf8 = binding.Utf8Name)
                {
                    var text = new NativeString { Data = utf8, Size = (nuint)binding.Utf8Name.Length };
                    Interop.Check(isInput
                        ? Interop.kiln_context_set_input(_handle, new() { Name = text, Tensor = view }, memory)
                        : Interop.kiln_context_set_output(
                            _handle, utf8, text.Size, lease.Address, view.ByteSize, memory));
                }

                (binding.Lease, lease) = (lease, binding.Lease);
                bindings[name] = binding;
            }
        }
        finally
        {
            lease.Dispose();
            if (held)
            {
                _handle.DangerousRelease();
            }
        }
    }
}
