using Kiln.Native;

namespace Kiln.Training;

/// <summary>
/// A loss, its gradient and an optimizer's update, fused into one program: on a GPU, one graph launch. The function is
/// called only to be traced: for arguments of new shapes, and after a module's mode, its device or what is frozen has
/// changed. It cannot read its results' elements, and whatever else it reads, such as a number or an array, is fixed
/// at that moment. One thread uses a step at a time.
/// </summary>
public sealed unsafe class CompiledStep : IDisposable
{
    private readonly Optimizer? _optimizer;
    private readonly NativeStepOptions _options;
    private readonly FunctionRelay _relay;
    private readonly TraceReads _reads = new();
    private readonly int _resultCount;
    private StepHandle _handle;

    /// <summary>A step that takes inputs and targets.</summary>
    /// <param name="optimizer">Updates its parameters in each step. With null, a step only computes.</param>
    /// <param name="loss">Gives a loss of one element.</param>
    /// <param name="options">How to compile.</param>
    public CompiledStep(Optimizer? optimizer, Func<Tensor, Tensor, Tensor> loss, StepOptions? options = null)
        : this(optimizer, OfTwo(loss ?? throw new ArgumentNullException(nameof(loss))), 1, options)
    {
    }

    /// <summary>A step with any number of arguments and results.</summary>
    /// <param name="optimizer">Updates its parameters in each step. With null, a step only computes.</param>
    /// <param name="function">Gives the results, of which the first is the loss.</param>
    /// <param name="resultCount">How many it gives.</param>
    /// <param name="options">How to compile.</param>
    public CompiledStep(
        Optimizer? optimizer, Func<IReadOnlyList<Tensor>, IReadOnlyList<Tensor>> function, int resultCount,
        StepOptions? options = null)
    {
        _ = function ?? throw new ArgumentNullException(nameof(function));
        _optimizer = optimizer;
        _resultCount = resultCount > 0
            ? resultCount
            : throw new ArgumentOutOfRangeException(nameof(resultCount), resultCount, "A step needs a result.");
        _relay = new(arguments => _reads.Record(() => function(arguments)));
        Interop.EnsureLoaded();
        Interop.Check(Interop.kiln_step_options_init(out _options, (nuint)sizeof(NativeStepOptions)));
        _options.Precision = options?.Precision ?? _options.Precision;
        _options.OptimizationLevel = options?.OptimizationLevel ?? _options.OptimizationLevel;
        _handle = Create();
    }

    /// <summary>
    /// Takes one step, and gives the loss with no history. No <see cref="Tensor.Grad"/> is read or set. If it throws,
    /// which it does with any exception from the function, nothing has changed.
    /// </summary>
    /// <exception cref="KilnException">An operation cannot take these arguments, or the device failed.</exception>
    /// <exception cref="ObjectDisposedException">The step was disposed.</exception>
    public Tensor Run(params Tensor[] arguments) => RunMany(arguments)[0];

    /// <summary>Takes one step as <see cref="Run"/> does, and gives every result.</summary>
    /// <inheritdoc cref="Run" path="/exception"/>
    public IReadOnlyList<Tensor> RunMany(params Tensor[] arguments)
    {
        _ = arguments ?? throw new ArgumentNullException(nameof(arguments));
        if (_handle.IsClosed)
        {
            throw new ObjectDisposedException(nameof(CompiledStep));
        }

        if (!_reads.StillHold())
        {
            using StepHandle stale = _handle;
            _handle = Create();
            _reads.Clear();
        }

        using var pins = new Pins();
        nint* variables = pins.PinVariables(arguments, out nuint count);
        return Tensor.Make(_resultCount, results => _relay.Finish(Interop.kiln_step_run(
            _handle, _relay.FunctionPointer, null, variables, count, results, (nuint)_resultCount)));
    }

    /// <summary>Frees the programs and their memory. The results of past steps stay valid.</summary>
    public void Dispose() => _handle.Dispose();

    private static Func<IReadOnlyList<Tensor>, IReadOnlyList<Tensor>> OfTwo(Func<Tensor, Tensor, Tensor> loss) =>
        arguments => arguments.Count == 2
            ? [loss(arguments[0], arguments[1])]
            : throw new ArgumentException($"This step takes 2 arguments, not {arguments.Count}.", nameof(arguments));

    private StepHandle Create()
    {
        using var pins = new Pins();
        Interop.Check(Interop.kiln_step_create(_optimizer?.Lend(pins) ?? 0, _options, out StepHandle handle));
        return handle;
    }
}

/// <summary>How to compile a <see cref="CompiledStep"/>.</summary>
public sealed class StepOptions
{
    /// <summary>
    /// The least exact arithmetic allowed. <see cref="Precision.Fp16"/> is mixed precision, with FP32 parameters and a
    /// loss scale. The CPU always uses FP32.
    /// </summary>
    public Precision Precision { get; set; }

    /// <summary>0 by default. 1 and 2 time the kernels, so results may then differ between processes.</summary>
    public int OptimizationLevel { get; set; }
}
