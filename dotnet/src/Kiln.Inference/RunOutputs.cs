using System.Collections;
using Kiln.Native;

namespace Kiln;

/// <summary>
/// The outputs of one run, in the model's order. Each is copied into a managed <see cref="Tensor"/> when you first
/// ask for it, and that tensor stays valid for good. Disposing frees the outputs that you never asked for.
/// </summary>
public sealed class RunOutputs : IReadOnlyList<Tensor>, IDisposable
{
    private readonly object _lock = new();
    private readonly IReadOnlyList<TensorInfo> _infos;
    private readonly TensorHandle[] _handles;
    private readonly Tensor?[] _tensors;
    private bool _disposed;

    internal RunOutputs(IReadOnlyList<TensorInfo> infos, TensorHandle[] handles)
    {
        _infos = infos;
        _handles = handles;
        _tensors = new Tensor?[handles.Length];
    }

    /// <summary>The number of outputs.</summary>
    public int Count => _handles.Length;

    /// <summary>The output at this position.</summary>
    /// <exception cref="ArgumentOutOfRangeException">The model has no such output.</exception>
    /// <exception cref="ObjectDisposedException">The outputs were disposed.</exception>
    public Tensor this[int index]
    {
        get
        {
            if (index < 0 || index >= Count)
            {
                throw new ArgumentOutOfRangeException(nameof(index), index, $"The model's outputs are {Names}.");
            }

            lock (_lock)
            {
                if (_disposed)
                {
                    throw new ObjectDisposedException(nameof(RunOutputs));
                }

                Tensor tensor = _tensors[index] ??= Tensor.CopyOf(_handles[index]);
                _handles[index].Dispose();
                return tensor;
            }
        }
    }

    /// <summary>The output with this name.</summary>
    /// <exception cref="KeyNotFoundException">The model has no such output.</exception>
    /// <exception cref="ObjectDisposedException">The outputs were disposed.</exception>
    public Tensor this[string name]
    {
        get
        {
            _ = name ?? throw new ArgumentNullException(nameof(name));
            for (int index = 0; index < Count; index++)
            {
                if (_infos[index].Name == name)
                {
                    return this[index];
                }
            }

            throw new KeyNotFoundException($"The model has no output '{name}'. Its outputs are {Names}.");
        }
    }

    private string Names => string.Join(", ", _infos.Select(info => $"'{info.Name}'"));

    /// <inheritdoc/>
    public IEnumerator<Tensor> GetEnumerator() => Enumerable.Range(0, Count).Select(i => this[i]).GetEnumerator();

    IEnumerator IEnumerable.GetEnumerator() => GetEnumerator();

    /// <summary>Frees the outputs that were never read. Tensors that you already hold stay valid.</summary>
    public void Dispose()
    {
        lock (_lock)
        {
            _disposed = true;
            Array.ForEach(_handles, handle => handle.Dispose());
        }
    }
}
