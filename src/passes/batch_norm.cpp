#include <algorithm>

#include "ops/ops.h"
#include "passes/passes.h"

namespace kiln::passes {
namespace {

Value as_arithmetic(const Value& node, float epsilon) {
  const Value& x = node.input(0);
  const DType exact = compute_type(x.dtype());
  const auto parameter = [&](size_t index) { return ops::cast(node.input(index), exact); };
  const Value scale = parameter(1) / ops::call(Fn::Sqrt, {parameter(4) + ops::scalar(epsilon, exact)});
  const Value shift = parameter(2) - parameter(3) * scale;

  const auto by_channel = [&](const Value& vector) {
    Shape shape(std::max(x.rank() - 1, 1), 1);
    shape[0] = vector.dim(0);
    return ops::reshape(ops::cast(vector, x.dtype()), shape);
  };
  return x * by_channel(scale) + by_channel(shift);
}

}  // namespace

Graph expand_batch_norms(const Graph& graph) {
  return rewrite(graph, [](const Value& value, const UseCounts&) -> std::optional<Value> {
    const BatchNorm* norm = value.as<BatchNorm>();
    if (!norm) return std::nullopt;
    return as_arithmetic(value, norm->epsilon);
  });
}

}  // namespace kiln::passes
