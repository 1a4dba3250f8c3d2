#include "core/precision.h"

#include <ranges>

namespace kiln {

std::string_view name_of(Precision precision) {
  switch (precision) {
    case Precision::Fp32: return "fp32";
    case Precision::Tf32: return "tf32";
    case Precision::Fp16: return "fp16";
    case Precision::Int8: return "int8";
    default: return "default";
  }
}

bool LayerPrecision::matches(std::string_view layer) const {
  std::string_view rest = layers;
  size_t star = rest.find('*');
  if (star == std::string_view::npos) return layer == rest;
  if (!layer.starts_with(rest.substr(0, star))) return false;
  layer.remove_prefix(star);
  for (rest.remove_prefix(star + 1); (star = rest.find('*')) != std::string_view::npos;
       rest.remove_prefix(star + 1)) {
    const size_t found = layer.find(rest.substr(0, star));
    if (found == std::string_view::npos) return false;
    layer.remove_prefix(found + star);
  }
  return layer.ends_with(rest);
}

Precision precision_of(std::string_view layer, const LayerPrecisions& entries) {
  for (const LayerPrecision& entry : std::views::reverse(entries)) {
    if (entry.matches(layer)) return entry.precision;
  }
  return Precision::Default;
}

}  // namespace kiln
