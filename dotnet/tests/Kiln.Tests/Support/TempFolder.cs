namespace Kiln.Tests;

/// <summary>A folder whose name is not ASCII, so that every test with a path also tests its encoding.</summary>
internal sealed class TempFolder : IDisposable
{
    public string Root { get; } = Directory.CreateTempSubdirectory("kiln-模型-").FullName;

    public string this[string name] => Path.Combine(Root, name);

    public void Dispose() => Directory.Delete(Root, recursive: true);
}
