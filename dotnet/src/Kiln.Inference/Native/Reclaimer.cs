using Kiln.Training;

namespace Kiln.Native;

/// <summary>
/// Frees forgotten tensors. The garbage collector cannot see their size, and would start too late by itself.
/// </summary>
internal static class Reclaimer
{
    private const long LeastGrowth = 32 << 20;

    // A variable's history costs about this much on the host, however few elements it has.
    private const long HandleBytes = 2048;

    private static long s_limit = LeastGrowth;

    /// <summary>Makes a native call that may allocate, and throws its failure.</summary>
    /// <param name="call">It is made again if memory runs out, so it must change nothing when it fails.</param>
    public static void Run(Func<int> call)
    {
        if (Weight() is long weight && weight > Interlocked.Read(ref s_limit))
        {
            Reclaim(weight);
        }

        int status = call();
        if (status == (int)ErrorCode.OutOfMemory)
        {
            Collect(GC.MaxGeneration);
            status = call();
        }

        Interop.Check(status);
    }

    /// <summary>The same for a gradient, which uses up its history and so cannot be tried again.</summary>
    public static void RunOnce(Func<int> call)
    {
        // Where memory might run out, a collection is short beside the work.
        if (Weight() > 1L << 30)
        {
            Collect(1);
        }

        Interop.Check(call());
    }

    /// <summary>Collects everything, and forgets how much used to be alive.</summary>
    public static void Reset()
    {
        Collect(GC.MaxGeneration);
        SetLimit(least: 0);
    }

    private static void Collect(int generation)
    {
        GC.Collect(generation);
        GC.WaitForPendingFinalizers();
    }

    private static void Reclaim(long before)
    {
        // A full collection takes as long as the program's own heap is large, and most tensors die young.
        Collect(1);
        if (Weight() > before / 2)
        {
            Collect(GC.MaxGeneration);
        }

        // The limit falls slowly, since a collection between two steps finds far less alive than one within a step.
        SetLimit(least: Interlocked.Read(ref s_limit) / 4 * 3);
    }

    private static void SetLimit(long least)
    {
        long alive = Weight();
        Interlocked.Exchange(ref s_limit, Math.Max(alive + Math.Max(alive, LeastGrowth), least));
    }

    private static long Weight() => TensorMemory.Of().InUse + (VariableHandle.Count * HandleBytes);
}
