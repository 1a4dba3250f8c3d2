namespace Kiln;

/// <summary>The preprocessing that a family of models is trained with. Other options override its parts.</summary>
public enum Preset
{
    /// <summary>What the model's metadata and shapes say.</summary>
    Auto = 0,

    /// <summary>A centre crop, in RGB, with ImageNet's mean and deviation.</summary>
    Imagenet = 1,

    /// <summary>A centred letterbox, or a crop for a classifier, in RGB from 0 to 1.</summary>
    Ultralytics = 2,

    /// <summary>A letterbox padded right and below, in BGR from 0 to 255.</summary>
    Yolox = 3,
}

/// <summary>How a picture is fitted to the model's input.</summary>
public enum ResizeKind
{
    /// <summary>What the model's metadata or the preset says.</summary>
    Auto = 0,

    /// <summary>Scales each side on its own.</summary>
    Stretch = 1,

    /// <summary>Keeps the picture's shape, and pads the rest.</summary>
    Letterbox = 2,

    /// <summary>Keeps the picture's shape, and cuts out its centre.</summary>
    Crop = 3,
}

/// <summary>How pixels are resampled.</summary>
public enum Interpolation
{
    /// <summary>What the model's metadata or the preset says.</summary>
    Auto = 0,

    /// <summary>As OpenCV's <c>INTER_NEAREST</c>.</summary>
    Nearest = 1,

    /// <summary>As OpenCV's <c>INTER_LINEAR</c>.</summary>
    Bilinear = 2,

    /// <summary>As OpenCV's <c>INTER_CUBIC</c>.</summary>
    Cubic = 3,

    /// <summary>As Pillow's <c>BILINEAR</c>.</summary>
    AntialiasedBilinear = 4,

    /// <summary>As Pillow's <c>BICUBIC</c>.</summary>
    AntialiasedCubic = 5,
}

/// <summary>The channels that the model expects, whatever the picture's format.</summary>
public enum ColorOrder
{
    /// <summary>What the model's metadata or the preset says.</summary>
    Auto = 0,

    /// <summary>Red, green, blue.</summary>
    Rgb = 1,

    /// <summary>Blue, green, red.</summary>
    Bgr = 2,

    /// <summary>Grey.</summary>
    Gray = 3,
}

/// <summary>Where a tensor's channels are.</summary>
public enum TensorLayout
{
    /// <summary>What the model's metadata and shapes say.</summary>
    Auto = 0,

    /// <summary>[batch, channels, height, width].</summary>
    Nchw = 1,

    /// <summary>[batch, height, width, channels].</summary>
    Nhwc = 2,
}
