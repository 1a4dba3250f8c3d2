namespace Kiln.Training;

/// <summary>Applies <see cref="Tensor.Relu"/>.</summary>
public sealed class Relu : Module
{
    /// <inheritdoc/>
    public override Tensor Forward(Tensor input) => Required(input).Relu();
}

/// <summary>Applies <see cref="Tensor.Sigmoid"/>.</summary>
public sealed class Sigmoid : Module
{
    /// <inheritdoc/>
    public override Tensor Forward(Tensor input) => Required(input).Sigmoid();
}

/// <summary>Applies <see cref="Tensor.Tanh"/>.</summary>
public sealed class Tanh : Module
{
    /// <inheritdoc/>
    public override Tensor Forward(Tensor input) => Required(input).Tanh();
}

/// <summary>Applies <see cref="Tensor.Silu"/>.</summary>
public sealed class Silu : Module
{
    /// <inheritdoc/>
    public override Tensor Forward(Tensor input) => Required(input).Silu();
}

/// <summary>Applies <see cref="Tensor.Softplus"/>.</summary>
public sealed class Softplus : Module
{
    /// <inheritdoc/>
    public override Tensor Forward(Tensor input) => Required(input).Softplus();
}

/// <summary>Applies <see cref="Tensor.HardSigmoid"/>.</summary>
public sealed class HardSigmoid : Module
{
    /// <inheritdoc/>
    public override Tensor Forward(Tensor input) => Required(input).HardSigmoid();
}

/// <summary>Applies <see cref="Tensor.HardSwish"/>.</summary>
public sealed class HardSwish : Module
{
    /// <inheritdoc/>
    public override Tensor Forward(Tensor input) => Required(input).HardSwish();
}

/// <summary>Applies <see cref="Tensor.Gelu"/>.</summary>
public sealed class Gelu(bool approximate = false) : Module
{
    /// <inheritdoc/>
    public override Tensor Forward(Tensor input) => Required(input).Gelu(approximate);
}

/// <summary>Applies <see cref="Tensor.LeakyRelu"/>.</summary>
public sealed class LeakyRelu(double slope = 0.01) : Module
{
    /// <inheritdoc/>
    public override Tensor Forward(Tensor input) => Required(input).LeakyRelu(slope);
}

/// <summary>Applies <see cref="Tensor.Elu"/>.</summary>
public sealed class Elu(double alpha = 1) : Module
{
    /// <inheritdoc/>
    public override Tensor Forward(Tensor input) => Required(input).Elu(alpha);
}

/// <summary>Applies <see cref="Tensor.Softmax"/>.</summary>
public sealed class Softmax(int axis = -1) : Module
{
    /// <inheritdoc/>
    public override Tensor Forward(Tensor input) => Required(input).Softmax(axis);
}

/// <summary>Applies <see cref="Tensor.LogSoftmax"/>.</summary>
public sealed class LogSoftmax(int axis = -1) : Module
{
    /// <inheritdoc/>
    public override Tensor Forward(Tensor input) => Required(input).LogSoftmax(axis);
}

/// <summary>Applies <see cref="Tensor.Flatten"/>. By default it keeps the batch.</summary>
public sealed class Flatten(int firstAxis = 1, int lastAxis = -1) : Module
{
    /// <inheritdoc/>
    public override Tensor Forward(Tensor input) => Required(input).Flatten(firstAxis, lastAxis);
}
