// The error of each layer, and the layers to blame.
#pragma once

#include "runtime/probes.h"
#include "verify/options.h"
#include "verify/tensors.h"

namespace kiln::verify {

/// Makes each sample's inputs, as often as it is asked.
struct Feed {
  size_t count = 0;
  std::function<NamedTensors(size_t index)> inputs;
};

/// The layers that both models have, in the candidate's order.
std::vector<Probe> shared_probes(const Source& reference, const Source& candidate);

/// One for each probe, over all the samples. To bound the memory, it takes the layers a group at a time, and
/// runs every sample for each group.
std::vector<LayerError> layer_errors(const Source& reference, const Source& candidate,
                                     std::span<const Probe> probes, const Feed& feed, const Options& options);

}  // namespace kiln::verify
