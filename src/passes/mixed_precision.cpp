#include <algorithm>
#include <map>
#include <ranges>
#include <unordered_set>

#include "ops/ops.h"
#include "ops/window_gradients.h"
#include "passes/editing.h"
#include "passes/layout.h"
#include "passes/training.h"

namespace kiln::passes {
namespace {

/// Whether a tensor core multiplies that operand as it is stored.
bool is_factor(const Value& node, size_t operand) {
  if (node.input(0).dtype() != DType::F32) return false;
  if (node.as<Attention>()) return operand < 3;
  if (node.as<MatMul>()) return operand < 2;
  const auto* conv = node.as<Conv>();
  if (operand > 1 || (conv == nullptr && !node.as<WeightGradient>())) return false;
  // A stem converts its data while loading it, and a depthwise filter is not multiplied as a matrix.
  const Dim& channels = node.input(0).dim(1);
  if (operand == 0) return channels.highest() >= 8;
  return conv == nullptr || channels != conv->groups || node.dim(1) != conv->groups;
}

bool has_wide_range(const Expr& formula) {
  return std::ranges::any_of(formula.code, [](const Instr& instr) {
    return instr.fn == Fn::Exp || instr.fn == Fn::Expm1 || instr.fn == Fn::Log || instr.fn == Fn::Log1p ||
           instr.fn == Fn::Pow || instr.fn == Fn::Softplus;
  });
}

Value base_of(Value value) {
  while (is_view(value)) value = value.input(0);
  return value;
}

class PrecisionMixer {
 public:
  PrecisionMixer(const Graph& graph, const Value& exact)
      : graph_(graph), order_(topological_order(graph.output_values())) {
    exact_.insert(exact);
    for (const Value& node : order_) {
      for (size_t i = 0; i < node->inputs.size(); ++i) {
        if (exact_.contains(node.input(i))) exact_.insert(node);
        if (is_view(node)) continue;
        const Value read = base_of(node.input(i));
        if (!node.as<Reduce>()) not_only_reduced_.insert(read);
        if (!is_factor(node, i)) not_only_multiplied_.insert(read);
      }
    }
    for (const Port& output : graph.outputs) exact_.insert(base_of(output.value));
  }

  Graph run() {
    for (const Value& node : order_) {
      if (node->constant) continue;
      Values inputs = replacements_[node->inputs];
      const DType dtype = is_view(node)             ? inputs[0].dtype()
                          : is_halved(node, inputs) ? DType::F16
                                                    : node.dtype();
      for (size_t i = 0; i < inputs.size(); ++i) {
        if (is_factor(node, i)) inputs[i] = as_half(inputs[i], contiguous_axis_wanted(node, i));
        if (node.as<Concat>()) inputs[i] = ops::cast(inputs[i], dtype);
      }
      if (dtype != node.dtype() || inputs != node->inputs)
        replacements_.set(node, rebuild(node, std::move(inputs), dtype));
    }
    return replacements_.applied_to(graph_);
  }

 private:
  bool is_halved(const Value& node, const Values& inputs) const {
    if (node.dtype() != DType::F32 || inputs.empty() || exact_.contains(node)) return false;
    if (node.as<Conv>() || node.as<MatMul>() || node.as<Attention>()) return true;
    const auto is_half = [](const Value& input) { return input.dtype() == DType::F16; };
    if (node.as<Concat>()) return std::ranges::all_of(inputs, is_half);
    if (node.as<Pool>() || node.as<PoolGradient>() || node.as<Resize>() || node.as<Pad>())
      return is_half(inputs[0]);
    if (!node.as<Map>() && !node.as<Normalize>()) return false;
    if (!not_only_multiplied_.contains(node)) return true;
    if (!not_only_reduced_.contains(node) || (node.as<Map>() && has_wide_range(node.as<Map>()->expr)))
      return false;
    // It follows the widest of its full-sized operands.
    auto large = inputs | std::views::filter([&](const Value& input) {
                   return is_float(input.dtype()) &&
                          element_count(base_of(input).shape()) == element_count(node.shape());
                 });
    return !large.empty() && std::ranges::all_of(large, is_half);
  }

  /// Readers that want different layouts get different copies.
  Value as_half(const Value& value, std::optional<int> contiguous_axis) {
    Value& cast = casts_[value][contiguous_axis];
    if (!cast) cast = ops::cast(value, DType::F16);
    return cast;
  }

  const Graph& graph_;
  const Values order_;
  std::unordered_set<Value> exact_;
  std::unordered_set<Value> not_only_reduced_;
  std::unordered_set<Value> not_only_multiplied_;
  std::unordered_map<Value, std::map<std::optional<int>, Value>> casts_;
  Replacements replacements_;
};

}  // namespace

Graph mix_precision(const Graph& graph, const Value& exact) { return PrecisionMixer(graph, exact).run(); }

}  // namespace kiln::passes
