// The two steps of an import, for code that edits the model between them.
#pragma once

#include <unordered_map>

#include "onnx/functions.h"
#include "onnx/onnx.h"

namespace kiln::onnx {

/// A model with its functions inlined. It points into its file, which must outlive it.
struct ParsedModel {
  ModelProto proto;
  NameStore names;
  /// The name of each quantised tensor's dequantised form, which is what an extra output shows.
  std::unordered_map<Name, Name> dequantized = {};
};

struct ConvertedModel {
  Graph graph;
  /// The main graph's inputs, and those of its other tensors that anything reads.
  std::unordered_map<Name, Value> values;
};

ParsedModel parse_model(const Bytes& file, const ImportOptions& options);
/// Takes no notice of `options.quantization`.
ConvertedModel convert_model(const ParsedModel& model, const Bytes& file, const ImportOptions& options);

}  // namespace kiln::onnx
