using System.Text.Encodings.Web;
using System.Text.Json;
using System.Text.Json.Serialization;

namespace Kiln.Samples.Web;

/// <summary>The JSON for one picture. <paramref name="Batch"/> counts the pictures of its run.</summary>
internal sealed record Answer(
    string? Image, int Width, int Height, IReadOnlyList<Finding> Findings, int Batch, Stages TimingMs, byte[] Overlay)
{
    public static void Configure(JsonSerializerOptions json)
    {
        json.Encoder = JavaScriptEncoder.Default; // ASP.NET's own leaves < and > as they are.
        json.PropertyNamingPolicy = JsonNamingPolicy.SnakeCaseLower;
        json.DefaultIgnoreCondition = JsonIgnoreCondition.WhenWritingNull;
        json.NumberHandling = JsonNumberHandling.AllowNamedFloatingPointLiterals;
        json.Converters.Add(new JsonStringEnumConverter(JsonNamingPolicy.SnakeCaseLower));
    }
}

/// <summary>A region, a detection or a class.</summary>
internal sealed record Finding(int Class, string Label)
{
    public float? Score { get; init; }

    public long? Area { get; init; }

    public float[]? Box { get; init; }
}

/// <summary>Milliseconds. The three stages of a run are this picture's share of it.</summary>
internal sealed record Stages(
    double Queue, double Decode, double Preprocess, double Inference, double Postprocess, double Draw, double Total);
