// What calibration did to an engine's options, and why.
#pragma once

#include <functional>
#include <set>

#include "core/precision.h"

namespace kiln {

struct EngineOptions;

/// Numbered as kiln_raise_cause.
enum class RaiseCause { Overflow = 1, Budget, MissingRange, Speed, Sensitivity };
std::string_view name_of(RaiseCause cause);

struct RaisedLayer {
  std::string name;
  Precision precision = Precision::Fp32;
  RaiseCause cause = RaiseCause::Overflow;
  std::string reason;
};

struct Accuracy {
  std::string measure;  ///< Empty if nothing was measured.
  float budget = 0;     ///< Zero for none.
  float loss = 0;
};

struct CalibrationRecord {
  std::string method;  ///< How the ranges were found, if they were.
  size_t samples = 0;
  std::vector<RaisedLayer> raised;  ///< Each also has an entry in the options' layer_precisions.
  Accuracy accuracy;
  std::set<std::string> found_ranges;  ///< The tensors whose range is not the caller's.
  bool is_stale = false;               ///< The weights have changed since the ranges were found.

  bool empty() const { return method.empty() && samples == 0 && !is_stale; }
};

void raise_layer(EngineOptions& options, RaisedLayer layer);
/// Undoes raise_layer() for some of the layers.
void lower_layers(EngineOptions& options, const std::function<bool(const RaisedLayer&)>& chosen);

}  // namespace kiln
