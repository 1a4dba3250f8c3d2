using System.Diagnostics;

namespace Kiln.Samples;

/// <summary>Shows a training run's progress, and plots its loss.</summary>
/// <param name="total">The run's number of steps.</param>
/// <param name="first">How many were taken before it was resumed.</param>
internal sealed class Progress(int total, int first = 0)
{
    private const int BarWidth = 30;
    private const int Left = 64, Right = 780, Top = 44, Bottom = 396;

    private readonly List<double> _losses = [];
    private readonly Stopwatch _clock = Stopwatch.StartNew();
    private double _shownAt;

    /// <summary>Redraws the bar. Where the output is no terminal, it writes a line for each tenth of the run.</summary>
    public void Step(double loss)
    {
        _losses.Add(loss);
        int done = first + _losses.Count;
        double seconds = _clock.Elapsed.TotalSeconds;
        bool due = Console.IsOutputRedirected
            ? 10L * done / total != 10L * (done - 1) / total
            : seconds - _shownAt > 0.1 || done == total;
        if (due)
        {
            _shownAt = seconds;
            string bar = new string('#', (int)((long)BarWidth * done / total)).PadRight(BarWidth, '.');
            string time = done == total
                ? $"took {seconds:F1} s"
                : $"{seconds / _losses.Count * (total - done):F0} s left";
            Console.Write($"[{bar}] {done}/{total}  loss {Smoothed(_losses.Count - 1):F4}  {time,-14}");
            Console.Write(Console.IsOutputRedirected || done == total ? '\n' : '\r');
        }
    }

    /// <summary>Writes an SVG file of each step's loss and its running mean, on a logarithmic scale.</summary>
    public void Plot(string path, string title)
    {
        int[] steps = [.. Enumerable.Range(0, _losses.Count).Where(i => _losses[i] > 0 && double.IsFinite(_losses[i]))];
        if (steps.Length == 0)
        {
            return;
        }

        int low = (int)Math.Floor(Math.Log10(steps.Min(i => _losses[i])));
        int high = Math.Max(low + 1, (int)Math.Ceiling(Math.Log10(steps.Max(i => _losses[i]))));
        double X(double step) => Left + ((Right - Left) * step / total);
        double Y(double power) => Bottom - ((Bottom - Top) * (power - low) / (high - low));
        string Curve(Func<int, double> loss, string colour, int width) =>
            $"<polyline fill='none' stroke='{colour}' stroke-width='{width}' points='" +
            string.Join(' ', steps.Select(i => $"{X(first + i + 1):F1},{Y(Math.Log10(loss(i))):F1}")) + "'/>";
        static string Label(double x, double y, string anchor, object text) =>
            $"<text x='{x:F1}' y='{y:F1}' text-anchor='{anchor}'>{text}</text>";

        File.WriteAllLines(path,
        [
            "<svg xmlns='http://www.w3.org/2000/svg' width='810' height='444' font-family='sans-serif' font-size='13'>",
            "<rect width='810' height='444' fill='white'/>",
            Label(Left, 24, "start", $"{title}: the loss of each step, and its running mean"),
            .. Enumerable.Range(low, high - low + 1).Select(power =>
                $"<path d='M{Left} {Y(power):F1}H{Right}' stroke='#ddd'/>" +
                Label(Left - 8, Y(power) + 4, "end", $"{Math.Pow(10, power):G3}")),
            .. Enumerable.Range(0, 5).Select(quarter => (long)total * quarter / 4)
                .Select(step => Label(X(step), Bottom + 18, "middle", step)),
            Label((Left + Right) / 2, Bottom + 38, "middle", "step"),
            Curve(i => _losses[i], "#a9c8e8", 1),
            Curve(Smoothed, "#174f8a", 2),
            "</svg>",
        ]);
        Console.WriteLine($"Wrote {path}");
    }

    private double Smoothed(int last)
    {
        int count = Math.Min(last + 1, Math.Max(1, total / 40));
        return _losses.GetRange(last + 1 - count, count).Average();
    }
}
