using System.Runtime.CompilerServices;

namespace Kiln.Tests;

internal sealed class AssertionException(string message) : Exception(message);

internal sealed class SkipException(string reason) : Exception(reason);

internal static class Assert
{
    public static void True(bool condition, [CallerArgumentExpression(nameof(condition))] string message = "")
    {
        if (!condition)
        {
            throw new AssertionException(message);
        }
    }

    public static void Equal<T>(T expected, T actual) =>
        True(EqualityComparer<T>.Default.Equals(expected, actual), $"expected {expected}, got {actual}");

    public static void Near(double expected, double actual, double tolerance = 1e-3) =>
        True(Math.Abs(expected - actual) <= tolerance, $"expected {expected} within {tolerance}, got {actual}");

    public static void Near(Box expected, Box actual, double tolerance = 1e-3) => True(
        new[] { expected.X1 - actual.X1, expected.Y1 - actual.Y1, expected.X2 - actual.X2, expected.Y2 - actual.Y2 }
            .All(difference => Math.Abs(difference) <= tolerance),
        $"expected {expected} within {tolerance}, got {actual}");

    public static void Near(double[] expected, Tensor actual, double tolerance = 1e-5) => True(
        expected.Length == actual.Length
            && expected.Zip(actual.Doubles()).All(pair => Math.Abs(pair.First - pair.Second) <= tolerance),
        $"expected {string.Join(' ', expected)} within {tolerance}, got {actual.ToText()}");

    public static void Near(Tensor expected, Tensor actual, double tolerance = 1e-5)
    {
        Sequence([.. expected.Shape], actual.Shape);
        Near(expected.Doubles(), actual, tolerance);
    }

    public static void Sequence<T>(T[] expected, IEnumerable<T> actual) =>
        True(expected.SequenceEqual(actual), $"expected {string.Join(' ', expected)}, got {string.Join(' ', actual)}");

    public static void Contains(string part, string text) =>
        True(text.Contains(part, StringComparison.Ordinal), $"expected '{part}' in: {text}");

    /// <summary>Requires exactly this type of exception, with <paramref name="part"/> in its message.</summary>
    public static T Throws<T>(Action action, string part = "") where T : Exception
    {
        try
        {
            action();
        }
        catch (T e) when (e.GetType() == typeof(T))
        {
            Contains(part, e.Message);
            return e;
        }

        throw new AssertionException($"expected {typeof(T).Name}, and nothing was thrown");
    }

    public static void Fails(ErrorCode code, Action action, string part = "") =>
        Equal(code, Throws<KilnException>(action, part).Code);
}
