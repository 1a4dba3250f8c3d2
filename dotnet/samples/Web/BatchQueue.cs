namespace Kiln.Samples.Web;

/// <summary>
/// Joins waiting jobs into batches, in the order of their arrival. A batch has at most <paramref name="mostPixels"/>,
/// so that it needs no more memory than the largest picture would alone.
/// </summary>
internal sealed class BatchQueue(int mostJobs, long mostPixels, TimeSpan delay)
{
    private readonly List<Job> _waiting = [];
    private TimeSpan _delay = delay;
    private bool _closed;

    public int Count
    {
        get
        {
            lock (_waiting)
            {
                return _waiting.Count;
            }
        }
    }

    /// <summary>Cancelling withdraws a job that still waits. One that a worker has taken runs to its end.</summary>
    public async Task<Answer> Run(Job job, CancellationToken cancellation)
    {
        Change(() =>
        {
            ObjectDisposedException.ThrowIf(_closed, this);
            _waiting.Add(job);
        });
        using CancellationTokenRegistration withdrawal = cancellation.Register(() => Change(() =>
        {
            if (_waiting.Remove(job))
            {
                job.Result.SetCanceled(cancellation);
            }
        }));
        return await job.Result.Task;
    }

    /// <summary>Blocks until a batch is full or its oldest job has waited enough. Null means no more work.</summary>
    public List<Job>? Take()
    {
        lock (_waiting)
        {
            while (_waiting.Count > 0 || !_closed)
            {
                if (_waiting.Count == 0)
                {
                    Monitor.Wait(_waiting);
                    continue;
                }

                int count = CountThatFit();
                TimeSpan left = _delay - _waiting[0].Age;
                if (count == mostJobs || count < _waiting.Count || left <= TimeSpan.Zero)
                {
                    List<Job> batch = _waiting.GetRange(0, count);
                    _waiting.RemoveRange(0, count);
                    return batch;
                }

                Monitor.Wait(_waiting, (int)Math.Ceiling(left.TotalMilliseconds));
            }

            return null;
        }
    }

    public void StopDelaying() => Change(() => _delay = TimeSpan.Zero);

    /// <summary>Takes no more jobs. Those that wait still run.</summary>
    public void Close() => Change(() => (_closed, _delay) = (true, TimeSpan.Zero));

    private int CountThatFit()
    {
        int count = 1;
        long pixels = _waiting[0].Pixels;
        while (count < Math.Min(mostJobs, _waiting.Count) && (pixels += _waiting[count].Pixels) <= mostPixels)
        {
            count++;
        }

        return count;
    }

    private void Change(Action change)
    {
        lock (_waiting)
        {
            change();
            Monitor.PulseAll(_waiting);
        }
    }
}
