namespace Kiln.Training;

/// <summary>
/// The JPEG, PNG, BMP and TIFF files under a folder that has a subfolder for each class. A sample is a picture, as
/// floats of <c>[channels, height, width]</c>, and its class. Any number of threads may read it.
/// </summary>
public sealed class ImageFolder : Dataset
{
    private static readonly string[] s_extensions = [".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff"];

    private readonly Classifier _preprocessor;
    private double _minCropArea = 1;

    /// <summary>Lists the files, and reads none yet. Names that start with a dot are left out.</summary>
    /// <param name="path">The folder.</param>
    /// <param name="preprocessing">
    /// How a picture is resized and normalised, exactly as by a <see cref="Classifier"/> with these options. By default
    /// it is stretched to 224x224, in RGB from 0 to 1. <see cref="ColorOrder.Gray"/> gives one channel.
    /// </param>
    /// <exception cref="KilnException">
    /// The folder is unreadable, it has no class, a class has no picture, or an option is wrong.
    /// </exception>
    public ImageFolder(string path, PredictorOptions? preprocessing = null)
    {
        var files = new List<(string Path, int Class)>();
        string[] folders;
        try
        {
            folders = Visible(Directory.GetDirectories(path ?? throw new ArgumentNullException(nameof(path))));
            for (int i = 0; i < folders.Length; i++)
            {
                string[] pictures = [.. Pictures(folders[i])];
                files.AddRange(pictures.Length > 0
                    ? pictures.Select(picture => (picture, i))
                    : throw new KilnException(ErrorCode.File, $"'{folders[i]}' has no JPEG, PNG, BMP or TIFF file."));
            }
        }
        catch (Exception e) when (e is IOException or UnauthorizedAccessException)
        {
            throw new KilnException(ErrorCode.File, $"Cannot list '{path}': {e.Message}", e);
        }

        Classes = folders.Length > 0
            ? Array.AsReadOnly(Array.ConvertAll(folders, folder => Path.GetFileName(folder)))
            : throw new KilnException(ErrorCode.File, $"'{path}' needs a subfolder of pictures for each class.");
        Files = files.AsReadOnly();
        _preprocessor = Preprocessor(preprocessing ?? new());
    }

    /// <summary>The subfolders' names, in ordinal order. A class is an index into them.</summary>
    public IReadOnlyList<string> Classes { get; }

    /// <summary>Each sample's file and class, by class and then by name.</summary>
    public IReadOnlyList<(string Path, int Class)> Files { get; }

    /// <summary>Mirrors half of the pictures from left to right, at random.</summary>
    public bool RandomFlip { get; set; }

    /// <summary>Below 1, the default, each picture is first cut to a random part of at least this much area.</summary>
    /// <exception cref="ArgumentOutOfRangeException">It is not above 0 and at most 1.</exception>
    public double MinCropArea
    {
        get => _minCropArea;
        set => _minCropArea = value is > 0 and <= 1
            ? value
            : throw new ArgumentOutOfRangeException(nameof(value), value, "It must be above 0, and at most 1.");
    }

    /// <inheritdoc/>
    public override int Count => Files.Count;

    /// <inheritdoc/>
    /// <exception cref="KilnException">The file, which the message names, is unreadable or damaged.</exception>
    public override IReadOnlyList<Tensor> GetSample(int index, Random random)
    {
        _ = random ?? throw new ArgumentNullException(nameof(random));
        (string path, int label) = Files[Checked(index)];
        using var image = Image.Load(path);
        double side = Math.Sqrt(1 - (random.NextDouble() * (1 - MinCropArea)));
        int width = (int)Math.Ceiling(side * image.Width), height = (int)Math.Ceiling(side * image.Height);
        Tensor pixels = _preprocessor.Preprocess(
            image.Region(random.Next(image.Width - width + 1), random.Next(image.Height - height + 1), width, height));

        int[] shape = [.. pixels.Shape.Skip(1)];
        float[] elements = (float[])pixels.Elements;
        if (RandomFlip && random.Next(2) == 1)
        {
            for (int row = 0; row < elements.Length; row += shape[2])
            {
                Array.Reverse(elements, row, shape[2]);
            }
        }

        return [Tensor.From(elements, shape), Tensor.From([(long)label])];
    }

    private static string[] Visible(string[] paths) =>
        [.. paths.Where(path => Path.GetFileName(path)[0] != '.').OrderBy(path => path, StringComparer.Ordinal)];

    private static IEnumerable<string> Pictures(string folder) => Visible(Directory.GetFiles(folder))
        .Where(file => s_extensions.Contains(Path.GetExtension(file), StringComparer.OrdinalIgnoreCase))
        .Concat(Visible(Directory.GetDirectories(folder)).SelectMany(Pictures));

    // A classifier that never runs, so that training and deployment share one implementation.
    private static Classifier Preprocessor(PredictorOptions options)
    {
        using var network = new Network();
        int channels = options.Color == ColorOrder.Gray ? 1 : 3;
        NetworkValue image = network.AddInput("image", ElementType.Float32, 1, channels, "height", "width");
        network.AddOutput("logits", image.GlobalAveragePool().Flatten());
        return Classifier.Load(network.SaveToArray(), new()
        {
            Device = Device.Cpu,
            Threads = 1,
            OptimizationLevel = 0,
            InputLayout = TensorLayout.Nchw,
            Preset = options.Preset,
            Resize = options.Resize,
            Interpolation = options.Interpolation,
            Color = options.Color,
            InputSize = options.InputSize,
            Scale = options.Scale,
            Mean = options.Mean,
            Std = options.Std,
            Fill = options.Fill,
            CropFraction = options.CropFraction,
        });
    }
}
