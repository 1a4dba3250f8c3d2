using Kiln.Native;
using Kiln.Training;

namespace Kiln;

// Automatic differentiation.
public sealed unsafe partial class Tensor
{
    /// <summary>
    /// Whether gradients flow to it. Setting it makes a tensor a parameter: it stops wrapping its array, if it did, no
    /// scope frees it, and a <see cref="Module"/> that holds it lists it.
    /// </summary>
    /// <exception cref="KilnException">It is changed on a tensor that has a history, or holds no floats.</exception>
    public bool RequiresGrad
    {
        get => _elements is null && Info().RequiresGrad != 0;
        set
        {
            if (value == RequiresGrad)
            {
                return;
            }

            Change(variable => Interop.kiln_variable_set_requires_grad(variable, value ? 1 : 0));
            if (value)
            {
                Become(TensorRole.Parameter);
            }
        }
    }

    /// <summary>What <see cref="Backward"/> has added up, or null. No scope frees it. Set null to clear it.</summary>
    public Tensor? Grad
    {
        get
        {
            if (_elements is not null)
            {
                return null;
            }

            using var pins = new Pins();
            nint gradient;
            Interop.Check(Interop.kiln_variable_get_grad(Lend(pins), &gradient));
            return gradient == 0 ? null : Adopt(gradient, TensorRole.None);
        }

        set
        {
            if (value is not null || _elements is null)
            {
                using var pins = new Pins();
                nint gradient = value?.Lend(pins) ?? 0;
                Change(variable => Interop.kiln_variable_set_grad(variable, gradient));
            }
        }
    }

    /// <summary>Until the result is disposed, operations record no history. It lasts across <c>await</c>.</summary>
    public static IDisposable NoGrad() => new ModeSwitch(TrainModes.NoGrad);

    /// <summary>
    /// Until the result is disposed, the first operation or gradient that gives NaN throws a
    /// <see cref="KilnException"/> that names it. It is slow, and lasts across <c>await</c>.
    /// </summary>
    public static IDisposable DetectAnomalies() => new ModeSwitch(TrainModes.Anomalies);

    /// <summary>The same elements with no history.</summary>
    public Tensor Detach() => Call("detach", [this]);

    /// <summary>Adds this tensor's gradient to the <see cref="Grad"/> of each parameter that it came from.</summary>
    /// <param name="seed">The weight of each element. It may be left out if there is one element.</param>
    /// <param name="keepHistory">Allows another call through the same operations.</param>
    /// <exception cref="KilnException">It depends on no parameter, or its history was already used.</exception>
    public void Backward(Tensor? seed = null, bool keepHistory = false)
    {
        using var pins = new Pins();
        nint result = Lend(pins), weights = seed?.Lend(pins) ?? 0;
        Reclaimer.RunOnce(() => Interop.kiln_variable_backward(result, weights, keepHistory ? 1 : 0));
    }

    /// <summary>This tensor's gradient with respect to each source. No <see cref="Grad"/> changes.</summary>
    /// <param name="sources">Parameters, or results on the way from them.</param>
    /// <param name="seed">The weight of each element. It may be left out if there is one element.</param>
    /// <param name="keepHistory">Allows another call through the same operations.</param>
    /// <returns>A tensor for each source, which is null if this one does not depend on it.</returns>
    /// <exception cref="KilnException">It depends on no parameter, or its history was already used.</exception>
    public IReadOnlyList<Tensor?> Gradients(IEnumerable<Tensor> sources, Tensor? seed = null, bool keepHistory = false)
    {
        using var pins = new Pins();
        nint* variables = pins.PinVariables(sources ?? throw new ArgumentNullException(nameof(sources)), out var count);
        nint result = Lend(pins), weights = seed?.Lend(pins) ?? 0;
        var gradients = (nint*)pins.Pin(new nint[count]);
        Reclaimer.RunOnce(() =>
            Interop.kiln_variable_gradients(result, weights, keepHistory ? 1 : 0, variables, count, gradients));
        return AdoptAll(gradients, (int)count);
    }
}
