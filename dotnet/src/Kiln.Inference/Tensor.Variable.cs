using System.Runtime.CompilerServices;
using Kiln.Native;
using Kiln.Training;

namespace Kiln;

// A tensor in Kiln's memory, which the C ABI calls a variable.
public sealed unsafe partial class Tensor
{
    private VariableHandle? _variable;

    // The handle alone would keep accepting calls for as long as they overlap.
    private volatile bool _freed;

    // Tells the compiled steps that copied its array, if there are any.
    private StrongBox<bool>? _arrayWasLeft;

    private Tensor(VariableHandle variable)
    {
        _variable = variable;
        NativeVariableInfo info = Info();
        int[] shape = new int[info.Rank];
        long length = 1;
        for (int axis = 0; axis < shape.Length; axis++)
        {
            shape[axis] = ToInt(info.Shape[axis]);
            length *= shape[axis];
        }

        ElementType = info.ElementType;
        Shape = Array.AsReadOnly(shape);
        NativeShape = Widen(shape, nameof(shape));
        ByteSize = length * ElementType.Size();
    }

    /// <summary>A native call that gives new variables, and returns its status.</summary>
    internal delegate int Maker(nint* results);

    /// <summary>Where the elements are. It is never <see cref="Device.Auto"/>.</summary>
    public Device Device => _elements is null && Info() is var info
        ? new(info.Device.Kind, info.Device.Index)
        : Device.Cpu;

    /// <summary>The scope that will free it.</summary>
    internal TensorScope? Scope { get; set; }

    /// <summary>What it is to a module that holds it. No scope frees a parameter or a buffer.</summary>
    internal TensorRole Role { get; private set; }

    /// <summary>The same for all the tensors of one variable.</summary>
    internal ulong Identity => Info().Identity;

    /// <summary>The same elements on a device, through which gradients flow. The result wraps no array.</summary>
    /// <exception cref="KilnException">The device is missing or failed.</exception>
    public Tensor To(Device device)
    {
        using var pins = new Pins();
        nint variable = Lend(pins);
        return Make(result => Interop.kiln_variable_to(variable, NativeDevice.Of(device), result));
    }

    /// <summary>The elements as another type.</summary>
    public Tensor To(ElementType elementType) => Call("cast", [this], [(long)elementType]);

    /// <summary>The one element of a tensor of any type.</summary>
    /// <exception cref="InvalidOperationException">It has more elements, or none.</exception>
    public double Item()
    {
        if (Length != 1)
        {
            throw new InvalidOperationException($"Item needs a tensor of one element, not {this}.");
        }

        if (ElementType is ElementType.Float16 or >= ElementType.BFloat16)
        {
            using var scope = new TensorScope();
            return To(ElementType.Float32).Item();
        }

        return ((IConvertible)Elements.Cast<object>().First()).ToDouble(null);
    }

    /// <summary>The type, the shape, the device and the elements, of which a long axis shows only its ends.</summary>
    public string ToText()
    {
        using var pins = new Pins();
        Interop.Check(Interop.kiln_variable_print(Lend(pins), out TextHandle text));
        return text.Take();
    }

    /// <summary>
    /// Gives this tensor the elements of another of its shape. It keeps its type and device, and stops wrapping its
    /// array, if it did. Results that were computed from it do not change.
    /// </summary>
    /// <exception cref="KilnException">The shapes differ, or this tensor has a history.</exception>
    public void Assign(Tensor source)
    {
        using var pins = new Pins();
        nint from = (source ?? throw new ArgumentNullException(nameof(source))).Lend(pins);
        Change(variable => Interop.kiln_variable_assign(variable, from));
    }

    internal static Tensor Call(string function, Tensor[] operands, long[]? integers = null, double[]? reals = null)
    {
        using var pins = new Pins();
        nint* variables = pins.PinVariables(operands, out nuint count);
        NativeString name = pins.PinText(function);
        var firstInteger = (long*)(integers is null ? null : pins.Pin(integers));
        var firstReal = (double*)(reals is null ? null : pins.Pin(reals));
        return Make(result => Interop.kiln_variable_call(
            name.Data, name.Size, variables, count, firstInteger, (nuint)(integers?.Length ?? 0), firstReal,
            (nuint)(reals?.Length ?? 0), result));
    }

    internal static Tensor Make(Maker make) => Make(1, make)[0];

    internal static Tensor[] Make(int count, Maker make)
    {
        Interop.EnsureLoaded();
        fixed (nint* first = new nint[count])
        {
            nint* results = first;
            Reclaimer.Run(() => make(results));
            return AdoptAll(results, count)!;
        }
    }

    /// <summary>The results join the current scope. One that the call left out is null.</summary>
    internal static Tensor?[] AdoptAll(nint* results, int count)
    {
        var handles = new VariableHandle?[count];
        for (int i = 0; i < count; i++)
        {
            handles[i] = results[i] == 0 ? null : new(results[i]);
        }

        return Array.ConvertAll(handles, handle => handle is null ? null : TensorScope.Enter(new Tensor(handle)));
    }

    internal static Tensor Adopt(nint variable, TensorRole role) => new(new VariableHandle(variable)) { Role = role };

    internal static long[] Widen(int[] values, string parameter) =>
        Array.ConvertAll(values ?? throw new ArgumentNullException(parameter), value => (long)value);

    /// <summary>Its variable, or a copy of its array as one, which is valid until the pins are disposed.</summary>
    internal nint Lend(Pins pins)
    {
        if (_elements is Array elements)
        {
            TraceReads.NoteArray(ref _arrayWasLeft);
            return pins.Own(Upload(elements)).DangerousGetHandle();
        }

        return !_freed ? pins.Borrow(_variable!) : throw new ObjectDisposedException(
            null,
            $"The tensor {this} was freed when its scope ended. To use it later, pass it to the scope's Keep.");
    }

    internal void MoveTo(Device device) =>
        Change(variable => Interop.kiln_variable_move(variable, NativeDevice.Of(device)));

    /// <summary>Takes it out of its scope for good.</summary>
    internal Tensor Become(TensorRole role)
    {
        Role = role;
        Scope = null;
        return this;
    }

    /// <summary>Takes what an engine wrote to <see cref="Elements"/>, if that was a copy.</summary>
    internal void StoreIfCopy(Array elements)
    {
        if (_elements is null)
        {
            Assign(new Tensor(elements, ElementType, [.. Shape]));
        }
    }

    internal void Free()
    {
        _freed = true;
        _variable!.Dispose();
    }

    /// <summary>Applies a native change. If that succeeds, the tensor wraps no array from then on.</summary>
    private void Change(Func<nint, int> change)
    {
        if (_elements is Array elements)
        {
            lock (NativeShape)
            {
                if (_elements is not null)
                {
                    VariableHandle uploaded = Upload(elements);
                    Reclaimer.Run(() => change(uploaded.DangerousGetHandle()));
                    _variable = uploaded;
                    _elements = null;
                    if (_arrayWasLeft is not null)
                    {
                        _arrayWasLeft.Value = true;
                    }

                    return;
                }
            }
        }

        using var pins = new Pins();
        nint variable = Lend(pins);
        Reclaimer.Run(() => change(variable));
    }

    private VariableHandle Upload(Array elements)
    {
        Interop.EnsureLoaded();
        using var pins = new Pins();
        NativeTensorView view = ToNative((long*)pins.Pin(NativeShape), pins.Pin(elements));
        nint* variable = stackalloc nint[1];
        Reclaimer.Run(() => Interop.kiln_variable_create(view, NativeDevice.Of(Device.Cpu), variable));
        return new(*variable);
    }

    private NativeVariableInfo Info()
    {
        using var pins = new Pins();
        var info = new NativeVariableInfo { StructSize = (nuint)sizeof(NativeVariableInfo) };
        Interop.Check(Interop.kiln_variable_get_info(Lend(pins), ref info));
        return info;
    }

    private Array Read(Array target)
    {
        using var pins = new Pins();
        Interop.Check(Interop.kiln_variable_read(Lend(pins), pins.Pin(target), (nuint)ByteSize));
        return target;
    }
}

internal enum TensorRole
{
    None,
    Parameter,
    Buffer,
}
