#include "backend/cuda/lower.h"

#include "backend/cuda/custom.h"
#include "ops/cumulative.h"
#include "ops/formula_sum.h"
#include "ops/ops.h"
#include "ops/picture.h"
#include "ops/recurrence.h"
#include "ops/top_k.h"
#include "ops/window_gradients.h"
#include "passes/strides.h"

namespace kiln::cuda {
namespace {

/// Whether a step copies FP16, or is a formula that the model itself computes in FP16. Its infinities, such
/// as those of an attention mask, are meant.
bool is_declared_half(const Step& step) {
  const Map* map = step.as<Map>();
  if (map == nullptr) return false;
  if (map->expr.empty()) return step.inputs[0].dtype == DType::F16;
  const Instr& last = map->expr.code.back();
  return last.type == DType::F16 && last.fn != Fn::Cast;
}

bool is_depthwise(const Step& step) {
  const auto* conv = step.as<Conv>();
  return conv != nullptr && step.inputs[0].shape[1] == conv->groups && step.output.shape[1] == conv->groups;
}

}  // namespace

Dim Task::resolve(const Dim& dim) const {
  return sizes == Sizes::Specialised ? dim.evaluate(lowering.opt()) : dim;
}

Shape Task::resolve(const Shape& shape) const {
  return sizes == Sizes::Specialised ? to_shape(evaluate(shape, lowering.opt())) : shape;
}

int64_t Task::typical(const Dim& dim) const { return std::max<int64_t>(dim.evaluate(lowering.opt()), 1); }

std::vector<int> Task::memory_order(const View& view) const { return kiln::memory_order(view, lowering.opt()); }

Access Task::access(const View& view) const {
  std::vector<std::vector<int>> coordinates;
  for (int axis = 0; axis < view.rank(); ++axis) coordinates.push_back({axis});
  return access(view, coordinates);
}

Access Task::access(const View& view, const std::vector<std::vector<int>>& coordinates) const {
  const Buffer& buffer = lowering.program().buffers[view.buffer];
  Access result{{buffer.constant, view.buffer, view.dtype, view.offset}, {}};
  result.saturates = lowering.precision() == Precision::Fp16 && view.dtype == DType::F16 &&
                     buffer.kind == Buffer::Scratch && !is_declared_half(step);
  for (const std::vector<int>& axes : coordinates) result.coordinates.push_back(along(view, axes));
  return result;
}

std::vector<View> Task::fused_views(size_t first_input) const {
  std::vector<View> views{step.output};
  for (size_t i = first_input; i < step.inputs.size(); ++i) {
    views.push_back(broadcast(step.inputs[i], step.output.shape));
  }
  return views;
}

Value Lowering::packed(const Value& weights, const std::string& packing, const std::function<Value()>& make) {
  Value& entry = packed_[{weights.get(), packing}];
  if (!entry) entry = make();
  return entry;
}

std::vector<Kernel> Lowering::candidates(size_t step, Sizes sizes, size_t per_family) {
  const Precision own = precision_of(program_.steps[step].label, options_.layer_precisions);
  Task task{*this,
            target_,
            own == Precision::Default ? precision() : std::min(own, precision()),
            sizes,
            program_.steps[step],
            static_cast<int>(step),
            per_family};
  const auto resolve = [&](View& view) {
    view = {view.buffer, view.dtype, task.resolve(view.shape), task.resolve(view.strides),
            task.resolve(view.offset)};
  };
  for (View& input : task.step.inputs) resolve(input);
  resolve(task.step.output);

  const Step& it = task.step;
  if (it.as<CustomStep>()) return {lower_custom(task)};
  if (it.as<SamplePictures>()) return lower_pictures(task);
  if (is_depthwise(it)) return lower_depthwise(task);
  if (it.as<MatMul>() || it.as<Conv>()) return lower_product(task);
  if (it.as<Pool>()) return {lower_pool(task)};
  if (it.as<PoolGradient>()) return {lower_pool_gradient(task)};
  if (it.as<WeightGradient>()) return lower_weight_gradient(task);
  if (it.as<Attention>()) return lower_attention(task);
  if (it.as<Recurrence>()) return lower_recurrence(task);
  if (it.as<TopK>()) return lower_top_k(task);
  if (it.as<Reduce>() || it.as<Softmax>() || it.as<Normalize>() || it.as<Cumulative>() || it.as<FormulaSum>())
    return lower_rows(task);
  if (std::optional<Kernel> kernel = lower_decoding(task)) return {*std::move(kernel)};
  return lower_pointwise(task);
}

Window three_axes(const Task& task, const Window& window) {
  Window result(3 - window.size());
  for (WindowAxis axis : window) {
    axis.pad_before = task.resolve(axis.pad_before);
    axis.pad_after = task.resolve(axis.pad_after);
    result.push_back(axis);
  }
  return result;
}

Shape spatial_sizes(const View& view) {
  Shape sizes(5 - view.rank(), 1);
  sizes.insert(sizes.end(), view.shape.begin() + 2, view.shape.end());
  return sizes;
}

}  // namespace kiln::cuda
