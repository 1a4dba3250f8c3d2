#include "ops/reduce.h"

#include <numeric>

#include "core/thread_pool.h"
#include "ops/host.h"
#include "ops/rules.h"
#include "ops/scalar.h"

namespace kiln {
namespace {

bool gives_place(Reduce::Kind kind) { return kind == Reduce::ArgMax || kind == Reduce::ArgMin; }

/// The first extreme's place. NaN is the most extreme, as in NumPy.
template <class T>
int64_t find_extreme(std::span<const T> row, bool greatest) {
  size_t best = 0;
  for (size_t i = 1; i < row.size() && !scalar::is_nan(row[best]); ++i) {
    if (scalar::is_nan(row[i]) || (greatest ? row[i] > row[best] : row[i] < row[best])) best = i;
  }
  return static_cast<int64_t>(best);
}

template <class T>
T reduce_row(Reduce::Kind kind, std::span<const T> row, DType dtype) {
  const auto sum = [&] {
    return std::accumulate(row.begin(), row.end(), T(0), [](T a, T b) { return scalar::add(a, b); });
  };
  if (kind == Reduce::Sum) return sum();
  if (kind == Reduce::Mean) return scalar::div(sum(), T(row.size()));
  if (kind == Reduce::Product) return std::accumulate(row.begin(), row.end(), T(1), scalar::mul<T>);
  if (gives_place(kind)) return T(find_extreme(row, kind == Reduce::ArgMax));
  return row.empty() ? host::extreme<T>(dtype, kind == Reduce::Min)
                     : row[find_extreme(row, kind == Reduce::Max)];
}

void softmax_row(std::span<double> row, bool log) {
  const double highest = row[find_extreme<double>(row, true)];
  double total = 0;
  for (const double x : row) total += std::exp(x - highest);
  for (double& x : row) x = log ? x - highest - std::log(total) : std::exp(x - highest) / total;
}

}  // namespace

std::string Reduce::name() const {
  constexpr const char* kNames[] = {"reduce_sum", "reduce_mean", "reduce_product", "reduce_max",
                                    "reduce_min", "argmax",      "argmin"};
  return kNames[kind];
}

TensorType Reduce::infer(const Values& inputs, Guards& guards) const {
  rules::operand_count(*this, inputs, 1);
  rules::ascending_axes(name(), axes, inputs[0].rank());
  Shape shape = inputs[0].shape();
  if (gives_place(kind)) {
    rules::require(axes.size() == 1, "{} takes one axis, not {}", name(), axes.size());
    guards.at_least(shape[axes[0]], 1, "the size of the searched axis");
  }
  for (const int axis : axes) shape[axis] = 1;
  return {gives_place(kind) ? DType::I64 : inputs[0].dtype(), shape};
}

void Reduce::reference(const Operands& operands) const {
  const TensorView& x = operands.inputs[0];
  host::with_wide_type(x.dtype, [&]<class T>(T) {
    const host::Dense<T> rows(host::moved_last(x, axes));
    const host::Dense<T> result(operands.output.shape);
    const int64_t length = rows.size() / result.size();
    parallel_for(result.size(), host::grain_for(length), [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        result[i] = reduce_row<T>(kind, std::span(rows.data() + i * length, length), x.dtype);
      }
    });
    copy(result.view(), operands.output);
  });
}

std::string Softmax::name() const { return log ? "log_softmax" : "softmax"; }

TensorType Softmax::infer(const Values& inputs, Guards&) const {
  rules::operand_count(*this, inputs, 1);
  rules::floats(name(), inputs[0]);
  rules::axis(name(), axis, inputs[0].rank());
  return inputs[0]->type;
}

void Softmax::reference(const Operands& operands) const {
  const host::Dense<double> rows(host::moved_last(operands.inputs[0], {axis}));
  const int64_t length = rows.shape().back();
  parallel_for(rows.size() / length, host::grain_for(16 * length), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) softmax_row(std::span(rows.data() + i * length, length), log);
  });
  copy(rows.view(), host::moved_last(operands.output, {axis}));
}

namespace ops {

Value reduce(Reduce::Kind kind, const Value& x, std::vector<int> axes) {
  if (axes.empty() && !gives_place(kind)) return x;
  Reduce op;
  op.kind = kind;
  op.axes = std::move(axes);
  std::ranges::sort(op.axes);
  return apply_op(std::move(op), {x});
}

Value softmax(const Value& x, int axis, bool log) {
  Softmax op;
  op.axis = axis;
  op.log = log;
  return apply_op(std::move(op), {x});
}

}  // namespace ops
}  // namespace kiln
