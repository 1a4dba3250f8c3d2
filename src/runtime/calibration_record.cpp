#include "runtime/calibration_record.h"

#include <algorithm>

#include "runtime/options.h"

namespace kiln {

std::string_view name_of(RaiseCause cause) {
  switch (cause) {
    case RaiseCause::Overflow: return "overflow";
    case RaiseCause::Budget: return "budget";
    case RaiseCause::MissingRange: return "missing range";
    case RaiseCause::Speed: return "speed";
    default: return "sensitivity";
  }
}

void raise_layer(EngineOptions& options, RaisedLayer layer) {
  options.layer_precisions.push_back({layer.name, layer.precision});
  options.calibration.raised.push_back(std::move(layer));
}

void lower_layers(EngineOptions& options, const std::function<bool(const RaisedLayer&)>& chosen) {
  LayerPrecisions& entries = options.layer_precisions;
  for (const RaisedLayer& layer : options.calibration.raised) {
    if (!chosen(layer)) continue;
    const auto entry = std::find(entries.rbegin(), entries.rend(), LayerPrecision{layer.name, layer.precision});
    if (entry != entries.rend()) entries.erase(std::next(entry).base());
  }
  std::erase_if(options.calibration.raised, chosen);
}

}  // namespace kiln
