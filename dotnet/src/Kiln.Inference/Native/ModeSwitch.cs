namespace Kiln.Native;

/// <summary>Turns a mode on until it is disposed. The native thread follows whichever flow it is running.</summary>
internal sealed class ModeSwitch : IDisposable
{
    private static readonly AsyncLocal<TrainModes> s_modes =
        new(change => _ = Interop.kiln_train_set_modes(change.CurrentValue));

    private TrainModes _added;

    public ModeSwitch(TrainModes mode)
    {
        Interop.EnsureLoaded();
        _added = mode & ~s_modes.Value;
        s_modes.Value |= mode;
    }

    public void Dispose()
    {
        s_modes.Value &= ~_added;
        _added = TrainModes.None;
    }
}
