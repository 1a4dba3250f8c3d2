#include "ops/gradient.h"

#include <ranges>
#include <unordered_set>

#include "graph/graph.h"
#include "ops/leaf.h"

namespace kiln {

Values gradients(const Value& result, const Value& upstream, const Values& sources) {
  std::unordered_set<Value> varying(sources.begin(), sources.end());
  const Values order = topological_order({result}, [&](const Value& value) { return varying.contains(value); });
  const auto varies = [&](const Value& value) { return varying.contains(value); };
  for (const Value& node : order) {
    if (is_float(node.dtype()) && std::ranges::any_of(node->inputs, varies)) varying.insert(node);
  }

  std::unordered_map<Value, Value> sums{{result, upstream}};
  for (const Value& node : std::views::reverse(order)) {
    const Value own = sums[node];
    for (size_t i = 0; own && i < node->inputs.size(); ++i) {
      if (!varies(node.input(i))) continue;
      const Value term = operand_gradient(node, i, own);
      Value& sum = sums[node.input(i)];
      if (term) sum = sum ? sum + term : term;
    }
  }
  Values found;
  for (const Value& source : sources) found.push_back(sums[source]);
  return found;
}

namespace ops {

Value number(double value, DType dtype) {
  Constant constant;
  constant.tensor = Tensor::from_reals(dtype, {}, {value});
  constant.is_data = true;
  return apply_op(std::move(constant), {});
}

Value count(const Dim& size, DType dtype) {
  return size.is_constant() ? number(static_cast<double>(size.constant()), dtype)
                            : cast(dim_values({size}, {}), dtype);
}

}  // namespace ops
}  // namespace kiln
