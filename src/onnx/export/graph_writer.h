#pragma once

#include "core/files.h"
#include "graph/graph.h"

namespace kiln::onnx {

/// Writes a graph of primitives as an ONNX model of opset 17, or of opset 19 if it needs that. The graph has no
/// pauses, and its symbols are axes of its inputs, with identifiers for names. A Constant keeps its name.
/// Throws Unsupported for a primitive that cannot be written, and InvalidArgument for names that clash.
Bytes write_graph(const Graph& graph);

}  // namespace kiln::onnx
