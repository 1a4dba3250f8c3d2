// The variables that the manual's examples use without declaring them. Nothing here is ever run.
#pragma warning disable CS0649, CS8618 // So no field is assigned.

using Kiln;
using Kiln.Training;

namespace Manual;

/// <summary>What every page may use. An example's own variable hides the one here.</summary>
internal class Given
{
    public string[] args;
    public CancellationToken cancellation;

    public Engine engine;
    public EngineContext context;
    public long[] ids, mask;
    public float[] pixels, scores, bias;

    public Detector detector;
    public Detections found;
    public Image image, wafer;
    public ICamera camera;
    public byte[] frame;
    public int width, height, stride;

    public Module model;
    public Optimizer optimizer;
    public Tensor x, y;

    public static void Report(ReadOnlySpan<float> scores) { }
}

internal interface ICamera
{
    bool Read(Span<float> pixels);
}

// What one page adds, or needs with another type. The class is named after the page's path.

internal partial class DocsNetworks
{
    public Network network;
    public new NetworkValue x;
    public NetworkValue limit;
    public float[] filterValues, classValues;
}

internal partial class DocsTraining
{
    public new Tensor pixels;
    public Tensor labels, example;
    public DataLoader loader;
    public CompiledStep step;
    public Device device;
    public string path;
    public int epochs, classes;
}
