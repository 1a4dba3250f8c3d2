// Pad, Resize and Upsample.
#include <algorithm>
#include <cmath>

#include "onnx/call.h"
#include "onnx/helpers.h"

namespace kiln::onnx {
namespace {

using scalar::Alignment;
using scalar::Interpolation;
using scalar::PadMode;
using scalar::Rounding;
using ResizeAxes = std::vector<Resize::Axis>;

Value pad_constant(const Call& call) {
  if (call.has_elements(2)) return ops::reshape(call.input(2), {});
  return scalar_like(call.input(0), call.real("value", 0));
}

/// Does the cropping that negative pads ask for, and leaves them zero.
Value cropped(Value x, Shape& before, Shape& after) {
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Dim front = max(-before[axis], 0), back = max(-after[axis], 0);
    x = ops::slice(x, axis, front, x.dim(axis) - front - back);
    before[axis] = before[axis] + front;
    after[axis] = after[axis] + back;
  }
  return x;
}

Results pad(Call& call) {
  Value x = call.input(0);
  const Shape pads =
      call.opset() < 11 ? to_shape(call.integers("pads")) : call.sizes(1, "pads", Call::kAnySign);
  const auto listed = call.moved_list("axes", 3, 18);
  const std::vector<int> axes = listed ? checked_axes(*listed, x.rank()) : axis_range(0, x.rank());
  expect_length("pads", pads.size(), 2 * axes.size());
  Shape before(x.rank()), after(x.rank());
  for (size_t i = 0; i < axes.size(); ++i) {
    before[axes[i]] = pads[i];
    after[axes[i]] = pads[axes.size() + i];
  }
  const auto mode = call.choice<PadMode>("mode", {{"constant", PadMode::Constant},
                                                  {"reflect", PadMode::Reflect},
                                                  {"edge", PadMode::Edge},
                                                  {"wrap", PadMode::Wrap}});
  // What is cropped from one end must not come back at the other.
  if (mode == PadMode::Wrap) x = cropped(x, before, after);
  return ops::pad(x, before, after, mode, pad_constant(call));
}

Interpolation interpolation(const Call& call) {
  using enum Interpolation;
  return call.choice<Interpolation>(
      "mode", {{"nearest", Nearest}, {"linear", Linear}, {"bilinear", Linear}, {"cubic", Cubic}});
}

scalar::Resampling resampling(const Call& call) {
  scalar::Resampling how{interpolation(call)};
  if (call.flag("antialias") && how.interpolation != Interpolation::Nearest) {
    fail(ErrorCode::Unsupported, "antialias is not supported");
  }
  how.alignment = call.choice<Alignment>("coordinate_transformation_mode",
                                         {{"half_pixel", Alignment::HalfPixel},
                                          {"half_pixel_symmetric", Alignment::HalfPixelSymmetric},
                                          {"pytorch_half_pixel", Alignment::PytorchHalfPixel},
                                          {"align_corners", Alignment::Corners},
                                          {"asymmetric", Alignment::Asymmetric},
                                          {"tf_half_pixel_for_nn", Alignment::TfHalfPixel}});
  how.rounding = call.choice<Rounding>("nearest_mode", {{"round_prefer_floor", Rounding::HalfDown},
                                                        {"round_prefer_ceil", Rounding::HalfUp},
                                                        {"floor", Rounding::Floor},
                                                        {"ceil", Rounding::Ceil}});
  how.cubic_a = call.real("cubic_coeff_a", -0.75F);
  how.exclude_outside = call.flag("exclude_outside");
  return how;
}

/// floor(size * scale), with the product rounded to a float as other runtimes do.
Dim scaled_size(const Dim& size, float scale) {
  if (!(scale >= 0x1p-20F && scale <= 0x1p20F))
    fail(ErrorCode::InvalidModel, "the scale {} is out of range", scale);
  if (const auto exact = exact_fraction(scale)) return floor_div(size * exact->top, exact->bottom);
  if (size.is_constant()) return scalar::to_integer(static_cast<float>(size.constant()) * scale);
  // The upper end of the interval that rounds to `scale`, so that 10 * 0.7F gives 7.
  int exponent = 0;
  const auto top = static_cast<int64_t>(std::ldexp(std::frexp(scale, &exponent), 25)) + 1;
  return floor_div(size * top, int64_t{1} << (25 - exponent));
}

ResizeAxes by_scales(const Value& x, const std::vector<int>& axes, const std::vector<double>& scales) {
  expect_length("scales", scales.size(), axes.size());
  ResizeAxes result;
  for (size_t i = 0; i < axes.size(); ++i) {
    const auto scale = static_cast<float>(scales[i]);
    if (scale != 1) result.push_back({axes[i], scaled_size(x.dim(axes[i]), scale), scale});
  }
  return result;
}

/// Scales every axis alike, by the smallest or the largest of the factors that `sizes` ask for.
ResizeAxes keeping_aspect(const Value& x, const std::vector<int>& axes, const Shape& sizes, bool smallest) {
  if (!is_static(sizes) || std::ranges::any_of(axes, [&](int axis) { return !x.dim(axis).is_constant(); })) {
    fail(ErrorCode::Unsupported, "keep_aspect_ratio_policy needs fixed sizes");
  }
  const auto extent = [](const Dim& size) { return static_cast<float>(size.constant()); };
  std::vector<float> factors;
  for (size_t i = 0; i < axes.size(); ++i) factors.push_back(extent(sizes[i]) / extent(x.dim(axes[i])));
  const float scale = smallest ? std::ranges::min(factors) : std::ranges::max(factors);
  ResizeAxes result;
  for (const int axis : axes)
    result.push_back({axis, scalar::to_integer(std::round(scale * extent(x.dim(axis)))), scale});
  return result;
}

ResizeAxes by_sizes(Call& call, const std::vector<int>& axes) {
  enum Policy { Stretch, NotLarger, NotSmaller };
  const Value& x = call.input(0);
  const Shape sizes = call.sizes(3, "sizes", 1);
  expect_length("sizes", sizes.size(), axes.size());
  const auto policy =
      call.choice<Policy>("keep_aspect_ratio_policy",
                          {{"stretch", Stretch}, {"not_larger", NotLarger}, {"not_smaller", NotSmaller}});
  if (policy != Stretch) return keeping_aspect(x, axes, sizes, policy == NotLarger);
  ResizeAxes result;
  for (size_t i = 0; i < axes.size(); ++i) {
    if (sizes[i] != x.dim(axes[i])) result.push_back({axes[i], sizes[i]});
  }
  return result;
}

Value resized(const Value& x, ResizeAxes axes, const scalar::Resampling& how) {
  std::ranges::sort(axes, {}, &Resize::Axis::axis);
  if (axes.empty()) return x;
  if (how.interpolation == Interpolation::Nearest || is_float(x.dtype())) return ops::resize(x, axes, how);
  fail(ErrorCode::Unsupported, "{} can be resized only with mode 'nearest'", x.dtype());
}

/// Upsample, and Resize at opset 10. Nearest rounds down where it enlarges, and up where it shrinks.
Results upsample(Call& call) {
  const Value& x = call.input(0);
  const std::vector<double> scales =
      call.has("scales") ? call.reals("scales") : call.constant(1, "scales").to_reals();
  ResizeAxes enlarged, shrunk;
  for (const Resize::Axis& axis : by_scales(x, axis_range(0, x.rank()), scales)) {
    (axis.scale > 1 ? enlarged : shrunk).push_back(axis);
  }
  const Value smaller = resized(x, shrunk, {interpolation(call), Alignment::Asymmetric, Rounding::Ceil});
  return resized(smaller, enlarged, {interpolation(call), Alignment::Asymmetric, Rounding::Floor});
}

Results resize(Call& call) {
  if (call.opset() < 11) return upsample(call);
  const Value& x = call.input(0);
  const scalar::Resampling how = resampling(call);
  const auto axes = call.has("axes") ? checked_axes(call.integers("axes"), x.rank()) : axis_range(0, x.rank());
  if (call.has_elements(3)) return resized(x, by_sizes(call, axes), how);
  return resized(x, by_scales(x, axes, call.constant(2, "scales").to_reals()), how);
}

}  // namespace

Converters resample_converters() { return {{"Pad", pad}, {"Resize", resize}, {"Upsample", upsample}}; }

}  // namespace kiln::onnx
