// Steps in which each thread makes a few elements of the result on its own.
#include <algorithm>
#include <bit>
#include <utility>

#include "backend/cuda/lower.h"
#include "core/error.h"
#include "ops/bit_cast.h"
#include "ops/ops.h"
#include "ops/require.h"
#include "ops/roi_pool.h"
#include "ops/scatter.h"
#include "passes/strides.h"

namespace kiln::cuda {
namespace {

using Axes = std::vector<std::vector<int>>;

Axes one_each(int rank) {
  Axes axes;
  for (int axis = 0; axis < rank; ++axis) axes.push_back({axis});
  return axes;
}

int innermost(const Task& task, const View& view) { return innermost_axis(view, task.lowering.opt()); }

/// Each multiprocessor's part of `count`. A dynamic one counts as large, so that one kernel serves all shapes.
int64_t share_of(const Task& task, const Dim& count) {
  return count.is_constant() ? count.constant() / task.target.multiprocessors : INT32_MAX;
}

// The output's axes in memory order, with neighbours joined wherever every tensor allows it.
Axes joined_axes(const Task& task, const std::vector<View>& views) {
  Axes axes;
  for (const int axis : task.memory_order(views[0])) {
    if (views[0].shape[axis] == 1) continue;
    const auto continues = [&](const View& view) {
      return along(view, {axes.back().back(), axis}).size() == 1;
    };
    if (axes.empty() || !std::ranges::all_of(views, continues)) axes.emplace_back();
    axes.back().push_back(axis);
  }
  if (axes.empty()) axes.emplace_back();
  return axes;
}

Kernel lower_map(const Task& task, const Map& map) {
  const std::vector<View> views = task.fused_views(0);
  const Axes axes = joined_axes(task, views);
  std::vector<Access> tensors;
  for (const View& view : views) tensors.push_back(task.access(view, axes));
  const int rank = static_cast<int>(axes.size());

  // To change layout, each thread reads a vector along the input's rows while the threads run along the
  // output's, so that both sides move whole sectors.
  int vector_axis = rank - 1;
  for (size_t i = 1; i < tensors.size() && vector_axis == rank - 1; ++i) {
    const Dim step = step_of(tensors[i].coordinates.back());
    if (step == 0 || step == 1) continue;
    for (int axis = 0; axis < rank; ++axis) {
      if (tensors[i].pack(axis, 8) >= 4) vector_axis = axis;
    }
  }
  Shape extents;
  for (const Coordinate& coordinate : tensors[0].coordinates) extents.push_back(extent_of(coordinate));
  Prelude prelude = task.prelude("map");
  prelude.epilogue(map.expr, std::nullopt, tensors, vector_axis);
  const int vector =
      vector_axis == rank - 1 ? vector_for(task, tensors, vector_axis) : vector_length(tensors, vector_axis);
  return finish_pointwise(task, std::move(prelude), extents, axes_from(0, rank), vector_axis, vector);
}

// Widening them and narrowing them again would lose a NaN's bits.
bool copies_short_floats(const Step& step) {
  const DType dtype = step.output.dtype;
  return step.as<Map>() && step.as<Map>()->expr.empty() && step.inputs[0].dtype == dtype && is_float(dtype) &&
         size_of(dtype) < 4;
}

// A copy of integers, which no conversion touches.
Kernel lower_bit_cast(Task task) {
  const size_t size = size_of(task.step.output.dtype);
  const DType bits = size == 1 ? DType::U8 : size == 2 ? DType::U16 : size == 4 ? DType::U32 : DType::I64;
  task.step.inputs[0].dtype = task.step.output.dtype = bits;
  return lower_map(task, Map());
}

Kernel lower_sequence(const Task& task, const DimValues* listed) {
  const View& output = task.step.output;
  Prelude prelude = task.prelude("sequence");
  prelude.constant("kCounting", listed == nullptr ? 1 : 0);
  prelude.sizes("listed", listed != nullptr ? task.resolve(listed->values) : Shape{}, "Int");
  prelude.tensor("Out", task.access(output, {axes_from(0, output.rank())}));
  return finish_pointwise(task, std::move(prelude), {element_count(output.shape)}, {0}, -1, 1);
}

// For kernels that read X where they choose, but at the output's own position along the vector axis.
Kernel finish_sampling(const Task& task, Prelude prelude, const std::function<bool(int axis)>& untouched) {
  const View& output = task.step.output;
  const int inner = innermost(task, output);
  const int vector_axis = inner >= 0 && untouched(inner) ? inner : -1;
  const Access out = task.access(output, one_each(output.rank()));
  prelude.tensor("X", task.access(task.step.inputs[0], one_each(output.rank())), vector_axis);
  prelude.tensor("Out", out, vector_axis);
  return finish_pointwise(task, std::move(prelude), output.shape, task.memory_order(output), vector_axis,
                          vector_for(task, {out}, vector_axis));
}

Kernel lower_resize(const Task& task, const Resize& resize) {
  Extents axes;
  Extents scales;
  Shape input;
  Shape output;
  for (const Resize::Axis& axis : resize.axes) {
    axes.push_back(axis.axis);
    scales.push_back(std::bit_cast<int32_t>(axis.scale));
    input.push_back(task.step.inputs[0].shape[axis.axis]);
    output.push_back(task.step.output.shape[axis.axis]);
  }
  Prelude prelude = task.prelude("resize");
  prelude.constant("kAxes", std::ssize(axes));
  prelude.constant("kInterpolation", static_cast<int>(resize.how.interpolation));
  prelude.constant("kAlignment", static_cast<int>(resize.how.alignment));
  prelude.constant("kRounding", static_cast<int>(resize.how.rounding));
  prelude.constant("kExcludeOutside", resize.how.exclude_outside ? 1 : 0);
  prelude.macro("CUBIC_A", literal(DType::F32, resize.how.cubic_a));
  prelude.constants("resized_axis", axes);
  prelude.constants("scale_bits", scales);
  prelude.sizes("input_size", input);
  prelude.sizes("output_size", output);
  return finish_sampling(task, std::move(prelude),
                         [&](int axis) { return std::ranges::count(axes, axis) == 0; });
}

Kernel lower_pad(const Task& task, const Pad& pad) {
  Prelude prelude = task.prelude("pad");
  prelude.constant("kMode", static_cast<int>(pad.mode));
  prelude.sizes("pad_before", task.resolve(pad.before));
  prelude.sizes("input_size", task.step.output.rank() > 0 ? task.step.inputs[0].shape : Shape{1});
  prelude.tensor("Filler", task.access(task.step.inputs[1], {}));
  return finish_sampling(task, std::move(prelude),
                         [&](int axis) { return pad.before[axis] == 0 && pad.after[axis] == 0; });
}

// What index.cuh reads, for indices along `axis` of the first input.
Prelude indexing_prelude(const Task& task, std::string function, const View& indices, int axis) {
  Prelude prelude = task.prelude(std::move(function));
  prelude.constant("kAxis", axis);
  prelude.size("AXIS_SIZE", task.step.inputs[0].shape[axis]);
  prelude.constant("kFaultPointer", prelude.pointer({}));
  prelude.argument("FAULT_NUMBER", task.number + 1);
  prelude.tensor("Indices", task.access(indices, one_each(indices.rank())));
  return prelude;
}

Kernel lower_gather(const Task& task, const Gather& gather) {
  const View& indices = task.step.inputs[1];
  return finish_sampling(task, indexing_prelude(task, "gather", indices, gather.axis),
                         [&](int axis) { return axis != gather.axis && indices.strides[axis] == 0; });
}

Kernel lower_scatter(const Task& task, const Scatter& scatter) {
  constexpr std::array kCombine{"", "scalar::add", "scalar::mul", "scalar::min", "scalar::max"};
  const View& indices = task.step.inputs[1];
  const View& updates = task.step.inputs[2];
  const bool combines = scatter.kind != Scatter::Replace;
  const int inner = innermost(task, updates);
  const int vector_axis =
      !combines && inner >= 0 && inner != scatter.axis && indices.strides[inner] == 0 ? inner : -1;
  const Access listed = task.access(updates, one_each(updates.rank()));

  const bool ordered = task.lowering.deterministic();
  Prelude prelude = indexing_prelude(task, ordered ? "scatter_ordered" : "scatter", indices, scatter.axis);
  Shape extents = updates.shape;
  if (ordered) prelude.size("UPDATE_COUNT", std::exchange(extents[scatter.axis], 1));
  if (combines) prelude.macro("COMBINE", kCombine.at(scatter.kind));
  prelude.constant("kAdds", scatter.kind == Scatter::Add ? 1 : 0);
  prelude.tensor("Updates", listed, vector_axis);
  prelude.tensor("Out", task.access(task.step.output, one_each(updates.rank())), vector_axis);
  return finish_pointwise(task, std::move(prelude), extents, task.memory_order(updates), vector_axis,
                          vector_for(task, {listed}, vector_axis));
}

Kernel lower_roi_pool(const Task& task, const RoiPool& pool) {
  const View& input = task.step.inputs[0];
  const Access x = task.access(input, one_each(4));
  Prelude prelude = indexing_prelude(task, "roi_pool", task.step.inputs[2], 0);
  prelude.constant("kMode", static_cast<int>(pool.how.mode));
  prelude.constant("kSamples", pool.how.samples);
  prelude.constant("kHalfPixel", pool.how.half_pixel ? 1 : 0);
  prelude.constant("kBinRows", pool.height);
  prelude.constant("kBinColumns", pool.width);
  prelude.macro("SCALE", literal(DType::F32, pool.how.scale));
  prelude.size("HEIGHT", input.shape[2]);
  prelude.size("WIDTH", input.shape[3]);
  prelude.tensor("X", x, 1);
  prelude.tensor("Boxes", task.access(task.step.inputs[1], one_each(2)));
  prelude.tensor("Out", task.access(task.step.output, one_each(4)), 1);
  return finish_pointwise(task, std::move(prelude), task.step.output.shape, {0, 2, 3, 1}, 1,
                          vector_for(task, {x}, 1));
}

Kernel lower_require(const Task& task) {
  Prelude prelude = task.prelude("require");
  prelude.constant("kFaultPointer", prelude.pointer({}));
  prelude.argument("FAULT_NUMBER", task.number + 1);
  return finish_sampling(task, std::move(prelude), [](int) { return false; });
}

}  // namespace

int vector_for(const Task& task, const std::vector<Access>& tensors, int axis) {
  if (axis < 0) return 1;
  const int64_t per_multiprocessor = share_of(task, element_count(task.step.output.shape));
  const auto holds_levels = [](const Access& tensor) { return is_levels(tensor.address.dtype); };
  if (per_multiprocessor >= 8192 && std::ranges::all_of(tensors, holds_levels))
    return vector_length(tensors, axis, 16);
  return vector_length(tensors, axis, per_multiprocessor >= 2048 ? 8 : per_multiprocessor >= 512 ? 4 : 2);
}

Kernel finish_pointwise(const Task& task, Prelude prelude, const Shape& extents, const std::vector<int>& order,
                        int vector_axis, int vector) {
  Shape counts = extents.empty() ? Shape{1} : extents;
  if (vector_axis >= 0) counts[vector_axis] = floor_div(counts[vector_axis], vector);
  const Dim total = element_count(counts);
  const int threads = share_of(task, total) >= 1024 ? 256 : 128;
  prelude.constant("kThreads", threads);
  prelude.constant("kRank", std::ssize(counts));
  prelude.constant("kVectorAxis", vector_axis);
  prelude.constant("kVector", vector);
  prelude.constants("axis_in_place", {order.begin(), order.end()});
  prelude.divisors("threads_along", counts);
  prelude.size("THREAD_COUNT", total);
  return std::move(prelude).finish(fmt::format("x{}", vector), ceil_div(total, threads), threads);
}

std::vector<Kernel> lower_pointwise(const Task& task) {
  const Step& step = task.step;
  if (step.as<BitCast>() || copies_short_floats(step)) return {lower_bit_cast(task)};
  if (const auto* map = step.as<Map>()) return {lower_map(task, *map)};
  if (const auto* resize = step.as<Resize>()) return {lower_resize(task, *resize)};
  if (const auto* pad = step.as<Pad>()) return {lower_pad(task, *pad)};
  if (const auto* gather = step.as<Gather>()) return {lower_gather(task, *gather)};
  if (const auto* scatter = step.as<Scatter>()) return {lower_scatter(task, *scatter)};
  if (const auto* pool = step.as<RoiPool>()) return {lower_roi_pool(task, *pool)};
  if (step.as<Require>()) return {lower_require(task)};
  if (step.as<Iota>() || step.as<DimValues>()) return {lower_sequence(task, step.as<DimValues>())};
  fail(ErrorCode::Internal, "{}: the GPU has no kernel for {}", step.label, step.op->name());
}

}  // namespace kiln::cuda
