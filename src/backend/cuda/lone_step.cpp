#include "backend/cuda/lone_step.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <ranges>

#include "backend/cuda/lower.h"
#include "ops/cumulative.h"
#include "ops/ops.h"
#include "ops/require.h"
#include "ops/scatter.h"
#include "ops/window_gradients.h"
#include "passes/strides.h"

namespace kiln::cuda {
namespace {

constexpr int64_t kAnySign = -Dim::kLargestSymbol;
constexpr int64_t kLoneVector = 8;

template <class T>
const T* primitive(const Op& op) {
  return dynamic_cast<const T*>(&op);
}

std::string window_key(const Window& window, bool with_pad_after = true) {
  std::string key;
  for (const WindowAxis& axis : window)
    key += fmt::format(" {} {} {} {} {}", axis.size, axis.stride, axis.dilation, axis.pad_before,
                       with_pad_after ? axis.pad_after : 0);
  return key;
}

/// What a spread-out result is cropped by follows from the sizes.
bool has_varying_pads(const Conv& conv) {
  return conv.transposed &&
         std::ranges::any_of(conv.window, [](const WindowAxis& axis) { return axis.stride > 1; });
}

/// The attributes that the tensors do not show; nothing for a rare primitive.
std::optional<std::string> attributes_of(const Op& op) {
  if (const auto* map = primitive<Map>(op)) {
    std::string key;
    for (const auto& [fn, type, args, integer, real] : map->expr.code)
      key += fmt::format("{} {} {} {} {};", static_cast<int>(fn), static_cast<int>(type), args, integer, real);
    return key;
  }
  if (const auto* conv = primitive<Conv>(op))
    return std::to_string(conv->groups) + window_key(conv->window, !has_varying_pads(*conv));
  if (const auto* sum = primitive<WeightGradient>(op))
    return std::to_string(sum->groups) + window_key(sum->window, false);
  if (const auto* pool = primitive<Pool>(op)) return std::to_string(pool->kind) + window_key(pool->window);
  if (const auto* pool = primitive<PoolGradient>(op))
    return std::to_string(pool->kind) + window_key(pool->window);
  if (const auto* reduce = primitive<Reduce>(op))
    return fmt::format("{} {}", static_cast<int>(reduce->kind), reduce->axes);
  if (const auto* softmax = primitive<Softmax>(op)) return fmt::format("{} {}", softmax->axis, softmax->log);
  if (const auto* norm = primitive<Normalize>(op))
    return fmt::format("{} {} {}", norm->axes, norm->epsilon, norm->centre);
  if (const auto* run = primitive<Cumulative>(op))
    return fmt::format("{} {} {} {}", run->axis, run->multiplies, run->exclusive, run->reverse);
  if (const auto* gather = primitive<Gather>(op)) return std::to_string(gather->axis);
  if (const auto* scatter = primitive<Scatter>(op))
    return fmt::format("{} {}", static_cast<int>(scatter->kind), scatter->axis);
  if (const auto* pad = primitive<Pad>(op)) return std::to_string(static_cast<int>(pad->mode));
  if (const auto* resize = primitive<Resize>(op)) {
    const auto& [interpolation, alignment, rounding, cubic_a, exclude_outside] = resize->how;
    std::string key =
        fmt::format("{} {} {} {} {}", static_cast<int>(interpolation), static_cast<int>(alignment),
                    static_cast<int>(rounding), cubic_a, exclude_outside);
    for (const Resize::Axis& axis : resize->axes) key += fmt::format(" {} {}", axis.axis, axis.scale);
    return key;
  }
  if (primitive<MatMul>(op) || primitive<Iota>(op) || primitive<Require>(op)) return "";
  return std::nullopt;
}

/// The axes that a step on rows combines.
std::vector<int> row_axes(const Op& op) {
  if (const auto* reduce = primitive<Reduce>(op)) return reduce->axes;
  if (const auto* normalize = primitive<Normalize>(op)) return normalize->axes;
  if (const auto* softmax = primitive<Softmax>(op)) return {softmax->axis};
  if (const auto* cumulative = primitive<Cumulative>(op)) return {cumulative->axis};
  return {};
}

AxisOrder order_in_memory(const TensorView& view) {
  return memory_order({0, view.dtype, to_shape(view.shape), to_shape(view.strides)}, {});
}

bool holds_vectors(const TensorView& view, int axis) {
  const auto is_whole = [](int64_t count) { return count % kLoneVector == 0; };
  Extents others = view.strides;
  return std::exchange(others[axis], 0) == 1 && is_whole(view.shape[axis]) &&
         std::ranges::all_of(others, is_whole) && reinterpret_cast<uintptr_t>(view.data) % 16 == 0;
}

/// For a kernel of which the cost model has no view: how far a step's tensors are from those it was chosen for.
Cost distance_to(const Step& step, const Bindings& typical) {
  const auto sizes = [step](const Bindings& bindings) {
    Shape line = step.inputs.empty() ? Shape() : step.inputs[0].shape;
    double combined = 1;
    for (const int axis : row_axes(*step.op)) combined *= static_cast<double>(line[axis].evaluate(bindings));
    double results = 1;
    for (const Dim& size : step.output.shape) results *= static_cast<double>(size.evaluate(bindings));
    return std::pair(std::log(combined), std::log(results));
  };
  return [sizes, own = sizes(typical)](const Bindings& bindings) {
    const auto [combined, results] = sizes(bindings);
    return 2 * std::abs(combined - own.first) + std::abs(results - own.second);
  };
}

}  // namespace

LoneStep::LoneStep(std::shared_ptr<const Op> op, std::span<const TensorView> inputs, const TensorView& output)
    : op_(std::move(op)) {
  for (const TensorView& input : inputs) operands_.push_back({input});
  operands_.push_back({output});
  const std::optional<std::string> attributes = attributes_of(*op_);
  if (attributes) key_ = op_->name() + " " + *attributes;
  if (primitive<Map>(*op_)) join_axes();
  assign_roles();
  if (!attributes) return;
  for (const auto& [view, roles, order] : operands_) {
    key_ += fmt::format("|{} {} ", view.dtype, order);
    for (int axis = 0; axis < view.rank(); ++axis)
      key_ += roles[axis] == Fixed ? fmt::format("{},", view.shape[axis]) : std::string(1, roles[axis]);
  }
  restated([&](int64_t value, int64_t, int64_t) { return bindings_.emplace_back(value); }, 1, 1);
}

std::string LoneStep::key_of(const Kernel& kernel) {
  Shape numbers = kernel.values;
  numbers.push_back(kernel.blocks);
  for (const Address& address : kernel.pointers) numbers.push_back(address.offset);
  return fmt::format("{} {} {} {}", to_text(numbers), kernel.threads, kernel.shared_bytes, kernel.source);
}

int64_t LoneStep::offset_of(const TensorView& view) const {
  return key_.empty() ? static_cast<int64_t>(reinterpret_cast<uintptr_t>(view.data) % 16 / size_of(view.dtype))
                      : 0;
}

std::vector<uintptr_t> LoneStep::addresses() const {
  std::vector<uintptr_t> starts;
  starts.reserve(operands_.size());
  for (const auto& [view, roles, order] : operands_)
    starts.push_back(reinterpret_cast<uintptr_t>(view.data) - offset_of(view) * size_of(view.dtype));
  return starts;
}

// Every Map gets one of two ranks, with its axes in the output's order.
void LoneStep::join_axes() {
  const Extents shape = operands_.back().view.shape;
  const AxisOrder order = order_in_memory(operands_.back().view);
  Extents joined;
  std::vector<Extents> strides(operands_.size());
  for (Operand& operand : operands_) operand.view = operand.view.broadcast_to(shape);
  for (const int axis : order) {
    if (shape[axis] == 1) continue;
    bool continues = !joined.empty();
    for (size_t i = 0; continues && i < strides.size(); ++i)
      continues = strides[i].back() == operands_[i].view.strides[axis] * shape[axis];
    if (!continues) joined.push_back(1);
    joined.back() *= shape[axis];
    for (size_t i = 0; i < strides.size(); ++i) {
      strides[i].resize(joined.size());
      strides[i].back() = operands_[i].view.strides[axis];
    }
  }
  const size_t added = (joined.size() <= 4 ? 4 : std::max<size_t>(joined.size(), 8)) - joined.size();
  joined.insert(joined.begin(), added, 1);
  for (size_t i = 0; i < strides.size(); ++i) {
    strides[i].insert(strides[i].begin(), added, 0);
    operands_[i].view.shape = joined;
    operands_[i].view.strides = strides[i];
  }
}

void LoneStep::assign_roles() {
  // Only a kernel on rows, or one that runs along the output, cares for the order of the axes.
  const bool has_rows = !row_axes(*op_).empty();
  for (size_t i = 0; i < operands_.size(); ++i) {
    auto& [view, roles, order] = operands_[i];
    const bool is_ordered = !primitive<Map>(*op_) && (has_rows ? i == 0 : i + 1 == operands_.size());
    order = is_ordered ? order_in_memory(view) : row_major_order(view.rank());
    for (int axis = 0; axis < view.rank(); ++axis) view.strides[axis] *= view.shape[axis] == 1 ? 0 : 1;
    for (int axis = 0; axis < view.rank(); ++axis) roles.push_back(role_of(i, axis));
  }
}

LoneStep::Role LoneStep::role_of(size_t operand, int axis) const {
  const TensorView& view = operands_[operand].view;
  const bool is_output = operand + 1 == operands_.size();
  const auto channels = [&](int64_t groups) {
    return groups > 1 ? Fixed : holds_vectors(view, axis) ? Vectors : Inner;
  };
  if (key_.empty()) return Fixed;
  if (const auto* conv = primitive<Conv>(*op_)) {
    if (operand == 1) return axis < 2 ? channels(conv->groups) : Fixed;
    return axis == 1 ? channels(conv->groups) : Outer;
  }
  if (const auto* sum = primitive<WeightGradient>(*op_)) {
    if (is_output) return axis == 0 ? Outer : axis < 3 ? channels(sum->groups) : Fixed;
    return axis == 1 ? channels(sum->groups) : Outer;
  }
  if (primitive<Pool>(*op_) || primitive<PoolGradient>(*op_)) return axis == 1 ? channels(1) : Outer;
  if (primitive<MatMul>(*op_)) return axis >= view.rank() - (operand == 1 ? 2 : 1) ? Inner : Outer;
  if (std::ranges::count(row_axes(*op_), axis) == 0) return Outer;
  return is_output && primitive<Reduce>(*op_) ? Fixed : Inner;
}

Step LoneStep::restated(const std::function<Dim(int64_t, int64_t, int64_t)>& visit, double outer,
                        double inner) const {
  Step step{op_, op_->name()};
  const bool has_rows = !row_axes(*op_).empty();
  for (const auto& [view, roles, order] : operands_) {
    View& own = step.inputs.emplace_back(View{0, view.dtype, Shape(view.rank()), Shape(view.rank())});
    own.buffer = static_cast<int>(step.inputs.size()) - 1;
    own.offset = offset_of(view);
    const bool in_vectors = std::ranges::count(roles, Vectors) > 0;
    int64_t dense = 1;
    for (const int axis : std::views::reverse(order)) {
      const Role role = roles[axis];
      const double sharing =
          role == Outer || has_rows ? static_cast<double>(std::ranges::count(roles, role)) : 1;
      const auto typical =
          std::max<int64_t>(std::llround(std::pow(role == Outer ? outer : inner, 1 / sharing)), 2);
      const int64_t unit = role == Vectors ? kLoneVector : 1, stride_unit = in_vectors ? kLoneVector : 1;
      own.shape[axis] = role == Fixed ? view.shape[axis]
                                      : visit(view.shape[axis] / unit, (typical + unit - 1) / unit, 1) * unit;
      own.strides[axis] = key_.empty() ? view.strides[axis]
                          : role == Vectors
                              ? 1
                              : visit(view.strides[axis] / stride_unit, dense + 1, kAnySign) * stride_unit;
      dense = std::min(dense * 2, Dim::kLargestSymbol / kLoneVector);
    }
  }
  step.output = step.inputs.back();
  step.inputs.pop_back();

  const auto restate = [&](Dim& pad) { pad = visit(pad.constant(), 0, kAnySign); };
  if (const auto* pad = primitive<Pad>(*op_)) {
    const auto general = std::make_shared<Pad>(*pad);
    std::ranges::for_each(general->before, restate);
    general->after = general->before;
    step.op = general;
  } else if (const auto* conv = primitive<Conv>(*op_); conv && has_varying_pads(*conv)) {
    const auto general = std::make_shared<Conv>(*conv);
    for (WindowAxis& axis : general->window) restate(axis.pad_after);
    step.op = general;
  }
  return step;
}

std::vector<Kernel> LoneStep::kernels(const Target& target) const {
  using Sizes2 = std::pair<double, double>;
  const auto rungs = row_axes(*op_).empty() ? std::vector<Sizes2>{{64, 256}, {4096, 256}, {131072, 32}}
                                            : std::vector<Sizes2>{{4, 65536}, {512, 512}, {65536, 8}};
  std::vector<Kernel> kernels;
  for (const auto& [outer, inner] : rungs) {
    Bindings typical;
    const auto symbol = [&](int64_t, int64_t usual, int64_t lowest) {
      typical.push_back(usual);
      return Dim::symbol(static_cast<int>(typical.size()) - 1, fmt::format("n{}", typical.size()), lowest);
    };
    const Program program{std::vector<Buffer>(operands_.size()), {restated(symbol, outer, inner)}};
    Lowering lowering(program, target, {.opt = typical, .deterministic = true});
    Kernel kernel = std::move(lowering.candidates(0, Sizes::General, 1).front());
    if (std::ranges::count(kernels, kernel.source, &Kernel::source) > 0) continue;
    if (!kernel.cost) kernel.cost = distance_to(program.steps[0], typical);
    kernels.push_back(std::move(kernel));
  }
  return kernels;
}

}  // namespace kiln::cuda
