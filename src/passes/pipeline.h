#pragma once

#include "graph/graph.h"

namespace kiln {

/// Numbered as kiln_precision.
enum class Precision { Default, Fp32, Tf32, Fp16 };
std::string_view name_of(Precision precision);

/// Runs every graph pass. The inputs' and outputs' types are kept, and no BatchNorm remains.
Graph optimize(Graph graph, Precision precision);

}  // namespace kiln
