#include "vision/preprocessing.h"

#include <algorithm>
#include <cmath>

#include "vision/option_checks.h"
#include "vision/presets.h"

namespace kiln::vision {
namespace {

using Triple = std::array<float, 3>;

constexpr int kLongestInputSide = 1 << 15;
/// A dynamic model that nothing gives a size takes pictures as they are, up to this.
constexpr Size kLargestUnresized{4096, 4096};

template <class Enum>
Enum either(Enum option, Enum fallback) {
  return option == Enum::Auto ? fallback : option;
}

/// The least of the usual strides at whose multiples the model runs.
int guessed_multiple(const Graph& model, const PictureInput& input) {
  for (int multiple = 32; multiple <= 256; multiple *= 2) {
    if (input.bindings_for(model, 1, {5 * multiple, 5 * multiple})) return multiple;
  }
  return 32;
}

Size input_size(const PictureInput& input, const std::optional<Size>& option, Size fallback, int multiple) {
  const Size wanted = option.value_or(fallback);
  const auto side = [&](const Dim& dim, int length) {
    if (!dim.is_constant()) return next_multiple(length, multiple);
    if (option && dim != length) {
      fail(ErrorCode::InvalidArgument, "the option input_size is {}x{}, but input '{}' has the shape {}",
           wanted.width, wanted.height, input.name, to_text(input.type.shape));
    }
    return static_cast<int>(dim.constant());
  };
  check_sides("input_size", wanted, kLongestInputSide);
  return {side(input.width(), wanted.width), side(input.height(), wanted.height)};
}

Fitting settle_fitting(const Graph& model, const PictureInput& input, const PresetValues& preset,
                       const PreprocessOptions& options) {
  const bool free_width = !input.width().is_constant();
  const bool free_height = !input.height().is_constant();
  // One symbol for both sides asks for a square.
  const bool follows = (free_width || free_height) && input.width() != input.height();
  const bool unsized = follows && !options.size && !preset.size;

  std::optional<int> multiple = options.size_multiple ? options.size_multiple : preset.size_multiple;
  check_range("size_multiple", multiple, 1, 1024);
  if (unsized && !multiple) multiple = guessed_multiple(model, input);
  const ResizeKind resize =
      either(options.resize, either(preset.resize, unsized ? ResizeKind::Letterbox : ResizeKind::Stretch));
  if (options.crop_fraction && resize != ResizeKind::Crop) {
    fail(ErrorCode::InvalidArgument,
         "the option crop_fraction is only for a crop; set the option resize to crop");
  }
  if (!options.size && !preset.size && (free_width || free_height) &&
      (!follows || resize == ResizeKind::Crop)) {
    fail(ErrorCode::InvalidArgument,
         "input '{}' has the shape {}, and its size cannot follow the picture's; set the option input_size",
         input.name, to_text(input.type.shape));
  }
  Fitting fitting{
      .resize = resize,
      .size = input_size(input, options.size, preset.size.value_or(kLargestUnresized), multiple.value_or(1)),
      .keeps_size = unsized,
      .top_left = preset.top_left || unsized,
      .crop_fraction = options.crop_fraction.value_or(preset.crop_fraction)};
  if (follows && multiple && (unsized || fitting.resize == ResizeKind::Letterbox)) {
    fitting.multiple = {free_width ? *multiple : 0, free_height ? *multiple : 0};
  }
  return fitting;
}

/// A preset's values for red, green and blue, as the model's channels need them.
Triple in_order(Triple values, ColorOrder color, int channels) {
  if (color == ColorOrder::Bgr) std::swap(values[0], values[2]);
  if (channels == 1) values.fill((values[0] + values[1] + values[2]) / 3);
  return values;
}

pixels::Conversion settle_conversion(const PictureInput& input, PresetValues preset,
                                     const PreprocessOptions& options) {
  const ColorOrder color = either(options.color, input.channels == 1 ? ColorOrder::Gray : preset.color);
  if (input.channels == 1 && color != ColorOrder::Gray) {
    fail(ErrorCode::InvalidArgument, "input '{}' has one channel, so the option color must be gray",
         input.name);
  }
  // A model that takes bytes normalises them itself.
  const bool bytes = input.type.dtype == DType::U8;
  if (bytes) preset = {.scale = 1, .fill = preset.fill};

  const float scale = options.scale.value_or(preset.scale);
  const Triple mean = options.mean.value_or(in_order(preset.mean, color, input.channels));
  const Triple deviation = options.deviation.value_or(in_order(preset.deviation, color, input.channels));
  if (!options.scale && std::ranges::max(mean) > 256 * scale) {
    fail(ErrorCode::InvalidArgument,
         "the option mean has {}, but pixels are scaled to run from 0 to {:.4g}; set the option scale too",
         std::ranges::max(mean), 255 * scale);
  }
  pixels::Conversion conversion{color == ColorOrder::Gray, color == ColorOrder::Bgr, bytes,
                                options.fill.value_or(preset.fill)};
  for (int c = 0; c < 3; ++c) {
    conversion.gain[c] = scale / deviation[c];
    conversion.bias[c] = -mean[c] / deviation[c];
  }
  return conversion;
}

void check_number(std::string_view option, float value, bool may_be_zero) {
  if (std::isnormal(value) || (may_be_zero && std::isfinite(value))) return;
  fail(ErrorCode::InvalidArgument, "the option {} must be finite{}, but has {}", option,
       may_be_zero ? "" : " and not zero", value);
}

}  // namespace

void validate(const PreprocessOptions& options) {
  check_choice("preset", options.preset, Preset::Yolox);
  check_choice("resize", options.resize, ResizeKind::Crop);
  check_choice("interpolation", options.interpolation, Interpolation::AntialiasedCubic);
  check_choice("color", options.color, ColorOrder::Gray);
  check_choice("input_layout", options.layout, Layout::Nhwc);
  check_sides("input_size", options.size, kLongestInputSide);
  check_range("fill", options.fill, 0.0F, 255.0F);
  check_range("crop_fraction", options.crop_fraction, 0.01F, 1.0F);
  check_number("scale", options.scale.value_or(1), false);
  for (const float mean : options.mean.value_or(Triple{})) check_number("mean", mean, true);
  for (const float deviation : options.deviation.value_or(Triple{1, 1, 1}))
    check_number("std", deviation, false);
}

Preprocessing settle_preprocessing(const Graph& model, const PictureInput& input,
                                   const Description& description, const PreprocessOptions& options) {
  const PresetValues preset = preset_values(description);
  // A Filter is an Interpolation other than Auto.
  const int filter = static_cast<int>(either(options.interpolation, preset.interpolation)) - 1;
  return {settle_fitting(model, input, preset, options), static_cast<pixels::Filter>(filter),
          settle_conversion(input, preset, options)};
}

}  // namespace kiln::vision
