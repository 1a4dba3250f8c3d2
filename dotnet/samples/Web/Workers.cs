namespace Kiln.Samples.Web;

/// <summary>
/// Decodes, runs and draws batches. These calls block, so they get threads of their own, and the thread pool stays free
/// to answer health checks and to refuse overload. Whatever goes wrong with a picture fails its job alone.
/// </summary>
internal sealed class Workers : IDisposable
{
    private readonly BatchQueue _queue;
    private readonly Model _model;
    private readonly Metrics _metrics;
    private readonly List<Thread> _threads;
    private volatile bool _deviceFailed;

    public Workers(int count, BatchQueue queue, Model model, Metrics metrics)
    {
        (_queue, _model, _metrics) = (queue, model, metrics);
        _threads = [.. Enumerable.Range(0, count).Select(i => new Thread(Work) { Name = $"Worker {i}" })];
        _threads.ForEach(thread => thread.Start());
    }

    /// <summary>Whether a run has failed in the GPU or its driver, and none has succeeded since.</summary>
    public bool DeviceFailed => _deviceFailed;

    public void Dispose()
    {
        _queue.Close();
        _threads.ForEach(thread => thread.Join());
    }

    private static Picture? Decode(Job job)
    {
        try
        {
            TimeSpan queued = job.Age;
            Image image = Image.Decode(job.File.Span);
            return new(job, image, queued, job.Age - queued);
        }
        catch (Exception e)
        {
            job.Result.SetException(e switch
            {
                KilnException { Code: ErrorCode.InvalidArgument } => new RefusalException(400, e.Message),
                KilnException { Code: ErrorCode.Unsupported } => new RefusalException(415, e.Message),
                _ => e,
            });
            return null;
        }
    }

    private static void Finish(Picture picture, Prediction prediction, int batch)
    {
        Job job = picture.Job;
        try
        {
            TimeSpan start = job.Age;
            IReadOnlyList<Finding> findings = Model.Findings(prediction);
            using Image overlay = prediction.Overlay(picture.Image);
            byte[] jpeg = Jpeg.Encode(overlay);
            Timing run = prediction.Timing;
            var stages = new Stages(
                Ms(picture.Queued), Ms(picture.Decoding), Ms(run.Preprocess), Ms(run.Inference), Ms(run.Postprocess),
                Ms(job.Age - start), Ms(job.Age));
            job.Result.SetResult(new(job.Name, prediction.Width, prediction.Height, findings, batch, stages, jpeg));
        }
        catch (Exception e)
        {
            job.Result.SetException(e);
        }
        finally
        {
            (prediction as IDisposable)?.Dispose();
        }
    }

    private static double Ms(TimeSpan time) => Math.Round(time.TotalMilliseconds, 3);

    private void Work()
    {
        while (_queue.Take() is { } jobs)
        {
            // Pictures of one size must be neighbours to share a run.
            List<Picture> pictures =
                [.. jobs.Select(Decode).OfType<Picture>().OrderBy(p => (p.Image.Width, p.Image.Height))];
            if (pictures.Count > 0)
            {
                Run(pictures);
            }

            pictures.ForEach(picture => picture.Image.Dispose());
        }
    }

    private void Run(List<Picture> pictures)
    {
        IReadOnlyList<Prediction> predictions;
        try
        {
            predictions = _model.Predict([.. pictures.Select(picture => picture.Image)]);
            _deviceFailed = false;
        }
        catch (Exception) when (pictures.Count > 1)
        {
            pictures.ForEach(picture => Run([picture]));
            return;
        }
        catch (Exception e)
        {
            if (e is KilnException { Code: ErrorCode.Device })
            {
                _deviceFailed = true;
            }

            pictures[0].Job.Result.SetException(
                e is KilnException { Code: ErrorCode.InvalidArgument } ? new RefusalException(422, e.Message) : e);
            return;
        }

        // The predictor decides which pictures share a run, and gives all of those the very same times.
        foreach (var run in pictures.Zip(predictions).GroupBy(pair => pair.Second.Timing))
        {
            int size = run.Count();
            _metrics.CountRun(size);
            foreach ((Picture picture, Prediction prediction) in run)
            {
                Finish(picture, prediction, size);
            }
        }
    }

    private sealed record Picture(Job Job, Image Image, TimeSpan Queued, TimeSpan Decoding);
}
