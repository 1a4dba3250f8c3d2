#include "support/quantised.h"

#include "ops/ops.h"

namespace kiln {
namespace {

Value there_and_back(const Value& x, const Value& scale, DType bytes, int zero) {
  const auto number = [](double value) { return ops::scalar(value, DType::F32); };
  const double lowest = bytes == DType::U8 ? 0 : -128;
  const Value offset = ops::cast(ops::scalar(zero, bytes), DType::F32);
  const Value level = ops::call(Fn::Round, {x / scale}) + offset;
  const Value saturated =
      ops::call(Fn::Min, {ops::call(Fn::Max, {level, number(lowest)}), number(lowest + 255)});
  return (ops::cast(ops::cast(saturated, bytes), DType::F32) - offset) * scale;
}

}  // namespace

Value fake_quantised(const Value& x, double scale, DType bytes, int zero) {
  return there_and_back(x, ops::scalar(scale, DType::F32), bytes, zero);
}

Value fake_quantised_weights(const Value& weights, int axis) {
  std::vector<int> others;
  for (int each = 0; each < weights.rank(); ++each) {
    if (each != axis) others.push_back(each);
  }
  const Value largest = ops::reduce(Reduce::Max, ops::call(Fn::Abs, {weights}), others);
  return there_and_back(weights, largest / ops::scalar(127, DType::F32), DType::I8, 0);
}

}  // namespace kiln
