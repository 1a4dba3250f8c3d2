// Resize and Pad.
#include "ops/sample.h"

#include "backend/cpu/kernel.h"
#include "backend/cpu/rows.h"

namespace kiln::cpu {
namespace {

/// A pixel's taps multiply with each axis, whereas the reference kernel's only add.
constexpr size_t kMostResizedAxes = 3;

/// The resized axes in their order and then the one that rows run along: of those that are not resized,
/// the closest in memory. There is always one, because `x` starts with an added axis of size 1.
std::vector<int> last_axes(const Resize& op, const TensorView& x) {
  std::vector<int> axes;
  for (const Resize::Axis& axis : op.axes) axes.push_back(axis.axis + 1);
  int along = 0;
  for (int axis = 1; axis < x.rank(); ++axis) {
    if (x.shape[axis] == 1 || std::ranges::count(axes, axis) > 0) continue;
    if (along == 0 || std::abs(x.strides[axis]) < std::abs(x.strides[along])) along = axis;
  }
  axes.push_back(along);
  return axes;
}

TensorView with_leading_axis(const TensorView& view) {
  Extents shape = view.shape;
  shape.insert(shape.begin(), 1);
  return view.broadcast_to(shape);
}

/// The rows of the operand that make one row of the result, with their weights.
struct Blend {
  static constexpr size_t kMostRows = 4 * 4 * 4;
  const float* rows[kMostRows];
  float factors[kMostRows];
  int64_t count;

  void start(const float* origin) {
    rows[0] = origin;
    factors[0] = 1;
    count = 1;
  }

  /// Takes the `length` neighbours, on one more axis, of each row of `from`, which may be this.
  void spread(const Blend& from, const scalar::Taps& taps, int length, int64_t stride) {
    for (int tap = length - 1; tap >= 0; --tap) {
      for (int64_t i = 0; i < from.count; ++i) {
        rows[tap * from.count + i] = from.rows[i] + taps.index[tap] * stride;
        factors[tap * from.count + i] = from.factors[i] * taps.weight[tap];
      }
    }
    count = from.count * length;
  }
};

void resize(const Resize& op, const Operands& operands, const Simd& simd) {
  const TensorView input = with_leading_axis(operands.inputs[0]);
  const std::vector<int> order = last_axes(op, input);
  const FloatView x(host::moved_last(input, order), FloatView::ContiguousRows);
  const TensorView output = host::moved_last(with_leading_axis(operands.output), order);
  const size_t first_resized = x.shape.size() - order.size();
  const int64_t length = x.shape.back();
  const int taps = op.taps();

  std::vector<std::vector<scalar::Taps>> tables;
  Extents origin_strides = x.strides;
  for (size_t i = 0, axis = first_resized; i < op.axes.size(); ++i, ++axis) {
    tables.push_back(op.taps_along(op.axes[i], x.shape[axis], output.shape[axis]));
    origin_strides[axis] = 0;
  }

  Destination(output, simd).fill(4 * taps, [&](int64_t first, int64_t count, float* result) {
    Odometer pixel(std::span(output.shape).first(output.rank() - 1), first);
    const size_t last = tables.size() - 1, last_axis = first_resized + last;
    Blend outer{}, blend{};
    for (int64_t row = 0; row < count; ++row, pixel.next(), result += length) {
      if (row == 0 || pixel[last_axis] == 0) {
        outer.start(x.floats() + pixel.offset(origin_strides.data()));
        for (size_t i = 0, axis = first_resized; i < last; ++i, ++axis)
          outer.spread(outer, tables[i][pixel[axis]], taps, x.strides[axis]);
      }
      blend.spread(outer, tables[last][pixel[last_axis]], taps, x.strides[last_axis]);
      if (blend.count == 1) {
        std::copy_n(blend.rows[0], length, result);
      } else {
        simd.blend({blend.rows, blend.count, length}, blend.factors, result);
      }
    }
  });
}

/// Fills the ends of one axis of `padded`, of which `size` elements from `before` onward are in place.
void pad_axis(scalar::PadMode mode, const TensorView& constant, const TensorView& padded, int axis,
              int64_t before, int64_t size) {
  for (const auto& [first, end] :
       {std::pair(int64_t{0}, before), std::pair(before + size, padded.shape[axis])}) {
    if (mode == scalar::PadMode::Constant) {
      const TensorView border = host::sliced(padded, axis, first, end - first);
      copy(constant.broadcast_to(border.shape), border);
      continue;
    }
    for (int64_t position = first; position < end; ++position) {
      const int64_t source = before + scalar::pad_source(mode, position - before, size);
      copy(host::sliced(padded, axis, source, 1), host::sliced(padded, axis, position, 1));
    }
  }
}

/// Copies the operand into the middle of the output, and grows it from there an axis at a time.
void pad(const Pad& op, const Operands& operands) {
  const TensorView& x = operands.inputs[0];
  const Extents before = evaluate(op.before, operands.bindings);
  std::vector<TensorView> stages{operands.output};
  for (int axis = 0; axis < x.rank(); ++axis) {
    const bool crops = before[axis] < 0 || before[axis] + x.shape[axis] > operands.output.shape[axis];
    if (crops) return op.reference(operands);
    stages.push_back(host::sliced(stages.back(), axis, before[axis], x.shape[axis]));
  }
  copy(x, stages.back());
  for (int axis = x.rank() - 1; axis >= 0; --axis) {
    pad_axis(op.mode, operands.inputs[1], stages[axis], axis, before[axis], x.shape[axis]);
  }
}

}  // namespace

std::optional<Kernel> resize_kernel(const KernelRequest& request) {
  const auto* op = request.step.as<Resize>();
  if (op && (op->axes.empty() || op->axes.size() > kMostResizedAxes)) return std::nullopt;
  return float_kernel<Resize>(request, "resize", resize);
}

std::optional<Kernel> pad_kernel(const KernelRequest& request) {
  const auto* op = request.step.as<Pad>();
  if (!op) return std::nullopt;
  return Kernel{"pad", [op](const Operands& operands) { pad(*op, operands); }};
}

}  // namespace kiln::cpu
