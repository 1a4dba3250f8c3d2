#pragma once

#include "core/precision.h"
#include "graph/graph.h"

namespace kiln {

/// Runs every graph pass. The inputs' and outputs' types are kept, and no BatchNorm remains.
/// `precision` is that of the floats, and so never Int8: a graph says itself what is quantised.
Graph optimize(Graph graph, Precision precision, const LayerPrecisions& layers = {});

}  // namespace kiln
