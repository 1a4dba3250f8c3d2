namespace Kiln;

// Operators, and functions of each element.
public sealed partial class Tensor
{
    /// <summary>Adds element by element, with broadcasting.</summary>
    public static Tensor operator +(Tensor a, Tensor b) => Call("add", [a, b]);

    /// <inheritdoc cref="operator +(Tensor, Tensor)"/>
    public static Tensor operator +(Tensor a, double b) => Call("add", a, b);

    /// <inheritdoc cref="operator +(Tensor, Tensor)"/>
    public static Tensor operator +(double a, Tensor b) => Call("add", a, b);

    /// <summary>Subtracts element by element, with broadcasting.</summary>
    public static Tensor operator -(Tensor a, Tensor b) => Call("sub", [a, b]);

    /// <inheritdoc cref="operator -(Tensor, Tensor)"/>
    public static Tensor operator -(Tensor a, double b) => Call("sub", a, b);

    /// <inheritdoc cref="operator -(Tensor, Tensor)"/>
    public static Tensor operator -(double a, Tensor b) => Call("sub", a, b);

    /// <summary>Multiplies element by element, with broadcasting.</summary>
    public static Tensor operator *(Tensor a, Tensor b) => Call("mul", [a, b]);

    /// <inheritdoc cref="operator *(Tensor, Tensor)"/>
    public static Tensor operator *(Tensor a, double b) => Call("mul", a, b);

    /// <inheritdoc cref="operator *(Tensor, Tensor)"/>
    public static Tensor operator *(double a, Tensor b) => Call("mul", a, b);

    /// <summary>Divides element by element, with broadcasting.</summary>
    public static Tensor operator /(Tensor a, Tensor b) => Call("div", [a, b]);

    /// <inheritdoc cref="operator /(Tensor, Tensor)"/>
    public static Tensor operator /(Tensor a, double b) => Call("div", a, b);

    /// <inheritdoc cref="operator /(Tensor, Tensor)"/>
    public static Tensor operator /(double a, Tensor b) => Call("div", a, b);

    /// <summary>Where <paramref name="a"/> is less than <paramref name="b"/>.</summary>
    public static Tensor operator <(Tensor a, Tensor b) => Call("less", [a, b]);

    /// <summary>Where <paramref name="a"/> is less than <paramref name="b"/>.</summary>
    public static Tensor operator <(Tensor a, double b) => Call("less", a, b);

    /// <summary>Where <paramref name="a"/> is less than <paramref name="b"/>.</summary>
    public static Tensor operator <(double a, Tensor b) => Call("less", a, b);

    /// <summary>Where <paramref name="a"/> is greater than <paramref name="b"/>.</summary>
    public static Tensor operator >(Tensor a, Tensor b) => Call("less", [b, a]);

    /// <summary>Where <paramref name="a"/> is greater than <paramref name="b"/>.</summary>
    public static Tensor operator >(Tensor a, double b) => Call("less", b, a);

    /// <summary>Where <paramref name="a"/> is greater than <paramref name="b"/>.</summary>
    public static Tensor operator >(double a, Tensor b) => Call("less", b, a);

    /// <summary>Where <paramref name="a"/> is at most <paramref name="b"/>.</summary>
    public static Tensor operator <=(Tensor a, Tensor b) => Call("less_equal", [a, b]);

    /// <summary>Where <paramref name="a"/> is at most <paramref name="b"/>.</summary>
    public static Tensor operator <=(Tensor a, double b) => Call("less_equal", a, b);

    /// <summary>Where <paramref name="a"/> is at most <paramref name="b"/>.</summary>
    public static Tensor operator <=(double a, Tensor b) => Call("less_equal", a, b);

    /// <summary>Where <paramref name="a"/> is at least <paramref name="b"/>.</summary>
    public static Tensor operator >=(Tensor a, Tensor b) => Call("less_equal", [b, a]);

    /// <summary>Where <paramref name="a"/> is at least <paramref name="b"/>.</summary>
    public static Tensor operator >=(Tensor a, double b) => Call("less_equal", b, a);

    /// <summary>Where <paramref name="a"/> is at least <paramref name="b"/>.</summary>
    public static Tensor operator >=(double a, Tensor b) => Call("less_equal", b, a);

    /// <summary>Where both are true.</summary>
    public static Tensor operator &(Tensor a, Tensor b) => Call("logical_and", [a, b]);

    /// <summary>Where either is true.</summary>
    public static Tensor operator |(Tensor a, Tensor b) => Call("logical_or", [a, b]);

    /// <summary>Where it is false.</summary>
    public static Tensor operator !(Tensor x) => Call("logical_not", [x]);

    /// <summary>Negates each element.</summary>
    public static Tensor operator -(Tensor x) => Call("neg", [x]);

    /// <summary>Takes <paramref name="a"/> where the condition is true, and else <paramref name="b"/>.</summary>
    public static Tensor Where(Tensor condition, Tensor a, Tensor b) => Call("where", [condition, a, b]);

    /// <summary>Where the two are equal. <c>==</c> compares references.</summary>
    public Tensor EqualTo(Tensor other) => Call("equal", [this, other]);

    /// <inheritdoc cref="EqualTo(Tensor)"/>
    public Tensor EqualTo(double other) => Call("equal", this, other);

    /// <summary>Where the two differ.</summary>
    public Tensor NotEqualTo(Tensor other) => Call("not_equal", [this, other]);

    /// <inheritdoc cref="NotEqualTo(Tensor)"/>
    public Tensor NotEqualTo(double other) => Call("not_equal", this, other);

    /// <summary>The greater of each pair.</summary>
    public Tensor Maximum(Tensor other) => Call("maximum", [this, other]);

    /// <inheritdoc cref="Maximum(Tensor)"/>
    public Tensor Maximum(double other) => Call("maximum", this, other);

    /// <summary>The lesser of each pair.</summary>
    public Tensor Minimum(Tensor other) => Call("minimum", [this, other]);

    /// <inheritdoc cref="Minimum(Tensor)"/>
    public Tensor Minimum(double other) => Call("minimum", this, other);

    /// <summary>Raises each element to a power.</summary>
    public Tensor Pow(Tensor exponent) => Call("pow", [this, exponent]);

    /// <inheritdoc cref="Pow(Tensor)"/>
    public Tensor Pow(double exponent) => Call("pow", this, exponent);

    /// <summary>The absolute value of each element.</summary>
    public Tensor Abs() => Call("abs", [this]);

    /// <summary>-1, 0 or 1 for each element.</summary>
    public Tensor Sign() => Call("sign", [this]);

    /// <summary>e to the power of each element.</summary>
    public Tensor Exp() => Call("exp", [this]);

    /// <summary>The natural logarithm of each element.</summary>
    public Tensor Log() => Call("log", [this]);

    /// <summary>The square root of each element.</summary>
    public Tensor Sqrt() => Call("sqrt", [this]);

    /// <summary>The error function of each element.</summary>
    public Tensor Erf() => Call("erf", [this]);

    /// <summary>Rounds each element down.</summary>
    public Tensor Floor() => Call("floor", [this]);

    /// <summary>Rounds each element up.</summary>
    public Tensor Ceiling() => Call("ceil", [this]);

    /// <summary>Rounds each element to the nearest integer, and halves to the even one.</summary>
    public Tensor Round() => Call("round", [this]);

    /// <summary>The sine of each element.</summary>
    public Tensor Sin() => Call("sin", [this]);

    /// <summary>The cosine of each element.</summary>
    public Tensor Cos() => Call("cos", [this]);

    /// <summary>The tangent of each element.</summary>
    public Tensor Tan() => Call("tan", [this]);

    /// <summary>The hyperbolic tangent of each element.</summary>
    public Tensor Tanh() => Call("tanh", [this]);

    /// <summary>Where it is not a number.</summary>
    public Tensor IsNaN() => Call("is_nan", [this]);

    /// <summary><c>max(x, 0)</c>.</summary>
    public Tensor Relu() => Call("relu", [this]);

    /// <summary><c>1 / (1 + exp(-x))</c>.</summary>
    public Tensor Sigmoid() => Call("sigmoid", [this]);

    /// <summary><c>x * sigmoid(x)</c>.</summary>
    public Tensor Silu() => Call("silu", [this]);

    /// <summary><c>log(1 + exp(x))</c>.</summary>
    public Tensor Softplus() => Call("softplus", [this]);

    /// <summary><c>clamp(x / 6 + 0.5, 0, 1)</c>.</summary>
    public Tensor HardSigmoid() => Call("hard_sigmoid", [this]);

    /// <summary><c>x * clamp(x / 6 + 0.5, 0, 1)</c>.</summary>
    public Tensor HardSwish() => Call("hard_swish", [this]);

    /// <summary>The Gaussian error linear unit, exact or approximated with tanh.</summary>
    public Tensor Gelu(bool approximate = false) => Call(approximate ? "gelu_tanh" : "gelu", [this]);

    /// <summary><c>x</c> where it is positive, and else <c>slope * x</c>.</summary>
    public Tensor LeakyRelu(double slope = 0.01) => Call("leaky_relu", [this], reals: [slope]);

    /// <summary><c>x</c> where it is positive, and else <c>alpha * (exp(x) - 1)</c>.</summary>
    public Tensor Elu(double alpha = 1) => Call("elu", [this], reals: [alpha]);

    /// <summary>Limits each element to a range.</summary>
    public Tensor Clamp(double min = double.NegativeInfinity, double max = double.PositiveInfinity) =>
        Call("clamp", [this], reals: [min, max]);

    private static Tensor Call(string function, Tensor a, double b) => Call(function, [a], reals: [b]);

    private static Tensor Call(string function, double a, Tensor b) => Call(function, [b], [1], [a]);
}
