namespace Kiln.Samples.Web;

/// <summary>Serves the files of <c>page/</c>, which are embedded in the program.</summary>
internal static class Page
{
    private const string Policy = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        + "img-src 'self' blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

    public static void MapPage(this WebApplication app)
    {
        app.Use((context, next) =>
        {
            context.Response.Headers.ContentSecurityPolicy = Policy;
            context.Response.Headers.XContentTypeOptions = "nosniff";
            return next(context);
        });
        app.MapGet("/", () => Embedded("index.html", "text/html"));
        app.MapGet("/page.css", () => Embedded("page.css", "text/css"));
        app.MapGet("/page.js", () => Embedded("page.js", "text/javascript"));
        app.MapGet("/icon.svg", () => Embedded("icon.svg", "image/svg+xml"));
        app.MapGet("/sample.png", () => Results.File(Sample.Asset("sample.png"), "image/png"));
    }

    private static IResult Embedded(string name, string type) =>
        Results.Stream(typeof(Page).Assembly.GetManifestResourceStream(name)!, $"{type}; charset=utf-8");
}
