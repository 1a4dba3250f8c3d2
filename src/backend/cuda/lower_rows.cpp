// Steps that combine the elements of each row: reductions, running totals, softmax and normalisation.
#include <algorithm>
#include <bit>

#include "backend/cuda/lower.h"
#include "ops/cumulative.h"
#include "ops/formula_sum.h"
#include "ops/ops.h"

namespace kiln::cuda {
namespace {

struct RowWork {
  std::vector<std::vector<int>> coordinates;  // The axes of the rows, and of the columns.
  Access x;
  std::vector<Access> fused;
  Dim count;
  Dim columns;
  bool interleaved = false;
  int vector = 1;
};

std::vector<int> combined_axes(const Step& step) {
  if (const auto* softmax = step.as<Softmax>()) return {softmax->axis};
  if (const auto* cumulative = step.as<Cumulative>()) return {cumulative->axis};
  if (const auto* sum = step.as<FormulaSum>()) return sum->axes;
  return step.as<Reduce>() ? step.as<Reduce>()->axes : step.as<Normalize>()->axes;
}

RowWork rows_of(const Task& task) {
  const View& input = task.step.inputs[0];
  const std::vector<int> combined = combined_axes(task.step);
  RowWork rows;
  rows.coordinates.resize(2);
  for (const int axis : task.memory_order(input)) {
    const bool column = std::ranges::count(combined, axis) > 0;
    rows.coordinates[column ? 1 : 0].push_back(axis);
    if (input.shape[axis] != 1) rows.interleaved = !column;
  }
  rows.x = task.access(input, rows.coordinates);
  rows.count = extent_of(rows.x.coordinates[0]);
  rows.columns = extent_of(rows.x.coordinates[1]);
  for (const View& view : task.fused_views(task.step.as<FormulaSum>() ? task.step.inputs.size() : 1))
    rows.fused.push_back(task.access(view, rows.coordinates));
  if (!rows.interleaved && !task.step.as<Cumulative>()) {
    rows.vector = rows.x.pack(1, task.step.as<Reduce>() ? 8 : vector_length(rows.fused, 1));
  }
  return rows;
}

void sum_or_product(Prelude& prelude, bool multiplies) {
  prelude.macro("COMBINE", multiplies ? "scalar::mul" : "scalar::add");
  prelude.macro("IDENTITY", multiplies ? "1" : "0");
}

bool finds_place(const Reduce& reduce) {
  return reduce.kind == Reduce::ArgMax || reduce.kind == Reduce::ArgMin;
}

Prelude reduce_prelude(const Task& task, const Reduce& reduce, std::string function = "reduce") {
  const DType dtype = task.step.inputs[0].dtype;
  if (finds_place(reduce)) {
    Prelude prelude = task.prelude("arg_reduce");
    prelude.constant("kLargest", reduce.kind == Reduce::ArgMax ? 1 : 0);
    return prelude;
  }
  Prelude prelude = task.prelude(std::move(function));
  prelude.constant("kMean", reduce.kind == Reduce::Mean ? 1 : 0);
  if (reduce.kind == Reduce::Max || reduce.kind == Reduce::Min) {
    prelude.macro("COMBINE", reduce.kind == Reduce::Max ? "scalar::max" : "scalar::min");
    prelude.macro("IDENTITY", extreme_literal(dtype, reduce.kind == Reduce::Min));
  } else {
    sum_or_product(prelude, reduce.kind == Reduce::Product);
  }
  return prelude;
}

Prelude prelude_for(const Task& task, const RowWork& rows) {
  if (const auto* normalize = task.step.as<Normalize>()) {
    Prelude prelude = task.prelude("normalize");
    prelude.constant("kCentre", normalize->centre ? 1 : 0);
    prelude.macro("EPSILON", literal(DType::F32, normalize->epsilon));
    prelude.epilogue(normalize->epilogue, task.step.inputs[0].dtype, rows.fused, 1);
    return prelude;
  }
  if (const auto* cumulative = task.step.as<Cumulative>()) {
    Prelude prelude = task.prelude("cumulative");
    sum_or_product(prelude, cumulative->multiplies);
    prelude.constant("kExclusive", cumulative->exclusive ? 1 : 0);
    prelude.constant("kReverse", cumulative->reverse ? 1 : 0);
    prelude.tensor("Out", rows.fused[0], 1);
    return prelude;
  }
  const auto* softmax = task.step.as<Softmax>();
  Prelude prelude = softmax ? task.prelude("softmax") : reduce_prelude(task, *task.step.as<Reduce>());
  if (softmax != nullptr) prelude.constant("kLog", softmax->log ? 1 : 0);
  prelude.tensor("Out", rows.fused[0], 1);
  return prelude;
}

Kernel make_kernel(const Task& task, const RowWork& rows, int lanes) {
  constexpr int64_t kMostKept = 32;
  const int rows_per_block =
      rows.interleaved ? std::clamp(1024 / lanes, 8, std::max(32, 256 / lanes)) : std::max(1, 128 / lanes);
  int64_t kept = rows.columns.is_constant() ? ceil_div(rows.columns, lanes * rows.vector).constant() : 0;
  if (kept * rows.vector > kMostKept) kept = 0;

  Prelude prelude = prelude_for(task, rows);
  prelude.tensor("X", rows.x, 1);
  prelude.size("ROWS", rows.count);
  prelude.size("COLUMNS", rows.columns);
  prelude.constant("kLanes", lanes);
  prelude.constant("kRowsPerBlock", rows_per_block);
  prelude.constant("kRowsFirst", rows.interleaved ? 1 : 0);
  prelude.constant("kVector", rows.vector);
  prelude.constant("kKeptVectors", kept);
  return std::move(prelude).finish(fmt::format("{} lanes x{}", lanes, rows.vector),
                                   ceil_div(rows.count, rows_per_block), lanes * rows_per_block);
}

uint64_t power_of_two(int64_t count) {
  return std::bit_ceil(static_cast<uint64_t>(std::max<int64_t>(count, 1)));
}

bool reduces_across(const Task& task, const RowWork& rows) {
  const auto* reduce = task.step.as<Reduce>();
  return reduce != nullptr && !finds_place(*reduce) && compute_type(rows.x.address.dtype) == DType::F32 &&
         rows.x.pack(0, 8) >= 4 && rows.columns.highest() >= 32;
}

/// The widest blocks that still give each multiprocessor one come first.
std::vector<Kernel> across_kernels(const Task& task, const RowWork& rows, const Reduce& reduce,
                                   const Expr& term) {
  std::vector<Access> tensors = rows.fused;
  for (const View& input : task.step.inputs) tensors.push_back(task.access(input, rows.coordinates));
  const int vector = rows.x.pack(0, vector_length({tensors.begin() + 1, tensors.end()}, 0));
  const Dim vectors = floor_div(rows.count, vector);
  const auto widest =
      static_cast<int64_t>(power_of_two(task.typical(vectors) / task.target.multiprocessors / 2));
  const int usual = rows.interleaved ? static_cast<int>(std::clamp<int64_t>(widest, 2, 8)) : 1;
  std::vector<Kernel> kernels;
  for (const auto& [width, each] : {std::pair(usual, 4), {(usual + 1) / 2, 4}, {usual, 16}, {usual * 2, 4}}) {
    const auto wanted = static_cast<int64_t>(power_of_two(task.typical(rows.columns) / each));
    const auto lanes =
        static_cast<int>(std::clamp<int64_t>(wanted, std::max(32 / width, vector), 1024 / width));
    Prelude prelude = reduce_prelude(task, reduce, "reduce_across");
    prelude.epilogue(term, std::nullopt, tensors, 0);
    prelude.size("ROWS", rows.count);
    prelude.size("COLUMNS", rows.columns);
    prelude.constant("kLanes", lanes);
    prelude.constant("kVectorsPerBlock", width);
    prelude.constant("kVector", vector);
    kernels.push_back(std::move(prelude).finish(fmt::format("{} lanes {}x{}", lanes, width, vector),
                                                ceil_div(vectors, width), lanes * width));
    if (kernels.size() == task.wanted) break;
  }
  return kernels;
}

}  // namespace

std::vector<Kernel> lower_rows(const Task& task) {
  const RowWork rows = rows_of(task);
  if (reduces_across(task, rows)) return across_kernels(task, rows, *task.step.as<Reduce>(), {});
  if (const auto* sum = task.step.as<FormulaSum>()) {
    Reduce reduce;
    reduce.kind = sum->averages ? Reduce::Mean : Reduce::Sum;
    return across_kernels(task, rows, reduce, sum->expr);
  }
  // Enough lanes for each to have a few vectors, and more while the GPU would otherwise stand idle.
  const uint64_t vectors = power_of_two(task.typical(rows.columns) / rows.vector);
  const uint64_t to_fill = power_of_two(512 * int64_t{task.target.multiprocessors} / task.typical(rows.count));
  const uint64_t most = std::min<uint64_t>(vectors, rows.interleaved ? 128 : 1024);
  const uint64_t lanes = std::clamp<uint64_t>(std::max(to_fill, rows.interleaved ? 1 : vectors / 4), 1, most);

  std::vector<Kernel> kernels;
  for (const uint64_t each : {lanes, lanes * 4, lanes / 4}) {
    if (each >= 1 && each <= most && kernels.size() < task.wanted) {
      kernels.push_back(make_kernel(task, rows, static_cast<int>(each)));
    }
  }
  return kernels;
}

}  // namespace kiln::cuda
