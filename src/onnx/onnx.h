#pragma once

#include <mutex>
#include <optional>

#include "core/files.h"
#include "core/precision.h"
#include "graph/graph.h"

namespace kiln {
struct CustomOperator;
}  // namespace kiln

namespace kiln::onnx {

struct ExternalFiles {
  std::mutex mutex;
  std::map<std::string, Bytes, std::less<>> by_location;
  std::map<Path, Bytes> by_path;
};

/// What turns a float model into one that computes in 8 bits.
struct Quantization {
  TensorRanges ranges;
  LayerPrecisions layers;
};

struct ImportOptions {
  std::string source;          ///< Names the model in errors.
  std::optional<Path> folder;  ///< Where external data lies; without it, external data is refused.
  bool allow_external_links = false;
  /// The external files read so far. Copies of these options share them, and so see the same weights.
  std::shared_ptr<ExternalFiles> external_files = std::make_shared<ExternalFiles>();
  /// Tensors to append to the model's outputs.
  std::vector<std::string> extra_outputs;
  std::vector<std::shared_ptr<const CustomOperator>> custom_operators;
  std::optional<Quantization> quantization;
};

/// Rewrites an ONNX model into primitives. Weights share memory with `model`.
Graph import_model(const Bytes& model, const ImportOptions& options);

/// Reads a serialised TensorProto.
Tensor parse_tensor(const Bytes& file, std::string_view source);

}  // namespace kiln::onnx
