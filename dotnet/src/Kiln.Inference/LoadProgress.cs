namespace Kiln;

/// <summary>How far the loading of an engine has come.</summary>
/// <param name="stage">What Kiln is doing.</param>
/// <param name="done">The steps of this stage that are finished.</param>
/// <param name="total">The steps in this stage.</param>
public readonly struct LoadProgress(string stage, int done, int total)
{
    /// <summary>What Kiln is doing, as text to show.</summary>
    public string Stage { get; } = stage;

    /// <summary>The steps of this stage that are finished.</summary>
    public int Done { get; } = done;

    /// <summary>The steps in this stage.</summary>
    public int Total { get; } = total;

    /// <summary>The stage, then <c>done/total</c>.</summary>
    public override string ToString() => $"{Stage} {Done}/{Total}";
}
