using System.Collections.ObjectModel;
using Kiln.Native;

namespace Kiln.Training;

/// <summary>A file of named tensors: safetensors, or what TorchSharp's <c>Module.save()</c> writes.</summary>
public sealed unsafe class Checkpoint : IDisposable
{
    private readonly CheckpointHandle _handle;
    private readonly string[] _names;

    private Checkpoint(CheckpointHandle handle)
    {
        _handle = handle;
        var info = new NativeCheckpointInfo { StructSize = (nuint)sizeof(NativeCheckpointInfo) };
        Interop.Check(Interop.kiln_checkpoint_get_info(handle, ref info));
        HasOptimizer = info.HasOptimizer != 0;
        _names = [.. Enumerable.Range(0, info.TensorCount).Select(index => Entry(index).Name.ToString())];
        Names = Array.AsReadOnly(_names);
        var metadata = new Dictionary<string, string>();
        for (int i = 0; i < info.MetadataCount; i++)
        {
            Interop.Check(Interop.kiln_checkpoint_get_metadata(handle, i, out NativeMetadataEntry entry));
            metadata[entry.Key.ToString()] = entry.Value.ToString();
        }

        Metadata = new ReadOnlyDictionary<string, string>(metadata);
    }

    /// <summary>The names of the tensors, in order, without the optimizer's.</summary>
    public IReadOnlyList<string> Names { get; }

    /// <summary>The text that was saved with them.</summary>
    public IReadOnlyDictionary<string, string> Metadata { get; }

    /// <summary>Whether it holds an optimizer's state, and that of the random numbers.</summary>
    public bool HasOptimizer { get; }

    /// <summary>Writes a safetensors file, whole or not at all.</summary>
    /// <param name="path">The file.</param>
    /// <param name="module">Gives the tensors and their names.</param>
    /// <param name="optimizer">Adds its state and that of the random numbers, so that training can resume.</param>
    /// <param name="metadata">Any text, such as the epoch. Keys that start with <c>kiln.</c> are Kiln's own.</param>
    /// <exception cref="KilnException">The file cannot be written, or the optimizer is another module's.</exception>
    public static void Save(
        string path, Module module, Optimizer? optimizer = null, IReadOnlyDictionary<string, string>? metadata = null)
    {
        _ = module ?? throw new ArgumentNullException(nameof(module));
        using var pins = new Pins();
        NativeString text = pins.PinText(path ?? throw new ArgumentNullException(nameof(path)));
        NativeNamedVariable* state = PinState(module.State(), pins, out nuint count);
        NativeMetadataEntry* entries = PinMetadata(metadata, pins, out nuint entryCount);
        Interop.EnsureLoaded();
        Interop.Check(Interop.kiln_checkpoint_save(
            text.Data, text.Size, state, count, optimizer?.Lend(pins) ?? 0, entries, entryCount));
    }

    /// <summary>Opens a file and restores a module from it, with its optimizer if one is given.</summary>
    /// <returns>The file's metadata.</returns>
    /// <inheritdoc cref="Module.Load" path="/exception"/>
    public static IReadOnlyDictionary<string, string> Load(string path, Module module, Optimizer? optimizer = null)
    {
        using Checkpoint checkpoint = Open(path);
        checkpoint.Restore(module, optimizer);
        return checkpoint.Metadata;
    }

    /// <summary>Reads a whole file, whose format is found from its content.</summary>
    /// <exception cref="KilnException">The file is unreadable or damaged.</exception>
    public static Checkpoint Open(string path)
    {
        using var pins = new Pins();
        NativeString text = pins.PinText(path ?? throw new ArgumentNullException(nameof(path)));
        Interop.EnsureLoaded();
        Interop.Check(Interop.kiln_checkpoint_open(text.Data, text.Size, out CheckpointHandle handle));
        return new(handle);
    }

    /// <summary>A copy of one tensor.</summary>
    /// <exception cref="KeyNotFoundException">It is not among <see cref="Names"/>.</exception>
    public Tensor Read(string name)
    {
        using var pins = new Pins();
        pins.Borrow(_handle);
        return Array.IndexOf(_names, name) is >= 0 and int index
            ? Tensor.CopyOf(Entry(index).Tensor)
            : throw new KeyNotFoundException($"The checkpoint has no tensor named '{name}'.");
    }

    /// <summary>Gives each of a module's tensors the value of its name.</summary>
    /// <param name="module">Its tensors keep their devices and, among floats, their types.</param>
    /// <param name="optimizer">Is restored too, along with the random numbers.</param>
    /// <param name="skip">Names to leave out on both sides, in which each * stands for any text.</param>
    /// <exception cref="KilnException">The message lists every mismatch. Nothing has changed.</exception>
    public void Restore(Module module, Optimizer? optimizer = null, params string[] skip)
    {
        _ = module ?? throw new ArgumentNullException(nameof(module));
        using var pins = new Pins();
        NativeNamedVariable* state = PinState(module.State(), pins, out nuint count);
        NativeString* skipped = pins.PinTexts(skip ?? throw new ArgumentNullException(nameof(skip)));
        nint native = optimizer?.Lend(pins) ?? 0;
        Reclaimer.Run(() =>
            Interop.kiln_checkpoint_restore(_handle, state, count, native, skipped, (nuint)skip.Length));
    }

    /// <summary>Frees the file's contents. What was read or restored stays valid.</summary>
    public void Dispose() => _handle.Dispose();

    internal static NativeNamedVariable* PinState(IReadOnlyDictionary<string, Tensor> state, Pins pins, out nuint count)
    {
        NativeNamedVariable Pin(KeyValuePair<string, Tensor> entry) =>
            new() { Name = pins.PinText(entry.Key), Variable = entry.Value.Lend(pins) };
        return pins.PinAll(state.Select(Pin), out count);
    }

    internal static NativeMetadataEntry* PinMetadata(
        IReadOnlyDictionary<string, string>? metadata, Pins pins, out nuint count)
    {
        NativeMetadataEntry Pin(KeyValuePair<string, string> entry) => new()
        {
            Key = pins.PinText(entry.Key),
            Value = pins.PinText(entry.Value ?? throw new ArgumentException($"The metadata '{entry.Key}' is null.")),
        };
        return pins.PinAll(metadata?.Select(Pin) ?? [], out count);
    }

    private NativeInput Entry(int index)
    {
        Interop.Check(Interop.kiln_checkpoint_get_tensor(_handle, index, out NativeInput entry));
        return entry;
    }
}
