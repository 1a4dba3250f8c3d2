// How exactly a model is computed, as a whole and layer by layer.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace kiln {

/// Numbered as kiln_precision.
enum class Precision { Default, Fp32, Tf32, Fp16, Int8 };
std::string_view name_of(Precision precision);

struct LayerPrecision {
  std::string layers;  ///< A layer's name, in which each * stands for any text.
  Precision precision = Precision::Default;

  bool matches(std::string_view layer) const;
  bool operator==(const LayerPrecision&) const = default;
};

using LayerPrecisions = std::vector<LayerPrecision>;

/// That of the last entry that matches, or else Default.
Precision precision_of(std::string_view layer, const LayerPrecisions& entries);

/// The values of a tensor that its 8-bit levels must cover.
struct ValueRange {
  float low = 0;
  float high = 0;

  bool operator==(const ValueRange&) const = default;
};

/// By the model's name for the tensor.
using TensorRanges = std::map<std::string, ValueRange, std::less<>>;

}  // namespace kiln
