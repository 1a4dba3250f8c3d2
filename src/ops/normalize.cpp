#include "ops/normalize.h"

#include <cmath>
#include <numeric>

#include "core/thread_pool.h"
#include "ops/host.h"
#include "ops/rules.h"

namespace kiln {
namespace {

void normalize_row(std::span<double> row, double epsilon, bool centre) {
  const auto count = static_cast<double>(row.size());
  const double mean = centre ? std::accumulate(row.begin(), row.end(), 0.0) / count : 0;
  double squares = 0;
  for (const double x : row) squares += (x - mean) * (x - mean);
  const double deviation = std::sqrt(squares / count + epsilon);
  for (double& x : row) x = (x - mean) / deviation;
}

}  // namespace

std::string Normalize::name() const { return "normalize"; }

TensorType Normalize::infer(const Values& inputs, Guards& guards) const {
  rules::operand_count(*this, inputs);
  rules::floats(name(), inputs[0]);
  rules::ascending_axes(name(), axes, inputs[0].rank());
  return rules::after_epilogue(*this, inputs, inputs[0]->type, guards);
}

void Normalize::reference(const Operands& operands) const {
  const host::Dense<double> rows(host::moved_last(operands.inputs[0], axes));
  int64_t length = 1;
  for (const int axis : axes) length *= operands.output.shape[axis];
  parallel_for(rows.size() / length, host::grain_for(4 * length), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i)
      normalize_row(std::span(rows.data() + i * length, length), epsilon, centre);
  });
  host::store_fused(*this, operands, rows.view(), axes);
}

std::string BatchNorm::name() const { return "batch_norm"; }

TensorType BatchNorm::infer(const Values& inputs, Guards& guards) const {
  rules::operand_count(*this, inputs, 5);
  const Value& x = inputs[0];
  rules::require(x.rank() >= 2, "batch_norm needs a channel axis, but its input is {}", to_text(x.shape()));
  rules::floats(name(), x);
  rules::same_type(name(), inputs);
  for (const Value& parameter : std::span(inputs).subspan(1)) {
    rules::require(parameter.rank() == 1, "batch_norm's parameters are vectors, but one is {}",
                   to_text(parameter.shape()));
    guards.equal(x.dim(1), parameter.dim(0), "the input's channels and a parameter's length");
  }
  return x->type;
}

void BatchNorm::reference(const Operands& operands) const {
  const host::Dense<double> x(host::moved_last(operands.inputs[0], {1}));
  const host::Dense<double> scale(operands.inputs[1]);
  const host::Dense<double> shift(operands.inputs[2]);
  const host::Dense<double> mean(operands.inputs[3]);
  const host::Dense<double> variance(operands.inputs[4]);
  const int64_t channels = scale.size();
  for (int64_t i = 0, count = x.size(); i < count; ++i) {
    const int64_t c = i % channels;
    x[i] = (x[i] - mean[c]) / std::sqrt(variance[c] + epsilon) * scale[c] + shift[c];
  }
  copy(x.view(), host::moved_last(operands.output, {1}));
}

namespace ops {

Value normalize(const Value& x, std::vector<int> axes, float epsilon, bool centre) {
  Normalize op;
  op.axes = std::move(axes);
  std::ranges::sort(op.axes);
  op.epsilon = epsilon;
  op.centre = centre;
  return apply_op(std::move(op), {x});
}

Value batch_norm(const Value& x, const Value& scale, const Value& shift, const Value& mean,
                 const Value& variance, float epsilon) {
  BatchNorm op;
  op.epsilon = epsilon;
  return apply_op(std::move(op), {x, scale, shift, mean, variance});
}

}  // namespace ops
}  // namespace kiln
