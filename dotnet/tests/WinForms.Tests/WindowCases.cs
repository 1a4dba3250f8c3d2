using System.Drawing;

namespace WinForms.Tests;

/// <summary>Each case runs on the UI thread, and writes to the working folder.</summary>
internal static class WindowCases
{
    private static readonly string s_model = Program.Asset("defects.onnx");
    private static readonly string s_sample = Program.Asset("sample.png");

    public static async Task ShowsTheOverlay(MainForm form)
    {
        Task opening = form.OpenAsync(s_sample);
        Require(!opening.IsCompleted && !form.OpenButton.Enabled, "the UI thread is free during the run");
        await opening;
        Require(form.OpenButton.Enabled && form.Message.Text.Contains("defects cover 2.7"), form.Message.Text);

        using var image = Kiln.Image.Load(s_sample);
        using var segmenter = Kiln.Segmenter.Load(s_model, new() { Precision = Kiln.Precision.Fp16 });
        using Kiln.Segmentation result = segmenter.Segment(image);
        using Kiln.Image overlay = result.Overlay(image);
        Require(Rgb((Bitmap)form.Picture.Image).SequenceEqual(overlay.ToArray()), "the window shows the overlay");
    }

    public static async Task ReportsBadFiles(MainForm form)
    {
        File.WriteAllText("文本.png", "not a picture");
        File.WriteAllBytes("截断.png", [.. File.ReadAllBytes(s_sample).Take(1000)]);
        await form.OpenAsync(s_sample);
        foreach (string path in new[] { "文本.png", "截断.png", "没有.png", Environment.CurrentDirectory })
        {
            await form.OpenAsync(path);
            Require(form.Message.Text.StartsWith("cannot ", StringComparison.Ordinal), form.Message.Text);
            Require(form.Message.Text.Contains(path), form.Message.Text);
            Require(form.Picture.Image is null && form.OpenButton.Enabled, "the window is empty and ready");
        }

        // Its rows need padding in a bitmap.
        using (var image = Kiln.Image.Load(s_sample))
        {
            image.Region(0, 0, 201, 57).Save("小.jpg");
        }

        await form.OpenAsync("小.jpg");
        Require(form.Picture.Image?.Size == new Size(201, 57), form.Message.Text);
    }

    public static async Task ClosesDuringARun(MainForm form)
    {
        Task opening = form.OpenAsync(s_sample);
        form.Close();
        Require(form.IsDisposed && !opening.IsCompleted, "the window closes at once");
        await opening;
        Require(form.Picture.Image is null, "the result is dropped");

        // As the sample ends, it disposes the finder, whatever step that has reached.
        for (int delay = 0; delay < 100; delay += 10)
        {
            Task<Finding> finding;
            using (var finder = new DefectFinder(s_model))
            {
                finding = finder.FindAsync(s_sample);
                Thread.Sleep(delay);
            }

            await Task.WhenAny(finding);
            Require(finding.Exception?.InnerException is null or OperationCanceledException, $"{finding.Exception}");
        }
    }

    private static IEnumerable<byte> Rgb(Bitmap bitmap) =>
        from y in Enumerable.Range(0, bitmap.Height)
        from x in Enumerable.Range(0, bitmap.Width)
        let color = bitmap.GetPixel(x, y)
        from value in new[] { color.R, color.G, color.B }
        select value;

    private static void Require(bool holds, string claim)
    {
        if (!holds)
        {
            throw new InvalidOperationException($"Failed: {claim}");
        }
    }
}
