using System.Globalization;
using System.Text;

namespace Kiln.Samples.Web;

/// <summary>A Prometheus histogram. Its owner locks it.</summary>
internal sealed class Histogram(params double[] bounds)
{
    private readonly long[] _atMost = new long[bounds.Length];
    private long _count;
    private double _sum;

    public void Add(double value)
    {
        for (int i = 0; i < bounds.Length; i++)
        {
            _atMost[i] += value <= bounds[i] ? 1 : 0;
        }

        _count++;
        _sum += value;
    }

    public void Write(StringBuilder text, string name)
    {
        for (int i = 0; i < bounds.Length; i++)
        {
            text.Append(CultureInfo.InvariantCulture, $"{name}_bucket{{le=\"{bounds[i]}\"}} {_atMost[i]}\n");
        }

        text.Append(CultureInfo.InvariantCulture, $"{name}_bucket{{le=\"+Inf\"}} {_count}\n");
        text.Append(CultureInfo.InvariantCulture, $"{name}_sum {_sum}\n{name}_count {_count}\n");
    }
}
