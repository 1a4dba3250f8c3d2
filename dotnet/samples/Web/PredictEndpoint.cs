using System.Diagnostics;
using Microsoft.AspNetCore.Connections;

namespace Kiln.Samples.Web;

/// <summary><c>POST /predict</c>: admits an upload, checks it, queues it and answers.</summary>
internal sealed partial class PredictEndpoint(
    Settings settings, BatchQueue queue, Metrics metrics, ILogger logger, CancellationToken stopping)
{
    private int _inFlight;

    public int InFlight => Volatile.Read(ref _inFlight);

    public async Task Handle(HttpContext context)
    {
        long start = Stopwatch.GetTimestamp();
        try
        {
            await Predict(context);
            metrics.CountAnswer(Stopwatch.GetElapsedTime(start));
        }
        catch (Exception e) when (e is OperationCanceledException or ConnectionResetException
            || (e is IOException && context.RequestAborted.IsCancellationRequested))
        {
            metrics.CountFailure(StatusCodes.Status499ClientClosedRequest);
            context.Abort();
        }
        catch (RefusalException e)
        {
            await Refuse(context, e.Status, e.Message);
        }
        catch (BadHttpRequestException e)
        {
            await Refuse(context, e.StatusCode, e.Message);
        }
        catch (Exception e) when (!context.Response.HasStarted)
        {
            LogFailure(logger, e);
            await Refuse(context, 500, "The server failed. Its log says why.");
        }
    }

    [LoggerMessage(Level = LogLevel.Error, Message = "A prediction failed.")]
    private static partial void LogFailure(ILogger logger, Exception exception);

    // A request holds its place from before its first byte is read until its last is written. That bounds the memory.
    private async Task Predict(HttpContext context)
    {
        if (!TryEnter())
        {
            throw new RefusalException(503, "The server is busy. Try again in a moment.");
        }

        try
        {
            using var upload = new Upload();
            await upload.Receive(context.Request, settings, stopping);
            long pixels = ImageHeader.CountPixels(upload.Bytes.Span, settings.MaxPixels);
            var job = new Job(context.Request.Query["name"], upload.Bytes, pixels);
            Answer answer = await queue.Run(job, context.RequestAborted);
            await context.Response.WriteAsJsonAsync(answer, context.RequestAborted);
        }
        finally
        {
            Interlocked.Decrement(ref _inFlight);
        }
    }

    private bool TryEnter()
    {
        for (int seen = InFlight; seen < settings.Capacity; seen = InFlight)
        {
            if (Interlocked.CompareExchange(ref _inFlight, seen + 1, seen) == seen)
            {
                return true;
            }
        }

        return false;
    }

    private Task Refuse(HttpContext context, int status, string message)
    {
        metrics.CountFailure(status);
        context.Response.StatusCode = status;
        if (status == StatusCodes.Status503ServiceUnavailable)
        {
            context.Response.Headers.RetryAfter = "1";
        }

        return context.Response.WriteAsJsonAsync(new { Error = message });
    }
}
