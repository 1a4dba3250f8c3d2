// Counts the memory that a program needs, tensor by tensor, whichever buffers those share.
#include <algorithm>
#include <cstdlib>
#include <map>

#include "passes/memory_plan.h"

namespace kiln {
namespace {

/// The elements that a view covers, in a form that is the same after a reshape or a transpose.
class Footprint {
 public:
  Footprint(const View& view, const Bindings& bindings) : first_(view.offset.evaluate(bindings)) {
    std::vector<Axis> all;
    for (int axis = 0; axis < view.rank(); ++axis) {
      const int64_t size = view.shape[axis].evaluate(bindings), stride = view.strides[axis].evaluate(bindings);
      if (size <= 0) count_ = 0;
      if (size <= 1 || stride == 0) continue;
      first_ += std::min<int64_t>(stride, 0) * (size - 1);
      count_ *= size;
      all.push_back({std::abs(stride), size});
    }
    std::ranges::sort(all, std::greater{});
    for (const Axis& axis : all) {
      if (axes_.empty() || axes_.back().stride != axis.stride * axis.size) {
        axes_.push_back(axis);
      } else {
        axes_.back() = {axis.stride, axes_.back().size * axis.size};
      }
    }
  }

  int64_t count() const { return count_; }
  /// Judged by its first and last elements.
  bool holds(const Footprint& other) const {
    int64_t last = other.first_;
    for (const Axis& axis : other.axes_) last += axis.stride * (axis.size - 1);
    return other.count_ <= count_ && holds(other.first_) && holds(last);
  }

  auto operator<=>(const Footprint&) const = default;

 private:
  struct Axis {
    int64_t stride;
    int64_t size;

    auto operator<=>(const Axis&) const = default;
  };

  bool holds(int64_t element) const {
    int64_t rest = element - first_;
    if (rest < 0) return false;
    for (const Axis& axis : axes_) rest -= std::min(rest / axis.stride, axis.size - 1) * axis.stride;
    return rest == 0;
  }

  int64_t first_;
  int64_t count_ = 1;
  std::vector<Axis> axes_;  ///< From the outermost.
};

/// The tensors that are written into one buffer, and the steps from the writing of each to its last use.
class Tenants {
 public:
  Tenants(const Buffer& buffer, const Bindings& bindings) : buffer_(buffer), bindings_(bindings) {}

  void write(const View& view, size_t now) {
    lives_.try_emplace({view, bindings_}, Life{now, now}).first->second.last = now;
  }

  void read(const View& view, size_t now) {
    constexpr size_t kMostCompared = 1024;  // So that the time is not quadratic.
    const Footprint wanted(view, bindings_);
    int64_t covered = 0;
    if (lives_.size() <= kMostCompared) {
      for (auto& [tensor, life] : lives_) {
        if (!wanted.holds(tensor) && !tensor.holds(wanted)) continue;
        life.last = now;
        covered += tensor.count();
      }
    }
    if (covered < wanted.count()) all_last_ = now;
  }

  /// Adds, for each step, by how many bytes more is alive than at the step before.
  void add_changes(std::vector<int64_t>& changes) const {
    if (lives_.empty()) return;
    std::map<size_t, int64_t> own;
    for (const auto& [tensor, life] : lives_) {
      const auto bytes = static_cast<int64_t>(padded_bytes(buffer_, tensor.count()));
      own[life.first] += bytes;
      own[std::max(life.last, all_last_) + 1] -= bytes;
    }
    const auto most = static_cast<int64_t>(padded_bytes(buffer_, buffer_.elements.evaluate(bindings_)));
    int64_t alive = 0;
    for (const auto& [step, change] : own) {
      changes[step] += std::min(alive + change, most) - std::min(alive, most);
      alive += change;
    }
  }

 private:
  struct Life {
    size_t first;
    size_t last;
  };

  const Buffer& buffer_;
  const Bindings& bindings_;
  std::map<Footprint, Life> lives_;
  size_t all_last_ = 0;  ///< The last reading that cuts across tensors, which counts as a use of them all.
};

}  // namespace

size_t bytes_alive(const Program& program, const Bindings& bindings, Ports ports) {
  std::vector<Tenants> buffers;
  buffers.reserve(program.buffers.size());
  for (const Buffer& buffer : program.buffers) buffers.emplace_back(buffer, bindings);
  const auto use = [&](auto action, const View& view, size_t now) {
    if (is_in_arena(program.buffers[view.buffer], ports)) (buffers[view.buffer].*action)(view, now);
  };
  for (const View& input : program.inputs) use(&Tenants::write, input, 0);
  for (size_t now = 0; now < program.steps.size(); ++now) {
    const Step& step = program.steps[now];
    for (size_t i = 0; i < step.inputs.size(); ++i)
      use(i < step.inputs_read() ? &Tenants::read : &Tenants::write, step.inputs[i], now);
    use(&Tenants::write, step.output, now);
  }
  const size_t last = std::max<size_t>(program.steps.size(), 1) - 1;
  for (const View& output : program.outputs) use(&Tenants::read, output, last);
  if (ports == Ports::InputsKept) {
    for (const View& input : program.inputs) use(&Tenants::read, input, last);
  }

  std::vector<int64_t> changes(last + 2);
  for (const Tenants& tenants : buffers) tenants.add_changes(changes);
  int64_t alive = 0, most = 0;
  for (const int64_t change : changes) most = std::max(most, alive += change);
  return static_cast<size_t>(most);
}

}  // namespace kiln
