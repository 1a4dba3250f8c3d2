using System.Collections;
using System.Diagnostics.CodeAnalysis;

namespace Kiln.Training;

/// <summary>Applies modules in turn. They are named 0, 1 and so on, as in PyTorch.</summary>
[SuppressMessage("Naming", "CA1710", Justification = "It is the name that PyTorch and TorchSharp use.")]
public sealed class Sequential : Module, IReadOnlyList<Module>
{
    private readonly List<Module> _modules = [];

    /// <summary>Starts with these modules.</summary>
    public Sequential(params Module[] modules) =>
        Array.ForEach(modules ?? throw new ArgumentNullException(nameof(modules)), Add);

    /// <summary>The number of modules.</summary>
    public int Count => _modules.Count;

    /// <summary>One module. An optimizer or a compiled step that is already made does not see a replacement.</summary>
    public Module this[int index]
    {
        get => _modules[index];
        set => _modules[index] = value ?? throw new ArgumentNullException(nameof(value));
    }

    /// <summary>Appends a module.</summary>
    public void Add(Module module) => _modules.Add(module ?? throw new ArgumentNullException(nameof(module)));

    /// <inheritdoc/>
    public override Tensor Forward(Tensor input) => _modules.Aggregate(Required(input), (x, next) => next.Forward(x));

    /// <inheritdoc/>
    public IEnumerator<Module> GetEnumerator() => _modules.GetEnumerator();

    IEnumerator IEnumerable.GetEnumerator() => GetEnumerator();

    internal override IEnumerable<(string Name, object? Value)> Children() => Members.Numbered(_modules);
}
