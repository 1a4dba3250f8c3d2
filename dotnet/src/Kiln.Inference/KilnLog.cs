using Kiln.Native;

namespace Kiln;

/// <summary>How much a log message matters.</summary>
public enum KilnLogLevel
{
    /// <summary>Detail, such as each new shape.</summary>
    Debug = 1,

    /// <summary>What a load is doing.</summary>
    Info = 2,

    /// <summary>Something that costs time or accuracy, such as a plan that has to be rebuilt, or stale scales.</summary>
    Warning = 3,
}

/// <summary>The process's one logger. Attach and detach at any time, even from inside the logger.</summary>
public static unsafe class KilnLog
{
    private static readonly object s_lock = new();
    private static readonly Interop.LogCallback s_thunk = Write;
    private static volatile Action<KilnLogLevel, string>? s_logger;

    /// <summary>Replaces the logger. A call to the old one that has begun runs to its end.</summary>
    /// <param name="logger">Called on any thread, and perhaps on several at once. What it throws is dropped.</param>
    /// <param name="least">The lowest level to report.</param>
    public static void Attach(Action<KilnLogLevel, string> logger, KilnLogLevel least = KilnLogLevel.Info) =>
        Set(logger ?? throw new ArgumentNullException(nameof(logger)), least);

    /// <summary>Removes the logger, if there is one. A call that has begun runs to its end.</summary>
    public static void Detach() => Set(null, KilnLogLevel.Warning);

    private static void Set(Action<KilnLogLevel, string>? logger, KilnLogLevel least)
    {
        Interop.EnsureLoaded();
        lock (s_lock)
        {
            Interop.Check(Interop.kiln_set_logger(least, logger is null ? null : s_thunk, 0, 0));
            s_logger = logger;
        }
    }

    private static void Write(void* user, KilnLogLevel level, NativeString* message)
    {
        try
        {
            s_logger?.Invoke(level, message->ToString());
        }
        catch (Exception)
        {
            // It cannot cross C, and this thread may have no managed caller to give it to.
        }
    }
}
