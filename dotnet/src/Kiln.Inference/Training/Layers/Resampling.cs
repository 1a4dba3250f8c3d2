namespace Kiln.Training;

/// <inheritdoc cref="Functional.MaxPool"/>
public sealed class MaxPool(Extents size, Extents stride = default, Extents padding = default) : Module
{
    /// <inheritdoc/>
    public override Tensor Forward(Tensor input) => input.MaxPool(size, stride, padding);
}

/// <inheritdoc cref="Functional.AveragePool"/>
public sealed class AveragePool(Extents size, Extents stride = default, Extents padding = default) : Module
{
    /// <inheritdoc/>
    public override Tensor Forward(Tensor input) => input.AveragePool(size, stride, padding);
}

/// <inheritdoc cref="Functional.AdaptiveAveragePool"/>
public sealed class AdaptiveAveragePool(Extents size) : Module
{
    /// <inheritdoc/>
    public override Tensor Forward(Tensor input) => input.AdaptiveAveragePool(size);
}

/// <inheritdoc cref="Functional.Upsample"/>
public sealed class Upsample(double factor, UpsampleMode mode = UpsampleMode.Nearest) : Module
{
    /// <inheritdoc/>
    public override Tensor Forward(Tensor input) => input.Upsample(factor, mode);
}
