using Kiln.Native;

namespace Kiln.Training;

/// <summary>
/// What an optimizer multiplies its learning rate by, from the number of its steps. Each kind starts once a warm-up
/// has risen linearly to 1.
/// </summary>
public sealed class Schedule
{
    private readonly ScheduleKind _kind;
    private readonly long _steps;
    private readonly double _factor;
    private readonly long _warmupSteps;

    private Schedule(ScheduleKind kind, long steps, double factor, long warmupSteps) =>
        (_kind, _steps, _factor, _warmupSteps) = (kind, steps, factor, warmupSteps);

    /// <summary>Stays at 1 after the warm-up.</summary>
    public static Schedule Warmup(long warmupSteps) => new(ScheduleKind.Constant, 0, 0, warmupSteps);

    /// <summary>Multiplies by <paramref name="factor"/> again after every <paramref name="period"/> steps.</summary>
    public static Schedule Step(long period, double factor = 0.1, long warmupSteps = 0) =>
        new(ScheduleKind.Step, period, factor, warmupSteps);

    /// <summary>Falls in a line until <paramref name="totalSteps"/>, which counts the warm-up.</summary>
    public static Schedule Linear(long totalSteps, double finalFactor = 0, long warmupSteps = 0) =>
        new(ScheduleKind.Linear, totalSteps, finalFactor, warmupSteps);

    /// <summary>Falls along half a cosine until <paramref name="totalSteps"/>, which counts the warm-up.</summary>
    public static Schedule Cosine(long totalSteps, double finalFactor = 0, long warmupSteps = 0) =>
        new(ScheduleKind.Cosine, totalSteps, finalFactor, warmupSteps);

    internal NativeOptimizerOptions ApplyTo(NativeOptimizerOptions options) => options with
    {
        Schedule = _kind,
        ScheduleSteps = _steps,
        ScheduleFactor = _factor,
        WarmupSteps = _warmupSteps,
    };
}
