#include "ops/matmul.h"

#include "core/thread_pool.h"
#include "ops/host.h"
#include "ops/rules.h"

namespace kiln {
namespace {

using host::Dense;

Shape leading_axes(const Value& x) { return {x.shape().begin(), x.shape().end() - 2}; }

void check_matrices(std::string_view op, std::span<const Value> operands) {
  rules::same_type(op, operands);
  for (const Value& x : operands) {
    rules::require(x.rank() >= 2, "{} needs matrices, but an operand's shape is {}", op, to_text(x.shape()));
  }
}

/// A dense copy of an operand, broadcast over the leading axes of the output's `shape`.
template <class T>
class Matrices {
 public:
  Matrices(const TensorView& x, Extents shape) : dense_(x) {
    std::copy(x.shape.end() - 2, x.shape.end(), shape.end() - 2);
    view_ = dense_.view().broadcast_to(shape);
  }

  const T* at(int64_t batch, int64_t row = 0) const {
    return dense_.data() + host::offset_of(view_, view_.rank() - 2, batch) + row * view_.shape.back();
  }

 private:
  Dense<T> dense_;
  TensorView view_;
};

/// The sum of `count` dense rows, each times its factor.
template <class T>
void combine_rows(const T* factors, const T* rows, int64_t count, std::span<T> result) {
  std::ranges::fill(result, T(0));
  for (int64_t i = 0; i < count; ++i) {
    const T factor = factors[i];
    for (T& sum : result) sum = scalar::add(sum, scalar::mul(factor, *rows++));
  }
}

template <class T>
void multiply(const MatMul& op, const Operands& operands) {
  const Extents& shape = operands.output.shape;
  const int64_t rows = shape[shape.size() - 2];
  const int64_t columns = shape.back();
  const int64_t depth = operands.inputs[0].shape.back();
  const Matrices<T> a(operands.inputs[0], shape);
  const Matrices<T> b(operands.inputs[1], shape);
  const Dense<T> result(shape);
  parallel_for(result.size() / columns, host::grain_for(columns * depth), [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      combine_rows(a.at(row / rows, row % rows), b.at(row / rows), depth,
                   std::span(result.data() + row * columns, columns));
    }
  });
  host::store_fused(op, operands, result.view());
}

void scores_to_weights(std::span<double> scores, const Attention& op) {
  double highest = -INFINITY;
  for (const double score : scores) highest = scalar::max(highest, score);
  if (op.zero_masked_rows && highest == -INFINITY) {
    std::ranges::fill(scores, 0.0);
    return;
  }
  double total = 0;
  for (double& score : scores) total += score = std::exp(score - highest);
  for (double& score : scores) score = score / total * op.gain;
}

}  // namespace

std::string MatMul::name() const { return "matmul"; }

TensorType MatMul::infer(const Values& inputs, Guards& guards) const {
  rules::operand_count(*this, inputs);
  check_matrices(name(), std::span(inputs).first(2));
  const Value& a = inputs[0];
  const Value& b = inputs[1];
  guards.equal(a.dim(-1), b.dim(-2), "the first matrix's columns and the second's rows");
  Shape shape = broadcast_shapes(leading_axes(a), leading_axes(b), guards);
  shape.insert(shape.end(), {a.dim(-2), b.dim(-1)});
  return rules::after_epilogue(*this, inputs, {a.dtype(), shape}, guards);
}

void MatMul::reference(const Operands& operands) const {
  host::with_wide_type(operands.inputs[0].dtype, [&]<class T>(T) { multiply<T>(*this, operands); });
}

std::string Attention::name() const { return "attention"; }

TensorType Attention::infer(const Values& inputs, Guards& guards) const {
  rules::operand_count(*this, inputs, 3, 4);
  check_matrices(name(), std::span(inputs).first(3));
  for (const Value& input : inputs) rules::floats(name(), input);
  const Value& q = inputs[0];
  const Value& k = inputs[1];
  const Value& v = inputs[2];
  Shape shape = leading_axes(q);
  for (const Value& x : {q, k, v}) {
    rules::require(x.rank() == q.rank(), "attention's operands {} and {} differ in rank", to_text(q.shape()),
                   to_text(x.shape()));
    rules::require(x.dim(-1).is_constant() && x.dim(-1).constant() <= kLargestHead,
                   "attention's head size must be a constant up to {}, but is {}", kLargestHead, x.dim(-1));
    for (size_t i = 0; i < shape.size(); ++i) {
      shape[i] = guards.equal(shape[i], x.shape()[i], fmt::format("the operands' sizes on axis {}", i));
    }
  }
  guards.equal(q.dim(-1), k.dim(-1), "the head sizes of the queries and the keys");
  shape.insert(shape.end(), {q.dim(-2), guards.equal(k.dim(-2), v.dim(-2), "the numbers of keys and values")});
  if (inputs.size() == 4) rules::broadcasts_to("the mask", inputs[3].shape(), shape, guards);
  shape.back() = v.dim(-1);
  return {q.dtype(), shape};
}

void Attention::reference(const Operands& operands) const {
  const Extents& shape = operands.output.shape;
  const int64_t queries = shape[shape.size() - 2];
  const int64_t keys = operands.inputs[1].shape[shape.size() - 2];
  const int64_t depth = operands.inputs[0].shape.back();
  const int64_t width = shape.back();
  const Dense<double> q(operands.inputs[0]);
  const Dense<double> k(operands.inputs[1]);
  const Dense<double> v(operands.inputs[2]);
  const Dense<double> result(shape);

  Extents scores_shape = shape;
  scores_shape.back() = keys;
  const Dense<double> mask(operands.inputs.size() == 4 ? operands.inputs[3]
                                                       : Tensor::from_reals(DType::F64, {}, {0}).view());
  const TensorView spread_mask = mask.view().broadcast_to(scores_shape);

  parallel_for(result.size() / width, host::grain_for(keys * (depth + width)), [&](int64_t begin, int64_t end) {
    std::vector<double> scores(keys);
    for (int64_t row = begin; row < end; ++row) {
      const int64_t first_key = row / queries * keys;
      const double* mask_row = mask.data() + host::offset_of(spread_mask, spread_mask.rank() - 1, row);
      for (int64_t key = 0; key < keys; ++key) {
        const double product = host::dot(q.data() + row * depth, k.data() + (first_key + key) * depth, depth);
        scores[key] = scale * product + mask_row[key * spread_mask.strides.back()];
      }
      scores_to_weights(scores, *this);
      combine_rows(scores.data(), v.data() + first_key * width, keys,
                   std::span(result.data() + row * width, width));
    }
  });
  copy(result.view(), operands.output);
}

namespace ops {

Value matmul(const Value& a, const Value& b) { return apply_op(MatMul(), {a, b}); }

Value attention(const Value& q, const Value& k, const Value& v, const Value& mask, float scale,
                bool zero_masked_rows) {
  Attention op;
  op.scale = scale;
  op.zero_masked_rows = zero_masked_rows;
  return apply_op(std::move(op), mask ? Values{q, k, v, mask} : Values{q, k, v});
}

}  // namespace ops
}  // namespace kiln
