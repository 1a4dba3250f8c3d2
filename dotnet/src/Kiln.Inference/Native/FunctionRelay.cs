using System.Runtime.ExceptionServices;
using System.Runtime.InteropServices;
using Kiln.Training;

namespace Kiln.Native;

/// <summary>Lets Kiln trace a managed function. An exception from it is held back, since it cannot cross C.</summary>
internal sealed unsafe class FunctionRelay
{
    private readonly Func<IReadOnlyList<Tensor>, IReadOnlyList<Tensor>> _function;
    private readonly Interop.TrainFunction _thunk;
    private ExceptionDispatchInfo? _failure;

    public FunctionRelay(Func<IReadOnlyList<Tensor>, IReadOnlyList<Tensor>> function)
    {
        _function = function;
        _thunk = Invoke;
        FunctionPointer = Marshal.GetFunctionPointerForDelegate(_thunk);
    }

    /// <summary>Valid until <see cref="Finish"/> is called.</summary>
    public nint FunctionPointer { get; }

    /// <summary>Throws what the function threw, if that ended the native call, or else returns the status.</summary>
    public int Finish(int status)
    {
        GC.KeepAlive(_thunk);
        ExceptionDispatchInfo? failure = Interlocked.Exchange(ref _failure, null);
        if (status == (int)ErrorCode.Cancelled)
        {
            failure?.Throw();
        }

        return status;
    }

    private int Invoke(void* user, nint* arguments, nuint count, nint* results, nuint resultCount)
    {
        try
        {
            using var scope = new TensorScope();
            var tensors = new Tensor[count];
            for (int i = 0; i < tensors.Length; i++)
            {
                nint argument = arguments[i];
                tensors[i] = Tensor.Make(same => Interop.kiln_variable_share(argument, same));
            }

            using var pins = new Pins();
            nint* given = pins.PinVariables(_function(tensors) ?? [], out nuint givenCount);
            if (givenCount != resultCount)
            {
                throw new InvalidOperationException($"Expected {resultCount} results, and got {givenCount}.");
            }

            for (nuint i = 0; i < resultCount; i++)
            {
                Interop.Check(Interop.kiln_variable_share(given[i], results + i));
            }

            return 0;
        }
        catch (Exception e)
        {
            _failure = ExceptionDispatchInfo.Capture(e);
            return (int)ErrorCode.Cancelled;
        }
    }
}
