#pragma once

#include "train/array.h"

namespace kiln::train {

/// Launches a graph of fixed sizes node by node. Views copy nothing, and a tensor is freed once it is last
/// read. `inputs` are indexed as Input::index.
std::vector<Array> compute(Site& site, const Values& roots, std::span<const Array> inputs);

}  // namespace kiln::train
