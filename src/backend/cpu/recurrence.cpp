// A thread takes a few sequences in one direction through all their steps, so that they share each read of the
// weights.
#include "ops/recurrence.h"

#include <numeric>

#include "backend/cpu/kernel.h"
#include "backend/cpu/packed_matrices.h"
#include "core/thread_pool.h"

namespace kiln::cpu {
namespace {

constexpr int64_t kMostRows = 24;
/// A multiple of every Simd::panel.
constexpr int64_t kLanes = 32;

/// One number for each of several neighbouring units.
struct Lanes {
  Lanes() = default;
  explicit Lanes(float each) { at.fill(each); }

  template <class Operation>
  Lanes with(const Lanes& other, Operation operation) const {
    Lanes result;
    for (int64_t i = 0; i < kLanes; ++i) result.at[i] = operation(at[i], other.at[i]);
    return result;
  }
  Lanes operator+(const Lanes& other) const { return with(other, std::plus()); }
  Lanes operator-(const Lanes& other) const { return with(other, std::minus()); }
  Lanes operator*(const Lanes& other) const { return with(other, std::multiplies()); }

  std::array<float, kLanes> at;
};

struct ActivateLanes {
  Interpreter::Loop sigmoid;
  Interpreter::Loop tanh;

  Lanes operator()(const cell::Activation& how, Lanes x) const {
    const bool is_sigmoid = how.function == cell::Function::Sigmoid;
    if (how.clip == 0 && (is_sigmoid || how.function == cell::Function::Tanh)) {
      const void* const argument = x.at.data();
      (is_sigmoid ? sigmoid : tanh)(&argument, x.at.data(), kLanes);
    } else {
      for (float& each : x.at) each = cell::Activate()(how, each);
    }
    return x;
  }
};

using Unit = cell::Unit<Lanes>;

/// What all the threads read and write.
struct Problem {
  const Recurrence& op;
  const PackedMatrices& weights;
  ActivateLanes activate;
  FloatView given, own, hidden, memory;
  host::Dense<int64_t> lengths;
  host::Dense<float> result;
};

const float* row_of(const FloatView& view, std::initializer_list<int64_t> index) {
  return view.floats() + std::inner_product(index.begin(), index.end(), view.strides.begin(), int64_t{0});
}

class Block {
 public:
  Block(const Problem& problem, int64_t direction, Range rows)
      : problem_(problem),
        kind_(problem.op.kind),
        direction_(direction),
        how_(problem.op.directions[direction]),
        rows_(rows),
        steps_(problem.given.shape[0]),
        width_(problem.weights.columns()),
        pitch_(round_up(width_, kLanes)),
        units_(rows.count * pitch_ / kLanes),
        states_(units_.size()),
        sums_(units_.size()) {
    for (int64_t row = 0; row < rows.count; ++row) {
      lengths_.push_back(cell::clamped_length(problem.lengths[rows.first + row], steps_));
      load(row, row_of(problem.hidden, {rows.first + row, direction}), &Unit::hidden);
      load(row, row_of(problem.memory, {rows.first + row, direction}), &Unit::memory);
      for (int i = 0; i < cell::kOwnWeights; ++i) {
        load(row, row_of(problem.own, {direction, i}), [i](Unit& unit) -> Lanes& { return unit.own[i]; });
      }
    }
  }

  void run() {
    const int64_t longest = std::ranges::max(lengths_);
    for (int64_t step = 0; step < longest; ++step) {
      for (int gate = 0; gate < cell::gate_count(kind_); ++gate) project(gate, step);
      for (int64_t row = 0; row < rows_.count; ++row) {
        if (step >= lengths_[row]) continue;
        for (Unit& unit : units_of(row)) unit.advance(kind_, how_, problem_.activate);
        store(row, &Unit::hidden, cell::time_of(how_, step, lengths_[row]));
      }
    }
    for (int64_t row = 0; row < rows_.count; ++row) {
      if (lengths_[row] == 0) continue;
      store(row, &Unit::hidden, steps_);
      if (cell::is_lstm(kind_)) store(row, &Unit::memory, steps_ + 1);
    }
  }

 private:
  std::span<Unit> units_of(int64_t row) {
    return std::span(units_).subspan(row * pitch_ / kLanes, pitch_ / kLanes);
  }
  Tile as_matrix(std::vector<Lanes>& lanes) const {
    return {DType::F32, lanes.data(), rows_.count, width_, pitch_};
  }

  template <class Field>
  void load(int64_t row, const float* from, const Field& field) {
    for (int64_t done = 0; Unit& unit : units_of(row)) {
      std::copy_n(from + done, std::min(kLanes, width_ - done), std::invoke(field, unit).at.data());
      done += kLanes;
    }
  }

  void store(int64_t row, Lanes Unit::* state, int64_t time) {
    const Extents& shape = problem_.result.shape();
    float* const to =
        &problem_.result[((time * shape[1] + rows_.first + row) * shape[2] + direction_) * width_];
    for (int64_t done = 0; const Unit& unit : units_of(row)) {
      std::copy_n((unit.*state).at.data(), std::min(kLanes, width_ - done), to + done);
      done += kLanes;
    }
  }

  void project(int gate, int64_t step) {
    if (gate == 0) std::ranges::transform(units_, states_.begin(), &Unit::hidden);
    if (gate == cell::direct_gate_count(kind_)) {
      std::ranges::transform(units_, states_.begin(),
                             [&](const Unit& unit) { return unit.reset_hidden(how_, problem_.activate); });
    }
    problem_.weights.multiply(as_matrix(states_), direction_ * cell::gate_count(kind_) + gate,
                              as_matrix(sums_));
    for (size_t i = 0; i < units_.size(); ++i) units_[i].fed[gate] = sums_[i];
    for (int64_t row = 0; row < rows_.count; ++row) {
      const int64_t time = cell::time_of(how_, step, lengths_[row]);
      load(row, row_of(problem_.given, {time, rows_.first + row, direction_, gate * width_}),
           [gate](Unit& unit) -> Lanes& { return unit.given[gate]; });
    }
  }

  const Problem& problem_;
  const cell::Kind kind_;
  const int64_t direction_;
  const cell::Direction& how_;
  const Range rows_;
  const int64_t steps_;
  const int64_t width_;
  const int64_t pitch_;
  Extents lengths_;
  std::vector<Unit> units_;
  std::vector<Lanes> states_;
  std::vector<Lanes> sums_;
};

void recur(const Recurrence& op, const Operands& operands, const PackedMatrices& weights, const Simd& simd) {
  const auto rows_of = [&](int operand) {
    return FloatView(operands.inputs[operand], FloatView::ContiguousRows);
  };
  const Problem problem{op,
                        weights,
                        {simd.float_loops(Fn::Sigmoid), simd.float_loops(Fn::Tanh)},
                        rows_of(Recurrence::Given),
                        rows_of(Recurrence::Own),
                        rows_of(Recurrence::Hidden),
                        rows_of(Recurrence::Memory),
                        host::Dense<int64_t>(operands.inputs[Recurrence::Lengths]),
                        host::Dense<float>(operands.output.shape)};
  std::fill_n(problem.result.data(), problem.result.size(), 0);

  const int64_t batch = problem.lengths.size();
  const int64_t directions = std::ssize(op.directions);
  const int64_t rows = std::min(pieces(batch, pieces(thread_count(), directions)), kMostRows);
  const int64_t blocks = pieces(batch, rows);
  const int64_t block_cost = problem.given.size() / (directions * blocks) * (weights.depth() / 16 + 1);
  parallel_for(directions * blocks, host::grain_for(block_cost), [&](int64_t begin, int64_t end) {
    for (int64_t block = begin; block < end; ++block) {
      const int64_t first = block % blocks * rows;
      Block(problem, block / blocks, {first, std::min(rows, batch - first)}).run();
    }
  });
  copy(problem.result.view(), operands.output);
}

}  // namespace

std::optional<Kernel> recurrence_kernel(const KernelRequest& request) {
  const auto* op = request.step.as<Recurrence>();
  if (!op || !request.on_floats()) return std::nullopt;
  const Simd& simd = request.simd;
  return kernel_with_weights(
      request, "recurrence", [&simd](const TensorView& weights) { return PackedMatrices(weights, 2, simd); },
      [op, &simd](const Operands& operands, const PackedMatrices& weights) {
        recur(*op, operands, weights, simd);
      });
}

}  // namespace kiln::cpu
