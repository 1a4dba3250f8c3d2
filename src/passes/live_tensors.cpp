// Counts the memory that a program needs, tensor by tensor, whichever buffers those share.
#include <algorithm>
#include <map>

#include "ops/custom.h"
#include "passes/memory_plan.h"

namespace kiln {
namespace {

/// The tensors that are written into one buffer, and the steps from the writing of each to its last use.
class Tenants {
 public:
  Tenants(const Buffer& buffer, const Bindings& bindings) : buffer_(buffer), bindings_(bindings) {}

  void write(const View& view, size_t now) {
    lives_.try_emplace(extent_of(view), Life{now, now}).first->second.last = now;
  }

  // Anything but one whole tensor counts as a use of them all.
  void read(const View& view, size_t now) {
    const auto found = lives_.find(extent_of(view));
    (found != lives_.end() ? found->second.last : last_mixed_read_) = now;
  }

  /// Adds, for each step, by how many bytes more is alive than at the step before.
  void add_changes(std::vector<int64_t>& changes) const {
    if (lives_.empty()) return;
    std::map<size_t, int64_t> own;
    for (const auto& [extent, life] : lives_) {
      const auto bytes = static_cast<int64_t>(padded_bytes(buffer_, extent.count));
      own[life.first] += bytes;
      own[std::max(life.last, last_mixed_read_) + 1] -= bytes;
    }
    const auto most = static_cast<int64_t>(padded_bytes(buffer_, buffer_.elements.evaluate(bindings_)));
    int64_t alive = 0;
    for (const auto& [step, change] : own) {
      changes[step] += std::min(alive + change, most) - std::min(alive, most);
      alive += change;
    }
  }

 private:
  /// What stays the same when a tensor is reshaped or transposed.
  struct Extent {
    int64_t offset = 0;
    int64_t count = 1;
    int64_t reach = 0;  ///< From the first element to the last.

    auto operator<=>(const Extent&) const = default;
  };
  struct Life {
    size_t first;
    size_t last;
  };

  Extent extent_of(const View& view) const {
    Extent extent{view.offset.evaluate(bindings_)};
    for (int axis = 0; axis < view.rank(); ++axis) {
      const int64_t size = view.shape[axis].evaluate(bindings_);
      const int64_t stride = view.strides[axis].evaluate(bindings_);
      if (size <= 0) return {extent.offset, 0};
      if (stride != 0) extent.count *= size;
      extent.reach += (size - 1) * stride;
    }
    return extent;
  }

  const Buffer& buffer_;
  const Bindings& bindings_;
  std::map<Extent, Life> lives_;
  size_t last_mixed_read_ = 0;
};

/// How many of the step's inputs it reads. The rest are a custom operator's further outputs.
size_t inputs_read(const Step& step) {
  const auto* custom = step.as<CustomStep>();
  return custom != nullptr ? custom->call->inputs.size() : step.inputs.size();
}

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
      use(i < inputs_read(step) ? &Tenants::read : &Tenants::write, step.inputs[i], now);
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
