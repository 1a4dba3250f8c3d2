namespace Kiln.Training;

/// <summary>The modes that a traced function asked for. Kiln itself knows only those of its own layers.</summary>
internal sealed class ModeReads
{
    [ThreadStatic]
    private static ModeReads? s_recording;

    private readonly List<(Module Module, bool IsTraining)> _reads = [];

    public static void Note(Module module, bool isTraining)
    {
        if (s_recording?._reads.Exists(read => ReferenceEquals(read.Module, module)) == false)
        {
            s_recording._reads.Add((module, isTraining));
        }
    }

    public T Record<T>(Func<T> function)
    {
        ModeReads? outer = s_recording;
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

    public bool StillHold() => _reads.TrueForAll(read => read.Module.IsTraining == read.IsTraining);

    public void Clear() => _reads.Clear();
}
