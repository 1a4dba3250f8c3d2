#include "onnx/export/spelling.h"

namespace kiln::onnx {

Spelling& Spelling::integer(std::string name, int64_t value) {
  attributes.push_back({.name = std::move(name), .kind = Attribute::Int, .integers = {value}});
  return *this;
}

Spelling& Spelling::integers(std::string name, Extents values) {
  attributes.push_back({.name = std::move(name), .kind = Attribute::Ints, .integers = std::move(values)});
  return *this;
}

Spelling& Spelling::real(std::string name, double value) {
  attributes.push_back(
      {.name = std::move(name), .kind = Attribute::Float, .reals = {static_cast<float>(value)}});
  return *this;
}

Spelling& Spelling::text(std::string name, std::string value) {
  attributes.push_back({.name = std::move(name), .kind = Attribute::String, .text = std::move(value)});
  return *this;
}

Spelling& Spelling::since(int first_opset) {
  opset = std::max(opset, first_opset);
  return *this;
}

Spelling spell(const Value& value, const ExportContext& context) {
  for (const auto family : {spell_idiom, spell_function, spell_movement, spell_rows, spell_window}) {
    if (std::optional<Spelling> spelling = family(value, context)) return std::move(*spelling);
  }
  fail(ErrorCode::Unsupported, "Kiln cannot write the operation '{}' as ONNX", value->op->name());
}

std::optional<Fn> function_of(const Value& value) {
  const auto* map = value.as<Map>();
  return map ? map->single_function() : std::nullopt;
}

Value size_list(const Shape& sizes) { return ops::dim_values(sizes, {std::ssize(sizes)}); }

Value axis_list(const std::vector<int>& axes) { return size_list({axes.begin(), axes.end()}); }

bool has_arithmetic(DType dtype) { return is_float(dtype) || dtype == DType::I32 || dtype == DType::I64; }

}  // namespace kiln::onnx
