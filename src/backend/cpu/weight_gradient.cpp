// The batch's pixels are cut into chunks. Each is the depth of a product of the transposed gradient with
// windows.
#include "backend/cpu/kernel.h"
#include "backend/cpu/packed_matrices.h"
#include "core/thread_pool.h"
#include "ops/sliding.h"
#include "ops/window_gradients.h"

namespace kiln::cpu {
namespace {

/// As [image, depth, height, width, channel].
TensorView five_axes(const TensorView& image) {
  TensorView view = host::moved_last(image, {1});
  view.shape.insert(view.shape.begin() + 1, 5 - image.rank(), 1);
  view.strides.insert(view.strides.begin() + 1, 5 - image.rank(), 0);
  return view;
}

/// A dense copy of all that the windows read, padding included.
Tensor padded_image(TensorView x, const host::Sliding& sliding) {
  Extents shape = x.shape;
  for (int axis = 0; axis < 3; ++axis) {
    const host::SlidingAxis& along = sliding.axes[axis];
    shape[axis + 1] = (along.out - 1) * along.stride + (along.size - 1) * along.dilation + 1;
  }
  Tensor padded(DType::F32, shape);
  std::ranges::fill(padded.elements<float>(), 0);
  TensorView inside = padded.view();
  for (int axis = 0; axis < 3; ++axis) {
    const int64_t before = sliding.axes[axis].pad_before, first = std::max<int64_t>(before, 0);
    const int64_t count = std::min(shape[axis + 1], before + x.shape[axis + 1]) - first;
    if (count <= 0) return padded;
    inside = host::sliced(inside, axis + 1, first, count);
    x = host::sliced(x, axis + 1, first - before, count);
  }
  copy(x, inside);
  return padded;
}

class WeightSums {
 public:
  WeightSums(const WeightGradient& op, const Operands& operands, const Simd& simd)
      : simd_(simd),
        sliding_(op.window, {operands.inputs, operands.inputs[1], operands.bindings}),
        x_(padded_image(five_axes(operands.inputs[0]), sliding_)),
        upstream_(five_axes(operands.inputs[1])),
        groups_(op.groups),
        filters_(upstream_.shape[4] / groups_),
        channels_(x_.shape()[4] / groups_),
        joined_taps_(groups_ == 1 && sliding_.axes[2].dilation == 1 ? sliding_.axes[2].size : 1) {
    constexpr int64_t kChunkPixels = 768;
    while (cut_axis_ < 3 && host::count_between(upstream_.shape, cut_axis_ + 1, 4) > kChunkPixels) ++cut_axis_;
    cut_length_ = kChunkPixels / host::count_between(upstream_.shape, cut_axis_ + 1, 4);
  }

  /// `output` is [filter, window..., channel]. The parts do not depend on the number of threads.
  void write(const TensorView& output) const {
    constexpr int64_t kMostParts = 32, kMostPartialSums = 4 << 20;
    const int64_t weights = output.size();
    const int64_t chunks = host::count_between(upstream_.shape, 0, cut_axis_) * cuts();
    const int64_t parts = std::clamp<int64_t>(kMostPartialSums / weights, 1, std::min(chunks, kMostParts));
    const bool depthwise = channels_ == 1 && filters_ == 1;
    const int64_t jobs = depthwise ? sliding_.taps() : groups_ * sliding_.taps() / joined_taps_;
    const Tensor partial(DType::F32, {parts, weights});
    const std::span<float> sums = partial.elements<float>();
    std::ranges::fill(sums, 0);
    parallel_for(parts * jobs, 1, [&](int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task) {
        const int64_t part = task / jobs;
        for (int64_t chunk = chunks * part / parts; chunk < chunks * (part + 1) / parts; ++chunk) {
          float* const own = &sums[part * weights];
          depthwise ? add_depthwise(chunk, task % jobs, own) : add_product(chunk, task % jobs, own);
        }
      }
    });
    for (int64_t part = 1; part < parts; ++part) {
      for (int64_t i = 0; i < weights; ++i) sums[i] += sums[part * weights + i];
    }
    copy({DType::F32, output.shape, row_major_strides(output.shape), sums.data()}, output);
  }

 private:
  int64_t cuts() const { return pieces(upstream_.shape[cut_axis_], cut_length_); }

  TensorView chunk_of(TensorView view, int64_t chunk) const {
    view.data = advance(view.data, view.dtype, host::offset_of(view, cut_axis_, chunk / cuts()));
    std::fill_n(view.shape.begin(), cut_axis_, 1);
    const Range range = piece_of(view.shape[cut_axis_], cut_length_, chunk % cuts());
    return host::sliced(view, cut_axis_, range.first, range.count);
  }

  /// What each output pixel reads with one tap.
  TensorView windows(int64_t tap) const {
    TensorView view = x_.view();
    const host::Position position = sliding_.tap(tap);
    for (int axis = 0; axis < 3; ++axis) {
      const host::SlidingAxis& along = sliding_.axes[axis];
      view = host::sliced(view, axis + 1, position[axis] * along.dilation, along.out, along.stride);
    }
    return view;
  }

  void add_product(int64_t chunk, int64_t job, float* sums) const {
    const int64_t group = job % groups_, tap = job / groups_ * joined_taps_, columns = channels_ * joined_taps_;
    TensorView right = host::sliced(chunk_of(windows(tap), chunk), 4, group * channels_, channels_);
    right.shape[4] = columns;
    right.strides[4] = 1;
    const PackedMatrices packed(right, 0, simd_);
    const host::Dense<float> left(host::permuted(
        host::sliced(chunk_of(upstream_, chunk), 4, group * filters_, filters_), {4, 0, 1, 2, 3}));
    const int64_t pitch = round_up(columns, simd_.panel);
    const Floats product(filters_ * pitch);
    packed.multiply({DType::F32, left.data(), filters_, packed.depth(), packed.depth()}, 0,
                    {DType::F32, product.data(), filters_, columns, pitch});
    for (int64_t filter = 0; filter < filters_; ++filter) {
      float* const row = sums + ((group * filters_ + filter) * sliding_.taps() + tap) * channels_;
      for (int64_t i = 0; i < columns; ++i) row[i] += product.data()[filter * pitch + i];
    }
  }

  void add_depthwise(int64_t chunk, int64_t tap, float* sums) const {
    const TensorView x = chunk_of(windows(tap), chunk);
    const FloatView upstream(chunk_of(upstream_, chunk), FloatView::ContiguousRows);
    std::vector<float> totals(groups_);
    Odometer pixel(std::span(x.shape).first(4), 0);
    for (int64_t count = x.size() / groups_; count > 0; --count, pixel.next()) {
      const float* const a = static_cast<const float*>(x.data) + pixel.offset(x.strides.data());
      const float* const b = upstream.floats() + pixel.offset(upstream.strides.data());
      for (int64_t i = 0; i < groups_; ++i) totals[i] += a[i] * b[i];
    }
    for (int64_t i = 0; i < groups_; ++i) sums[i * sliding_.taps() + tap] += totals[i];
  }

  const Simd& simd_;
  host::Sliding sliding_;
  Tensor x_;
  TensorView upstream_;
  int64_t groups_;
  int64_t filters_;      ///< In a group.
  int64_t channels_;     ///< Likewise.
  int64_t joined_taps_;  ///< Neighbours in memory, which are more columns of one product.
  int cut_axis_ = 0;
  int64_t cut_length_ = 1;
};

void sum_weights(const WeightGradient& op, const Operands& operands, const Simd& simd) {
  if (operands.output.shape[0] != 1 || operands.inputs[1].size() == 0) return op.reference(operands);
  WeightSums(op, operands, simd).write(host::moved_last(operands.output, {2}));
}

}  // namespace

std::optional<Kernel> weight_gradient_kernel(const KernelRequest& request) {
  return float_kernel<WeightGradient>(request, "weight_gradient", sum_weights);
}

}  // namespace kiln::cpu
