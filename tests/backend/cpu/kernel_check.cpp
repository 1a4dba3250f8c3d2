#include "kernel_check.h"

#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>
#include <random>

#include "backend/cpu/kernel.h"
#include "core/tile.h"
#include "ops/host.h"
#include "ops/window.h"

namespace kiln::cpu {
namespace {

enum class Layout { RowMajor, WideChannelsLast, Scrambled };

/// NaN in every float type, so that reading outside a view shows too.
constexpr uint8_t kGuardByte = 0xff;
constexpr int64_t kGuardElements = 64;

/// A view with guard bytes around it and in its gaps.
class Guarded {
 public:
  Guarded(DType dtype, const Extents& shape, Layout layout, std::mt19937& random) : view{dtype, shape, shape} {
    std::vector<int> inner_first(shape.size());
    std::iota(inner_first.rbegin(), inner_first.rend(), 0);
    if (layout == Layout::WideChannelsLast)
      std::ranges::stable_partition(inner_first, [](int a) { return a == 1; });
    if (layout == Layout::Scrambled) std::ranges::shuffle(inner_first, random);

    int64_t extent = layout == Layout::Scrambled ? 1 + random() % 2 : 1;
    int64_t origin = kGuardElements;
    for (const int axis : inner_first) {
      const bool backwards = layout == Layout::Scrambled && shape[axis] > 0 && random() % 3 == 0;
      view.strides[axis] = backwards ? -extent : extent;
      if (backwards) origin += (shape[axis] - 1) * extent;
      extent *= shape[axis] + (layout != Layout::RowMajor && axis == inner_first[0] ? 3 : 0);
    }
    storage_ = Tensor(dtype, {extent + 2 * kGuardElements});
    std::memset(storage_.data(), kGuardByte, storage_.byte_size());
    view.data = advance(storage_.data(), dtype, origin);
  }

  /// Overwrites the view's elements.
  bool guards_intact() const {
    uint64_t guard = ~uint64_t{0};
    copy(TensorView{view.dtype, {}, {}, &guard}.broadcast_to(view.shape), view);
    const std::span bytes(static_cast<const uint8_t*>(storage_.data()), storage_.byte_size());
    return std::ranges::all_of(bytes, [](uint8_t byte) { return byte == kGuardByte; });
  }

  TensorView view;

 private:
  Tensor storage_;
};

Tensor contents(const Value& input, DType dtype, std::mt19937& random) {
  const Extents shape = evaluate(input.shape());
  if (input->constant) return Tensor::from_reals(dtype, shape, evaluate_constant(input).to_reals());
  std::vector<double> values(element_count(shape));
  for (double& value : values) value = (0.25 + random() % 4096 / 4096.0) * (random() % 2 == 0 ? 1 : -1);
  for (double& value : values) value *= is_levels(dtype) ? 220 : 1;
  return Tensor::from_reals(dtype, shape, values);
}

/// Each error may be FP32's on the scale of the whole result, and then the output type's rounding.
void expect_close(const TensorView& result, const Tensor& expected, bool is_exact) {
  const host::Dense<double> found(result);
  const std::vector<double> wanted = expected.to_reals();
  double largest = 0;
  for (const double value : wanted)
    largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  const double rounding = result.dtype == DType::F16 ? 0x1p-11 : 0;
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (found[i] == wanted[i] || (std::isnan(found[i]) && std::isnan(wanted[i]))) continue;
    if (is_exact) {
      ASSERT_EQ(found[i], static_cast<float>(wanted[i])) << "element " << i;
    }
    ASSERT_TRUE(std::isfinite(wanted[i])) << "element " << i << " is " << found[i] << ", not " << wanted[i];
    ASSERT_NEAR(found[i], wanted[i], 1e-5 * largest + rounding * std::abs(wanted[i])) << "element " << i;
  }
}

/// A program of one step, in which `weights`, if given, are the second operand.
Program program_for(const Value& node, const std::vector<Tensor>& inputs, const Value& weights) {
  Program program;
  program.steps.push_back({node->op, "step", {}, {.shape = node.shape()}});
  for (int i = 0; i < std::ssize(inputs); ++i) {
    const Shape shape = to_shape(inputs[i].shape());
    program.buffers.push_back({.dtype = inputs[i].dtype(), .constant = i == 1 ? weights : Value()});
    program.steps[0].inputs.push_back({i, inputs[i].dtype(), shape, row_major_strides(shape)});
  }
  return program;
}

void check_layout(const Kernel& kernel, const std::vector<Tensor>& inputs, const Tensor& expected, DType dtype,
                  Layout layout, std::mt19937& random) {
  std::vector<Guarded> placed;
  std::vector<TensorView> views;
  for (const Tensor& input : inputs) {
    views.push_back(placed.emplace_back(input.dtype(), input.shape(), layout, random).view);
    copy(input.view(), views.back());
  }
  if (kernel.packed_input) views[*kernel.packed_input].data = nullptr;
  const Guarded output(dtype, expected.shape(), layout, random);
  kernel.run({views, output.view, {}});
  expect_close(output.view, expected, inputs.size() == 2 && is_levels(inputs[0].dtype()));
  EXPECT_TRUE(output.guards_intact());
}

/// What VNNI computes, so that any processor can check how quads are laid out.
void multiply_quads_plainly(const PanelProduct& product) {
  const int64_t panel = usable_simds()[0]->panel, length = product.a.segment_length;
  for (int64_t row = 0; row < product.rows; ++row) {
    for (int64_t column = 0; column < product.columns; ++column) {
      auto sum =
          std::bit_cast<int32_t>(product.addend ? product.addend[row * product.addend_stride + column] : 0);
      for (int64_t i = 0, k = product.first_column; i < product.depth; ++i, ++k) {
        const auto a = std::bit_cast<std::array<uint8_t, 4>>(
            product.a.starts[k / length * product.a.rows + product.first_row + row][k % length]);
        const auto b = std::bit_cast<std::array<int8_t, 4>>(
            product.b[column / panel * product.panel_stride + i * panel + column % panel]);
        sum = std::inner_product(a.begin(), a.end(), b.begin(), sum);
      }
      product.c[row * product.c_stride + column] =
          product.keeps_integers ? std::bit_cast<float>(sum) : static_cast<float>(sum);
    }
  }
}

std::vector<const Simd*> tables_for(const Value& node) {
  static const Simd kPlainQuads = [] {
    Simd simd = *usable_simds()[0];
    simd.name = "plain_quads";
    simd.multiply_quads = multiply_quads_plainly;
    return simd;
  }();
  std::vector<const Simd*> tables = usable_simds();
  if (is_levels(node.input(0).dtype())) tables.push_back(&kPlainQuads);
  return tables;
}

void check_types(std::string_view family, const Value& node, bool mixed, std::mt19937& random) {
  std::vector<Tensor> inputs;
  std::vector<TensorView> views;
  for (const Value& input : node->inputs) {
    const DType narrow = inputs.size() % 2 == 0 ? DType::BF16 : DType::F16;
    inputs.push_back(contents(input, mixed && input.dtype() == DType::F32 ? narrow : input.dtype(), random));
    views.push_back(inputs.back().view());
  }
  const Tensor expected(DType::F64, evaluate(node.shape()));
  node->op->reference({views, expected.view(), {}});

  for (const Simd* simd : tables_for(node)) {
    for (const Layout layout : {Layout::RowMajor, Layout::WideChannelsLast, Layout::Scrambled}) {
      SCOPED_TRACE(fmt::format("{}, layout {}, mixed types {}", simd->name, static_cast<int>(layout), mixed));
      const bool known = inputs.size() > 1 &&
                         (layout == Layout::WideChannelsLast || (node.as<Conv>() && node.input(1)->constant));
      const Program program = program_for(node, inputs, known ? ops::constant(inputs[1]) : Value());
      const Kernel kernel = choose_kernel({program, program.steps[0], *simd});
      const bool skips_tiles =
          simd->multiply_quads && family.starts_with("winograd") && family.ends_with("int8");
      ASSERT_TRUE(kernel.name.starts_with(skips_tiles ? "conv_gemm_int8" : family)) << kernel.name;
      check_layout(kernel, inputs, expected,
                   mixed && is_float(node.dtype()) && !is_levels(inputs[0].dtype()) ? DType::F16 : node.dtype(),
                   layout, random);
    }
  }
}

int plus_operand(Expr& expr, int value, int number) {
  return expr.append({.fn = Fn::Add, .args = {value, expr.append({.fn = Fn::Operand, .integer = number})}});
}

Value with_bias_and_residual(const Value& node, int bias_axis, const Expr& epilogue) {
  Shape bias(node.rank() - bias_axis, 1);
  bias[0] = node.dim(bias_axis);
  Values inputs = node->inputs;
  inputs.insert(inputs.end(), {operand(bias), operand(node.shape())});
  return make_node(node.as<Fusable>()->with_epilogue(epilogue), inputs);
}

}  // namespace

Value operand(Shape shape, DType dtype) { return ops::input(0, dtype, std::move(shape)); }

Value fused(const Value& node, int bias_axis) {
  Expr expr;
  const int active = expr.append({.fn = Fn::Silu, .args = {plus_operand(expr, expr.append(Instr{}), 1)}});
  plus_operand(expr, active, 2);
  return with_bias_and_residual(node, bias_axis, expr);
}

Value clamped(const Value& node, int bias_axis, std::optional<std::pair<double, double>> bounds) {
  Expr expr;
  const int sum = plus_operand(expr, plus_operand(expr, expr.append(Instr{}), 1), 2);
  const auto bound = [&](Fn fn, int value, double limit) {
    return expr.append({.fn = fn, .args = {value, expr.append({.fn = Fn::Literal, .real = limit})}});
  };
  if (bounds) {
    bound(Fn::Min, bound(Fn::Max, sum, bounds->first), bounds->second);
  } else {
    expr.append({.fn = Fn::Relu, .args = {sum}});
  }
  return with_bias_and_residual(node, bias_axis, expr);
}

void check_kernel(std::string_view family, const Value& node) {
  SCOPED_TRACE(fmt::format("{} of {} giving {}", node->op->name(), to_text(node.input(0).shape()),
                           to_text(node.shape())));
  std::mt19937 random(7);
  check_types(family, node, false, random);
  if (node->inputs.size() != 2 || !is_levels(node.input(0).dtype())) check_types(family, node, true, random);
}

}  // namespace kiln::cpu
