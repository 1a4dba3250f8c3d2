namespace Kiln.Samples.Web;

/// <summary>The one predictor that every request shares, whatever its task.</summary>
internal sealed class Model(Settings settings) : IDisposable
{
    private const int MostRegions = 100;

    // Leaves out specks, of which a noisy mask can have millions.
    private const int PixelsPerLeastRegion = 100_000;

    public Predictor Predictor { get; } = settings.Predictor.Task switch
    {
        VisionTask.Semantic => Segmenter.Load(settings.Model, settings.Predictor),
        VisionTask.Classify => Classifier.Load(settings.Model, settings.Predictor),
        _ => Detector.Load(settings.Model, settings.Predictor),
    };

    public static IReadOnlyList<Finding> Findings(Prediction prediction) => prediction switch
    {
        Segmentation mask =>
        [
            .. mask.Regions(Math.Max(1, mask.Width * mask.Height / PixelsPerLeastRegion))
                .Take(MostRegions)
                .Select(r => new Finding(r.ClassId, r.Label)
                {
                    Area = r.Area,
                    Box = [r.Bounds.Left, r.Bounds.Top, r.Bounds.Right, r.Bounds.Bottom],
                }),
        ],
        Classification classes => [.. classes.Select(c => new Finding(c.ClassId, c.Label) { Score = c.Score })],
        _ =>
        [
            .. ((Detections)prediction).Select(d => new Finding(d.ClassId, d.Label)
            {
                Score = d.Score,
                Area = d.Mask?.Area(),
                Box = [d.Box.X1, d.Box.Y1, d.Box.X2, d.Box.Y2],
            }),
        ],
    };

    /// <summary>Neighbours in the list share a run if they need the same input size.</summary>
    public IReadOnlyList<Prediction> Predict(IReadOnlyList<Image> images) => Predictor switch
    {
        Segmenter segmenter => segmenter.Segment(images),
        Classifier classifier => classifier.Classify(images),
        _ => ((Detector)Predictor).Detect(images),
    };

    public void Dispose() => Predictor.Dispose();
}
