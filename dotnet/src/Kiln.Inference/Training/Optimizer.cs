using Kiln.Native;

namespace Kiln.Training;

/// <summary>Updates parameters from their gradients, as PyTorch's does. One thread uses it at a time.</summary>
public abstract unsafe class Optimizer
{
    private readonly OptimizerHandle _handle;
    private readonly List<Tensor> _parameters;

    private protected Optimizer(IEnumerable<Tensor> parameters, NativeOptimizerOptions options)
    {
        _parameters = Listed(parameters);
        using var pins = new Pins();
        nint* variables = pins.PinVariables(_parameters, out nuint count);
        Interop.Check(Interop.kiln_optimizer_create(options, variables, count, out _handle));
    }

    /// <summary>The number of updates so far. A checkpoint keeps it.</summary>
    public long Steps => Info().Steps;

    /// <summary>The learning rate before the schedule. It may be changed between steps, compiled ones too.</summary>
    public double LearningRate
    {
        get => Info().LearningRate;
        set => Interop.Check(Interop.kiln_optimizer_set_learning_rate(_handle, value));
    }

    /// <summary>The learning rate of the next step, after the schedule.</summary>
    public double ScheduledRate => Info().ScheduledRate;

    /// <summary>What a step in mixed precision multiplies the loss by. It falls when the gradients overflow.</summary>
    public double LossScale => Info().LossScale;

    /// <summary>Adds parameters with settings of their own.</summary>
    /// <param name="parameters">Those that it does not have yet.</param>
    /// <param name="rateFactor">Their learning rate, as a multiple of the optimizer's.</param>
    /// <param name="weightDecay">Their weight decay.</param>
    public void AddGroup(IEnumerable<Tensor> parameters, double rateFactor = 1, double weightDecay = 0)
    {
        List<Tensor> added = Listed(parameters);
        using var pins = new Pins();
        nint* variables = pins.PinVariables(added, out nuint count);
        Interop.Check(Interop.kiln_optimizer_add(_handle, variables, count, rateFactor, weightDecay));
        _parameters.AddRange(added);
    }

    /// <summary>Clears every parameter's <see cref="Tensor.Grad"/>.</summary>
    public void ZeroGrad() => Interop.Check(Interop.kiln_optimizer_zero_grad(_handle));

    /// <summary>Scales the gradients so that together their L2 norm is at most <paramref name="maxNorm"/>.</summary>
    /// <returns>The norm before.</returns>
    public double ClipGradients(double maxNorm)
    {
        using var pins = new Pins();
        nint* variables = pins.PinVariables(_parameters, out nuint count);
        Interop.Check(Interop.kiln_variables_clip_grad(variables, count, maxNorm, out double norm));
        return norm;
    }

    /// <summary>Updates each parameter that has a gradient, and advances the schedule.</summary>
    /// <exception cref="KilnException">No parameter has a gradient, or the device failed. None has changed.</exception>
    public void Step() => Reclaimer.Run(() => Interop.kiln_optimizer_step(_handle));

    internal nint Lend(Pins pins) => pins.Borrow(_handle);

    private protected static NativeOptimizerOptions Options(
        OptimizerKind kind, double learningRate, double weightDecay, Schedule? schedule, double maxGradientNorm)
    {
        Interop.EnsureLoaded();
        Interop.Check(Interop.kiln_optimizer_options_init(out var options, (nuint)sizeof(NativeOptimizerOptions)));
        return (schedule?.ApplyTo(options) ?? options) with
        {
            Kind = kind,
            LearningRate = learningRate,
            WeightDecay = weightDecay,
            MaxGradientNorm = maxGradientNorm,
        };
    }

    // Any other tensor would be skipped without a word, or freed by a scope.
    private static List<Tensor> Listed(IEnumerable<Tensor> parameters)
    {
        List<Tensor> listed = [.. parameters ?? throw new ArgumentNullException(nameof(parameters))];
        int index = listed.FindIndex(tensor => tensor?.Role != TensorRole.Parameter);
        if (index < 0)
        {
            return listed;
        }

        string advice = listed[index] is { RequiresGrad: true }
            ? "It is the result of an operation on one, such as To. Detach it, and then set its RequiresGrad."
            : "Set its RequiresGrad.";
        throw new ArgumentException(
            $"Tensor {index}, {listed[index]?.ToString() ?? "null"}, is not a parameter. {advice}", nameof(parameters));
    }

    private NativeOptimizerInfo Info()
    {
        var info = new NativeOptimizerInfo { StructSize = (nuint)sizeof(NativeOptimizerInfo) };
        Interop.Check(Interop.kiln_optimizer_get_info(_handle, ref info));
        return info;
    }
}

/// <summary>Stochastic gradient descent.</summary>
/// <param name="parameters">What to train. Frozen ones are left alone.</param>
/// <param name="learningRate">The rate before the schedule.</param>
/// <param name="momentum">How much of its last update each one keeps.</param>
/// <param name="weightDecay">This much of each parameter is added to its gradient.</param>
/// <param name="nesterov">Uses Nesterov's form of momentum.</param>
/// <param name="schedule">How the rate changes from step to step.</param>
/// <param name="maxGradientNorm">Each step first clips the gradients to this L2 norm, unless it is 0.</param>
public sealed class Sgd(
    IEnumerable<Tensor> parameters, double learningRate, double momentum = 0, double weightDecay = 0,
    bool nesterov = false, Schedule? schedule = null, double maxGradientNorm = 0)
    : Optimizer(parameters, Options(OptimizerKind.Sgd, learningRate, weightDecay, schedule, maxGradientNorm) with
    {
        Momentum = momentum,
        Nesterov = nesterov ? 1 : 0,
    });

/// <summary>Adam, whose weight decay is added to the gradient.</summary>
/// <param name="parameters">What to train. Frozen ones are left alone.</param>
/// <param name="learningRate">The rate before the schedule.</param>
/// <param name="beta1">The decay of the gradient's mean.</param>
/// <param name="beta2">The decay of the mean of its square.</param>
/// <param name="epsilon">Is added to the divisor.</param>
/// <param name="weightDecay">Pulls each parameter towards 0.</param>
/// <param name="schedule">How the rate changes from step to step.</param>
/// <param name="maxGradientNorm">Each step first clips the gradients to this L2 norm, unless it is 0.</param>
public sealed class Adam(
    IEnumerable<Tensor> parameters, double learningRate = 1e-3, double beta1 = 0.9, double beta2 = 0.999,
    double epsilon = 1e-8, double weightDecay = 0, Schedule? schedule = null, double maxGradientNorm = 0)
    : Optimizer(parameters, Options(OptimizerKind.Adam, learningRate, weightDecay, schedule, maxGradientNorm) with
    {
        Beta1 = beta1,
        Beta2 = beta2,
        Epsilon = epsilon,
    });

/// <summary>Adam, with a weight decay that shrinks the parameters directly.</summary>
/// <inheritdoc cref="Adam" path="/param"/>
public sealed class AdamW(
    IEnumerable<Tensor> parameters, double learningRate = 1e-3, double beta1 = 0.9, double beta2 = 0.999,
    double epsilon = 1e-8, double weightDecay = 0.01, Schedule? schedule = null, double maxGradientNorm = 0)
    : Optimizer(parameters, Options(OptimizerKind.AdamW, learningRate, weightDecay, schedule, maxGradientNorm) with
    {
        Beta1 = beta1,
        Beta2 = beta2,
        Epsilon = epsilon,
    });
