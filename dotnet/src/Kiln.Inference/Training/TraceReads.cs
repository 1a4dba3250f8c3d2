using System.Runtime.CompilerServices;

namespace Kiln.Training;

/// <summary>
/// What a traced function read that Kiln itself cannot watch: the modes of modules, and tensors that wrap arrays.
/// </summary>
internal sealed class TraceReads
{
    [ThreadStatic]
    private static TraceReads? s_recording;

    private readonly List<(Module Module, bool IsTraining)> _modes = [];

    // Each is set when its tensor leaves its array. The tensors themselves would keep the arrays alive.
    private readonly HashSet<StrongBox<bool>> _arraysLeft = [];

    public static void NoteMode(Module module, bool isTraining)
    {
        if (s_recording?._modes.Exists(read => ReferenceEquals(read.Module, module)) == false)
        {
            s_recording._modes.Add((module, isTraining));
        }
    }

    public static void NoteArray(ref StrongBox<bool>? wasLeft) =>
        s_recording?._arraysLeft.Add(LazyInitializer.EnsureInitialized(ref wasLeft)!);

    public T Record<T>(Func<T> function)
    {
        TraceReads? outer = s_recording;
        s_recording = this;
        try
        {
            return function();
        }
        finally
        {
            s_recording = outer;
        }
    }

    public bool StillHold() =>
        _modes.TrueForAll(read => read.Module.IsTraining == read.IsTraining) && !_arraysLeft.Any(left => left.Value);

    public void Clear()
    {
        _modes.Clear();
        _arraysLeft.Clear();
    }
}
