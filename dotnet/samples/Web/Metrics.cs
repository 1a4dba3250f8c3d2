using System.Diagnostics;
using System.Globalization;
using System.Text;

namespace Kiln.Samples.Web;

/// <summary>Counts requests and runs, and writes them in Prometheus's text format.</summary>
internal sealed class Metrics
{
    public const string ContentType = "text/plain; version=0.0.4; charset=utf-8";

    private readonly object _gate = new();
    private readonly SortedDictionary<int, long> _requests = new() { [200] = 0, [500] = 0, [503] = 0 };
    private readonly Histogram _seconds = new(0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10);
    private readonly Histogram _batches = new(1, 2, 4, 8, 16, 32, 64);

    public void CountAnswer(TimeSpan time)
    {
        lock (_gate)
        {
            _requests[200]++;
            _seconds.Add(time.TotalSeconds);
        }
    }

    public void CountFailure(int status)
    {
        lock (_gate)
        {
            _requests[status] = _requests.GetValueOrDefault(status) + 1;
        }
    }

    public void CountRun(int pictures)
    {
        lock (_gate)
        {
            _batches.Add(pictures);
        }
    }

    public string Write(int inFlight, int waiting)
    {
        var text = new StringBuilder();
        lock (_gate)
        {
            string name = Declare("kiln_requests_total", "counter", "Uploads by status. 499 is a client that left.");
            foreach ((int status, long count) in _requests)
            {
                text.Append(CultureInfo.InvariantCulture, $"{name}{{code=\"{status}\"}} {count}\n");
            }

            _seconds.Write(text, Declare("kiln_request_seconds", "histogram", "The time of each upload that got 200."));
            _batches.Write(text, Declare("kiln_batch_size", "histogram", "The pictures in each run of the model."));
        }

        using var process = Process.GetCurrentProcess();
        GCMemoryInfo heap = GC.GetGCMemoryInfo();
        long live = heap.HeapSizeBytes - heap.FragmentedBytes;
        Single("kiln_requests_in_flight", "gauge", "Uploads between admission and answer.", inFlight);
        Single("kiln_requests_waiting", "gauge", "Uploads that wait for a worker.", waiting);
        Single("dotnet_heap_bytes", "gauge", "Managed memory in use after the last collection.", live);
        Single("process_resident_memory_bytes", "gauge", "Resident memory, Kiln's included.", process.WorkingSet64);
        Single("process_cpu_seconds_total", "counter", "CPU time.", process.TotalProcessorTime.TotalSeconds);
        return text.ToString();

        string Declare(string name, string type, string help)
        {
            text.Append(CultureInfo.InvariantCulture, $"# HELP {name} {help}\n# TYPE {name} {type}\n");
            return name;
        }

        void Single(string name, string type, string help, double value)
        {
            Declare(name, type, help);
            text.Append(CultureInfo.InvariantCulture, $"{name} {value}\n");
        }
    }
}
