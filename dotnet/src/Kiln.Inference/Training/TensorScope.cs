namespace Kiln.Training;

/// <summary>
/// When it is disposed, frees the results of the operations made since it began, in this flow of execution. It never
/// frees a parameter, a buffer, a <see cref="Tensor.Grad"/>, an optimizer's state or a tensor that wraps an array.
/// Using a freed tensor throws <see cref="ObjectDisposedException"/>. Scopes nest, and last across <c>await</c>.
/// </summary>
public sealed class TensorScope : IDisposable
{
    private static readonly AsyncLocal<TensorScope?> s_current = new();

    private readonly TensorScope? _outer;

    // Weak, so that a scope around a whole loop holds on to nothing that the collector could free.
    private readonly List<WeakReference<Tensor>> _tensors = [];
    private int _pruneAt = 1024;
    private volatile bool _ended;

    /// <summary>Begins a scope.</summary>
    public TensorScope()
    {
        _outer = Open(s_current.Value);
        s_current.Value = this;
    }

    /// <summary>Hands a tensor to the scope around this one, or with none, to the garbage collector.</summary>
    /// <returns>The same tensor.</returns>
    public Tensor Keep(Tensor tensor)
    {
        if ((tensor ?? throw new ArgumentNullException(nameof(tensor))).Scope == this)
        {
            tensor.Scope = null;
            Open(_outer)?.Add(tensor);
        }

        return tensor;
    }

    /// <summary>Frees the scope's tensors. What a history still needs of them lives as long as that does.</summary>
    public void Dispose()
    {
        lock (_tensors)
        {
            _ended = true;
            foreach (WeakReference<Tensor> reference in _tensors)
            {
                if (reference.TryGetTarget(out Tensor? tensor) && tensor.Scope == this)
                {
                    tensor.Free();
                }
            }

            _tensors.Clear();
        }

        s_current.Value = Open(s_current.Value);
    }

    internal static Tensor Enter(Tensor tensor)
    {
        Open(s_current.Value)?.Add(tensor);
        return tensor;
    }

    /// <summary>Takes a background task out of the scopes of the flow that started it.</summary>
    internal static void LeaveAll() => s_current.Value = null;

    private static TensorScope? Open(TensorScope? scope)
    {
        while (scope is { _ended: true })
        {
            scope = scope._outer;
        }

        return scope;
    }

    private void Add(Tensor tensor)
    {
        lock (_tensors)
        {
            if (_tensors.Count >= _pruneAt)
            {
                _tensors.RemoveAll(reference => !reference.TryGetTarget(out _));
                _pruneAt = Math.Max(1024, 2 * _tensors.Count);
            }

            tensor.Scope = this;
            _tensors.Add(new(tensor));
        }
    }
}
