#include "onnx/constants.h"

#include "core/error.h"
#include "ops/evaluate.h"
#include "ops/ops.h"

namespace kiln::onnx {
namespace {

constexpr double kMebibyte = 1 << 20;

double elements(const Value& value) { return element_count(value.shape()).highest(); }

/// About how many steps the reference kernel takes.
double work(const Value& value) {
  constexpr double kOverhead = 16;
  double steps = elements(value);
  if (value.as<MatMul>()) steps *= value.input(0).dim(-1).highest();
  if (value.as<Conv>()) steps *= elements(value.input(1));
  if (const auto* pool = value.as<Pool>()) {
    for (const WindowAxis& axis : pool->window) steps *= static_cast<double>(axis.size);
  }
  return steps + kOverhead;
}

}  // namespace

std::optional<Tensor> ConstantCache::find(const Value& value) {
  if (const auto* leaf = value.as<Constant>()) return leaf->tensor;
  if (!value->constant || work_left_ <= 0) return std::nullopt;
  const auto [entry, is_new] = known_.try_emplace(value);
  if (!is_new) return entry->second;

  const Values recipe = topological_order({value});
  double needed = 0;
  for (const Value& step : recipe) needed += work(step);
  const bool affordable = needed <= work_left_;
  work_left_ -= affordable ? needed : static_cast<double>(recipe.size());
  if (affordable) entry->second = evaluate_constant(value);
  return entry->second;
}

void check_folded_size(const Graph& graph, size_t stored_bytes) {
  const double largest = 1024 * kMebibyte + 8 * static_cast<double>(stored_bytes);
  double total = 0;
  for (const Value& value : topological_order(graph.output_values())) {
    if (!value->constant || value.as<Constant>()) continue;
    const double bytes = elements(value) * static_cast<double>(size_of(value.dtype()));
    total += bytes;
    if (bytes <= largest && total <= 8 * largest) continue;
    fail(ErrorCode::InvalidModel,
         "node '{}' makes a constant of shape {}, which brings the constants to {:.0f} MiB: too large for a "
         "model of {} bytes",
         value->label, to_text(value.shape()), total / kMebibyte, stored_bytes);
  }
}

}  // namespace kiln::onnx
