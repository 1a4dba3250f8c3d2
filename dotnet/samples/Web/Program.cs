using System.Net.Sockets;
using Kiln.Samples.Web;

try
{
    if (args.Contains("--help") || args.Contains("-h"))
    {
        Console.WriteLine(Settings.Usage);
        return 0;
    }

    await Serve(new Settings(args));
    return 0;
}
catch (Exception e) when (e is KilnException or FormatException or IOException or SocketException)
{
    Console.Error.WriteLine($"error: {e.Message}");
    return e is KilnException { Code: ErrorCode.Device or ErrorCode.OutOfMemory or ErrorCode.NativeLibrary } ? 3 : 2;
}

static async Task Serve(Settings settings)
{
    using var model = new Model(settings);
    await using WebApplication app = CreateHost(settings);
    var metrics = new Metrics();
    var queue = new BatchQueue(model.Predictor.BatchSize, settings.MaxPixels, settings.MaxDelay);
    using var workers = new Workers(settings.Workers, queue, model, metrics);
    var predict = new PredictEndpoint(settings, queue, metrics, app.Logger, app.Lifetime.ApplicationStopping);

    app.MapPage();
    app.MapPost("/predict", predict.Handle);
    app.MapGet("/info", () => new
    {
        Model = Path.GetFileName(settings.Model),
        model.Predictor.Task,
        Device = model.Predictor.Device.ToString(),
        model.Predictor.DeviceName,
        model.Predictor.Precision,
        Batch = model.Predictor.BatchSize,
        settings.MaxBytes,
        settings.MaxPixels,
    });
    app.MapGet("/healthz", () =>
        workers.DeviceFailed ? Results.Text("the device failed\n", statusCode: 503) : Results.Text("ok\n"));
    app.MapGet("/metrics", () => Results.Text(metrics.Write(predict.InFlight, queue.Count), Metrics.ContentType));

    // The host then waits for the requests in flight, and only after that are the workers and the model disposed.
    app.Lifetime.ApplicationStopping.Register(queue.StopDelaying);
    await app.StartAsync();
    Console.WriteLine($"Model:  {settings.Model}, in batches of up to {model.Predictor.BatchSize}");
    Console.WriteLine($"Device: {model.Predictor.Device} ({model.Predictor.DeviceName}), {model.Predictor.Precision}");
    Console.WriteLine($"Listening on {app.Urls.Single()} (Ctrl+C stops it)");
    await app.WaitForShutdownAsync();
}

// An empty builder reads no environment variable or settings file, so only --listen can open it to a network.
static WebApplication CreateHost(Settings settings)
{
    WebApplicationBuilder builder = WebApplication.CreateEmptyBuilder(new());
    builder.WebHost.UseKestrelCore().ConfigureKestrel(kestrel =>
    {
        kestrel.Listen(settings.Listen);

        // Upload has these limits. Kestrel's own would close the connection before a client could read the reason.
        kestrel.Limits.MaxRequestBodySize = null;
        kestrel.Limits.MinRequestBodyDataRate = null;
        kestrel.Limits.MinResponseDataRate = new(bytesPerSecond: 16_384, gracePeriod: TimeSpan.FromSeconds(10));
    });
    builder.Services.AddRoutingCore().ConfigureHttpJsonOptions(json => Answer.Configure(json.SerializerOptions));
    builder.Logging
        .AddConsole(console => console.LogToStandardErrorThreshold = LogLevel.Trace)
        .SetMinimumLevel(LogLevel.Warning)
        .AddFilter("Microsoft.Extensions.Hosting", LogLevel.Critical); // A port in use is reported above, in one line.
    return builder.Build();
}
