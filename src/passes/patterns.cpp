#include "passes/patterns.h"

#include <cmath>

#include "passes/scalars.h"

namespace kiln::passes {
namespace {

double tolerance_for(DType dtype) {
  switch (dtype) {
    case DType::BF16: return 4e-3;
    case DType::F16: return 5e-4;
    case DType::F32: return 2e-5;
    default: return 1e-14;
  }
}

}  // namespace

bool is_call(const Value& value, Fn fn) {
  const Map* map = value.as<Map>();
  return map && map->single_function() == fn;
}

bool holds_bytes(const Value& value) { return value.dtype() == DType::U8 || value.dtype() == DType::I8; }

Pattern constant() {
  return Pattern([](const Value& value) { return value->constant; });
}

Pattern number() {
  return Pattern([](const Value& value) { return value->constant && element_count(value.shape()) == 1; });
}

Pattern number(double value) {
  return Pattern([=](const Value& node) { return number_in(node) == value; });
}

Pattern about(double value) {
  return Pattern([=](const Value& node) {
    const std::optional<double> found = number_in(node);
    return found && std::abs(*found - value) <= std::abs(value) * tolerance_for(node.dtype());
  });
}

Pattern call(Fn fn, std::vector<Pattern> operands) {
  const bool commutes = fn == Fn::Add || fn == Fn::Mul;
  return {[=](const Value& value) { return is_call(value, fn); }, std::move(operands),
          commutes ? Pattern::Order::Commutative : Pattern::Order::Fixed};
}

Pattern mean(const Pattern& x) {
  const auto is_mean = [](const Value& value) {
    const Reduce* reduce = value.as<Reduce>();
    return reduce && reduce->kind == Reduce::Mean;
  };
  return {is_mean, {x}};
}

Pattern cast_to(DType dtype, const Pattern& x) {
  return {[=](const Value& value) { return value.dtype() == dtype && is_call(value, Fn::Cast); }, {x}};
}

}  // namespace kiln::passes
