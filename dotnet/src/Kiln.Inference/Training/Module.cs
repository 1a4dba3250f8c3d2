using System.Diagnostics.CodeAnalysis;
using System.Text.RegularExpressions;

namespace Kiln.Training;

/// <summary>
/// A model, or a part of one. Derive from it and override <see cref="Forward"/>. Each field or auto-property that holds
/// a module, a parameter, a buffer or a collection of them is registered under its name, less any leading underscore.
/// A module starts on the CPU, in training mode.
/// </summary>
[SuppressMessage("Naming", "CA1716", Justification = "It is the name that PyTorch and TorchSharp use.")]
public abstract partial class Module
{
    private volatile bool _isTraining = true;

    /// <summary>Whether it is in training mode, in which dropout and batch statistics apply.</summary>
    public bool IsTraining
    {
        get
        {
            TraceReads.NoteMode(this, _isTraining);
            return _isTraining;
        }
    }

    /// <summary>Computes the output. For several inputs or outputs, override <see cref="ForwardMany"/>.</summary>
    /// <exception cref="NotSupportedException">It is not overridden.</exception>
    public virtual Tensor Forward(Tensor input) =>
        throw new NotSupportedException($"{GetType().Name} does not override Forward.");

    /// <summary>Computes all the outputs from all the inputs. By default there is one of each.</summary>
    public virtual IReadOnlyList<Tensor> ForwardMany(params Tensor[] inputs) => inputs is { Length: 1 }
        ? [Forward(inputs[0])]
        : throw new ArgumentException($"{GetType().Name} takes one input, not {inputs?.Length}.", nameof(inputs));

    /// <summary>The parameters of this module and those within it, frozen or not. A shared one comes once.</summary>
    /// <param name="patterns">Names in which each * stands for any text. With none, every name matches.</param>
    /// <exception cref="ArgumentException">A pattern matches no parameter.</exception>
    public IReadOnlyList<Tensor> Parameters(params string[] patterns)
    {
        var named = Members.Of(this).Tensors.FindAll(entry => entry.Tensor.Role == TensorRole.Parameter);
        foreach (string pattern in patterns ?? throw new ArgumentNullException(nameof(patterns)))
        {
            if (!named.Exists(entry => Matches(entry.Name, pattern)))
            {
                string examples = string.Join(", ", named.Take(8).Select(entry => entry.Name));
                throw new ArgumentException(
                    $"No parameter matches '{pattern}'. The first of the {named.Count} names: {examples}.",
                    nameof(patterns));
            }
        }

        var seen = new HashSet<ulong>();
        return [.. named
            .Where(entry => patterns.Length == 0 || patterns.Any(pattern => Matches(entry.Name, pattern)))
            .Select(entry => entry.Tensor)
            .Where(tensor => seen.Add(tensor.Identity))];
    }

    /// <summary>The parameters and buffers themselves, under names such as <c>layer1.0.conv1.weight</c>.</summary>
    /// <exception cref="InvalidOperationException">Two have the same name.</exception>
    public IReadOnlyDictionary<string, Tensor> State()
    {
        var state = new Dictionary<string, Tensor>();
        foreach ((string name, Tensor tensor) in Members.Of(this).Tensors)
        {
            state[name] = !state.ContainsKey(name) ? tensor : throw new InvalidOperationException(
                $"{GetType().Name} has two tensors named '{name}'. Rename one's field, or give it [RegisterAs].");
        }

        return state;
    }

    /// <summary>Puts this module and those within it in training mode.</summary>
    public void Train() => Members.Of(this).Modules.ForEach(module => module.SetTraining(true));

    /// <summary>Puts this module and those within it in evaluation mode.</summary>
    public void Eval() => Members.Of(this).Modules.ForEach(module => module.SetTraining(false));

    /// <summary>Stops gradients reaching some parameters, and clears theirs. Optimizers then skip them.</summary>
    /// <inheritdoc cref="Parameters" path="/param|/exception"/>
    public void Freeze(params string[] patterns)
    {
        foreach (Tensor parameter in Parameters(patterns))
        {
            parameter.Grad = null;
            parameter.RequiresGrad = false;
        }
    }

    /// <summary>Lets gradients reach some parameters again.</summary>
    /// <inheritdoc cref="Parameters" path="/param|/exception"/>
    public void Unfreeze(params string[] patterns)
    {
        foreach (Tensor parameter in Parameters(patterns))
        {
            parameter.RequiresGrad = true;
        }
    }

    /// <summary>Writes <see cref="State"/> as a safetensors file, whole or not at all.</summary>
    /// <exception cref="KilnException">The file cannot be written.</exception>
    public void Save(string path) => Checkpoint.Save(path, this);

    /// <summary>Reads <see cref="State"/> from a safetensors file, or one from TorchSharp's <c>save()</c>.</summary>
    /// <param name="path">The file.</param>
    /// <param name="skip">Names to leave out on both sides, in which each * stands for any text.</param>
    /// <exception cref="KilnException">
    /// The file is unreadable, or does not match. The message lists every mismatch, and nothing has changed.
    /// </exception>
    public void Load(string path, params string[] skip)
    {
        using var checkpoint = Checkpoint.Open(path);
        checkpoint.Restore(this, optimizer: null, skip);
    }

    internal static Tensor Required(Tensor input) => input ?? throw new ArgumentNullException(nameof(input));

    internal static bool Matches(string name, string pattern) => Regex.IsMatch(
        name, $@"^{Regex.Escape(pattern).Replace(@"\*", ".*")}\z", RegexOptions.Singleline);

    /// <summary>What it registers, by name. A value is a module, a tensor or a collection, or is ignored.</summary>
    internal virtual IEnumerable<(string Name, object? Value)> Children() => Members.FieldsOf(this);

    internal virtual void SetTraining(bool training) => _isTraining = training;

    /// <summary>Makes a parameter, for a field to hold.</summary>
    /// <param name="initial">Its first value.</param>
    protected static Tensor CreateParameter(Tensor initial)
    {
        Tensor parameter = Required(initial).Detach();
        parameter.RequiresGrad = true;
        return parameter;
    }

    /// <summary>Makes a buffer, for a field to hold. It is moved and saved with the module, and not trained.</summary>
    /// <param name="initial">Its first value.</param>
    protected static Tensor CreateBuffer(Tensor initial) => Required(initial).Detach().Become(TensorRole.Buffer);
}

/// <summary>The methods that return a module as its own type.</summary>
public static class ModuleExtensions
{
    /// <summary>Moves the parameters, gradients and buffers themselves, so an optimizer keeps working.</summary>
    /// <returns>The same module.</returns>
    /// <exception cref="KilnException">The device is missing or failed.</exception>
    public static T To<T>(this T module, Device device) where T : Module
    {
        Members.Of(module ?? throw new ArgumentNullException(nameof(module))).Tensors
            .ForEach(entry => entry.Tensor.MoveTo(device));
        return module;
    }
}

/// <summary>Gives a module's field or auto-property another name, such as that in a file of weights.</summary>
/// <param name="name">The name. An empty one adds nothing to the names within.</param>
[AttributeUsage(AttributeTargets.Field | AttributeTargets.Property)]
public sealed class RegisterAsAttribute(string name) : Attribute
{
    /// <summary>The name.</summary>
    public string Name { get; } = name;
}
