// Softmax, alone and between attention's two products.
#include <cmath>
#include <numeric>

#include "backend/cpu/kernel.h"
#include "backend/cpu/packed_matrices.h"
#include "core/share_out.h"
#include "ops/matmul.h"
#include "ops/reduce.h"

namespace kiln::cpu {
namespace {

/// Attention keeps the scores of this many queries at a time.
constexpr int64_t kBlockQueries = 48;
constexpr int64_t kFewestInVector = 8;

void softmax_row(const float* x, int64_t length, float highest, bool log, float* result, const Simd& simd) {
  const float total = simd.exponentials(x, length, highest, result);
  const float correction = log ? std::log(total) : 1 / total;
  for (int64_t i = 0; i < length; ++i) result[i] = log ? x[i] - highest - correction : result[i] * correction;
}

/// Rows too short to fill a vector take their exponentials together.
template <int64_t Length = kFewestInVector - 1>
void softmax_short_rows(const FloatView& x, Odometer& row, int64_t count, float* result, const Simd& simd) {
  if constexpr (Length > 1) {
    if (x.shape.back() < Length) return softmax_short_rows<Length - 1>(x, row, count, result, simd);
  }
  float* const end = result + count * Length;
  const int64_t run = x.rank() > 1 ? x.shape.end()[-2] : 1, stride = x.rank() > 1 ? x.strides.end()[-2] : 0;
  for (float* to = result; to != end; row.next()) {
    const float* from = x.floats() + row.offset(x.strides.data());
    const int64_t rows = run == 1 ? 1 : std::min((end - to) / Length, run - row[x.rank() - 2]);
    for (int64_t done = 0; done < rows; ++done, to += Length) {
      const float* const own = from + done * stride;
      float highest = own[0];
      for (int64_t i = 1; i < Length; ++i) highest = std::max(highest, own[i]);
      for (int64_t i = 0; i < Length; ++i) to[i] = own[i] - highest;
    }
    if (rows > 1) row.skip(rows - 1);
  }
  simd.exponentials(result, count * Length, 0, result);
  for (float* to = result; to != end; to += Length) {
    const float correction = 1 / std::accumulate(to, to + Length, 0.0F);
    for (int64_t i = 0; i < Length; ++i) to[i] *= correction;
  }
}

void softmax(const Softmax& op, const Operands& operands, const Simd& simd) {
  std::vector<int> order = outermost_first(operands.inputs[0]);
  std::ranges::stable_partition(order, [&](int axis) { return axis != op.axis; });
  const FloatView x(host::permuted(operands.inputs[0], order), FloatView::ContiguousRows);
  const int64_t length = x.shape.back();
  const Destination destination(host::permuted(operands.output, order), simd);
  destination.fill(16, [&](int64_t first, int64_t count, float* result) {
    Odometer row(std::span(x.shape).first(x.rank() - 1), first);
    if (length < kFewestInVector && !op.log) return softmax_short_rows(x, row, count, result, simd);
    for (int64_t i = 0; i < count; ++i, row.next()) {
      const float* from = x.floats() + row.offset(x.strides.data());
      softmax_row(from, length, simd.highest(from, length), op.log, result + i * length, simd);
    }
  });
}

class AttentionRun {
 public:
  AttentionRun(const Attention& op, const Operands& operands, const Simd& simd)
      : op_(op),
        simd_(simd),
        row_axes_(operands.output.rank() - 1),
        queries_(operands.inputs[0], FloatView::ContiguousRows),
        keys_(host::moved_last(operands.inputs[1], {row_axes_ - 1}), row_axes_ - 1, simd),
        values_(operands.inputs[2], row_axes_ - 1, simd),
        destination_(operands.output, simd) {
    if (operands.inputs.size() < 4) return;
    Extents scores = operands.output.shape;
    scores.back() = keys_.columns();
    mask_.emplace(operands.inputs[3], FloatView::ContiguousRows);
    spread_mask_ = mask_->broadcast_to(scores);
  }

  void run() const {
    const int64_t length = queries_.shape[row_axes_ - 1];
    const int64_t blocks = pieces(length, kBlockQueries);
    const int64_t score_stride = round_up(keys_.columns(), simd_.panel);
    const int64_t sum_stride = round_up(values_.columns(), simd_.panel);
    const int64_t cost = std::min(length, kBlockQueries) * score_stride * 8;
    share_out(destination_.rows() / length * blocks, host::grain_for(cost), [&](const NextItem& next) {
      const Floats scores(kBlockQueries * score_stride);
      const Floats sums(kBlockQueries * sum_stride);
      Destination::Writer writer(destination_);
      while (const auto block = next()) {
        const int64_t head = *block / blocks;
        const int64_t query = *block % blocks * kBlockQueries;
        const int64_t rows = std::min(kBlockQueries, length - query);
        const Tile weights{DType::F32, scores.data(), rows, keys_.columns(), score_stride};
        const Tile result{DType::F32, sums.data(), rows, values_.columns(), sum_stride};
        weigh_keys(head, head * length + query, weights);
        values_.multiply(weights, head, result);
        writer.write(result, head * length + query, 0);
      }
    });
  }

 private:
  void weigh_keys(int64_t head, int64_t first_row, const Tile& weights) const {
    void* first = advance(queries_.data, DType::F32, host::offset_of(queries_, row_axes_, first_row));
    const Tile queries{DType::F32, first, weights.rows, keys_.depth(), queries_.strides[row_axes_ - 1]};
    keys_.multiply(queries, head, weights);
    for (int64_t i = 0; i < weights.rows; ++i) {
      scores_to_weights(first_row + i, static_cast<float*>(weights.data) + i * weights.row_stride);
    }
  }

  void scores_to_weights(int64_t row, float* scores) const {
    const int64_t length = keys_.columns();
    const float scale = op_.scale;
    for (int64_t i = 0; i < length; ++i) scores[i] *= scale;
    if (mask_) {
      const float* mask = mask_->floats() + host::offset_of(spread_mask_, row_axes_, row);
      const int64_t stride = spread_mask_.strides.back();
      for (int64_t i = 0; i < length; ++i) scores[i] += mask[i * stride];
    }
    const float highest = simd_.highest(scores, length);
    if (op_.zero_masked_rows && highest == -INFINITY) {
      std::fill_n(scores, length, 0.0F);
    } else {
      softmax_row(scores, length, highest, false, scores, simd_);
      for (int64_t i = 0; op_.gain != 1 && i < length; ++i) scores[i] *= op_.gain;
    }
  }

  const Attention& op_;
  const Simd& simd_;
  const int row_axes_;
  const FloatView queries_;
  const PackedMatrices keys_;
  const PackedMatrices values_;
  const Destination destination_;
  std::optional<FloatView> mask_;
  TensorView spread_mask_;
};

}  // namespace

std::optional<Kernel> softmax_kernel(const KernelRequest& request) {
  return float_kernel<Softmax>(request, "softmax", softmax);
}

std::optional<Kernel> attention_kernel(const KernelRequest& request) {
  return float_kernel<Attention>(request, "attention",
                                 [](const Attention& op, const Operands& operands, const Simd& simd) {
                                   AttentionRun(op, operands, simd).run();
                                 });
}

}  // namespace kiln::cpu
