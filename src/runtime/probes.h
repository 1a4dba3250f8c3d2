// Looks at the tensors between a model's layers, without changing how the layers are fused or stored.
#pragma once

#include "runtime/engine.h"

namespace kiln {

/// The float result of a fused layer.
struct Probe {
  std::string layer;  ///< As `kiln inspect` and a LayerPrecision name it.
  std::string op;
  std::string tensor;                ///< The model's name for the result.
  std::vector<std::string> readers;  ///< The layers that read it, directly or through views.
};

/// In the order in which they run, and the same for every precision. A layer whose result has no name in the
/// model's main graph is left out.
std::vector<Probe> probes_of(const Source& source);

/// An engine whose outputs are the model's own and then `tensors`, each as that engine holds it: rounded to
/// FP16 or to its 8-bit levels, if it is stored so. It cannot be saved or refitted.
std::shared_ptr<const Engine> load_with_probes(Source source, std::vector<std::string> tensors);

}  // namespace kiln
