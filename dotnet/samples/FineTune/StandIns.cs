namespace Kiln.Samples;

/// <summary>Temporary files for <c>--quick</c>: random weights, and noisy pictures of three colours.</summary>
internal sealed class StandIns : IDisposable
{
    private const int Side = 56;

    private readonly DirectoryInfo _folder = Directory.CreateTempSubdirectory("kiln-");

    public StandIns(int width)
    {
        new ResNet18(classes: 1000, width).Save(Weights);
        var random = new Random(1);
        string[] colours = ["red", "green", "blue"];
        for (int i = 0; i < 60; i++)
        {
            int channel = i % 3;
            byte[] pixels = [.. Enumerable.Range(0, 3 * Side * Side)
                .Select(at => (byte)(random.Next(128) + (at % 3 == channel ? 128 : 0)))];
            DirectoryInfo folder = Directory.CreateDirectory(Path.Combine(Images, colours[channel]));
            Image.Wrap(pixels, Side, Side, 0, PixelFormat.Rgb8).Save(Path.Combine(folder.FullName, $"{i}.png"));
        }
    }

    public string Weights => Path.Combine(_folder.FullName, "weights.safetensors");

    public string Images => Path.Combine(_folder.FullName, "images");

    public void Dispose() => _folder.Delete(recursive: true);
}
