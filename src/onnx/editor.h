// Adds names and small tensors to a parsed model.
#pragma once

#include <unordered_set>

#include "onnx/importer.h"

namespace kiln::onnx {

AttributeProto integer_attribute(Name name, int64_t value);

class Editor {
 public:
  explicit Editor(ParsedModel& model);

  /// Keeps `text` for as long as the model.
  Name stored(std::string text) { return model_.names.emplace_back(std::move(text)); }
  /// A new name for a tensor: `base` and `suffix`, and a number if the model has that already.
  Name fresh(Name base, Name suffix);
  /// Adds an initializer of float32 or of integers to the main graph, and gives its fresh name.
  Name initializer(Name base, Name suffix, const Tensor& tensor);

 private:
  ParsedModel& model_;
  std::unordered_set<Name> taken_;
};

}  // namespace kiln::onnx
