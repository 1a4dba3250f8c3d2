#pragma once

#include <optional>

#include "core/files.h"
#include "graph/graph.h"

namespace kiln::onnx {

struct ImportOptions {
  std::string source;          ///< Names the model in errors.
  std::optional<Path> folder;  ///< Where external data lies; without it, external data is refused.
  bool allow_external_links = false;
};

/// Rewrites an ONNX model into primitives. Weights share memory with `model`.
Graph import_model(const Bytes& model, const ImportOptions& options);

/// Reads a serialised TensorProto.
Tensor parse_tensor(const Bytes& file, std::string_view source);

}  // namespace kiln::onnx
