#include "onnx/editor.h"

#include <fmt/format.h>

#include <bit>

#include "onnx/order.h"

namespace kiln::onnx {

AttributeProto integer_attribute(Name name, int64_t value) {
  return {.name = name, .type = AttributeProto::Int, .integer = value};
}

Editor::Editor(ParsedModel& model) : model_(model) { collect_names(model.proto.graph, taken_); }

Name Editor::fresh(Name base, Name suffix) {
  constexpr size_t kLongestBase = 1024;
  const std::string wanted = fmt::format("{}_{}", abbreviated(base, kLongestBase), suffix);
  Name name = stored(wanted);
  while (!taken_.insert(name).second) name = stored(fmt::format("{}_{}", wanted, model_.names.size()));
  return name;
}

// Raw data would have to lie in the file, whose memory a loaded tensor shares.
Name Editor::initializer(Name base, Name suffix, const Tensor& tensor) {
  TensorProto proto{
      .name = fresh(base, suffix), .data_type = static_cast<int64_t>(tensor.dtype()), .dims = tensor.shape()};
  if (tensor.dtype() == DType::F32) {
    for (const float value : tensor.elements<float>())
      proto.typed_data.push_back({4, WireType::Fixed32, std::bit_cast<uint32_t>(value)});
  } else {
    const uint32_t field = tensor.dtype() == DType::I64 ? 7 : 5;
    for (const int64_t value : tensor.to_integers())
      proto.typed_data.push_back({field, WireType::Varint, static_cast<uint64_t>(value)});
  }
  return model_.proto.graph.initializers.emplace_back(std::move(proto)).name;
}

}  // namespace kiln::onnx
