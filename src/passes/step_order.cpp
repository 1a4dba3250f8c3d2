// Seeks another order for a program's steps, in which fewer bytes are held at once.
#include <algorithm>
#include <map>
#include <numeric>
#include <random>
#include <set>
#include <unordered_set>

#include "passes/arena_limit.h"
#include "passes/memory_plan.h"

namespace kiln {
namespace {

/// A step's use of a buffer, which must wait for the first `after` uses of that buffer.
struct Use {
  size_t buffer = 0;
  size_t after = 0;
};

/// By step. Successive readings may change places, as may successive writings, which fill different parts.
/// Every step also uses one buffer more than the program has, so that it waits for those before its cut.
std::vector<std::vector<Use>> uses_of(const Program& program, const std::vector<size_t>& cuts) {
  enum Access { Reads = 1, Writes = 2, Both = Reads | Writes };
  struct History {
    int access = Both;
    size_t before_access = 0;
    size_t count = 0;
  };
  std::vector<History> histories(program.buffers.size());
  std::vector<std::vector<Use>> uses;
  size_t last_cut = 0;
  for (const Step& step : program.steps) {
    std::map<size_t, int> accesses{{step.output.buffer, Writes}};
    for (size_t i = 0; i < step.inputs.size(); ++i)
      accesses[step.inputs[i].buffer] |= i < step.inputs_read() ? Reads : Writes;
    if (std::ranges::binary_search(cuts, uses.size())) last_cut = uses.size();
    uses.push_back({{program.buffers.size(), last_cut}});
    for (const auto& [buffer, access] : accesses) {
      History& history = histories[buffer];
      if (access == Both || access != history.access) history = {access, history.count, history.count};
      ++history.count;
      uses.back().push_back({buffer, history.before_access});
    }
  }
  return uses;
}

/// A buffer, part of the way through an order.
struct Tally {
  size_t bytes = 0;
  bool is_input = false;
  bool is_kept = false;
  size_t done = 0;
  std::multimap<size_t, size_t> users{};  ///< Steps, by Use::after.

  /// Between two steps.
  size_t held() const { return (is_input || done > 0) && (is_kept || done < users.size()) ? bytes : 0; }
};

std::vector<Tally> tallies_of(const Program& program, const Bindings& shape, Ports ports) {
  std::vector<Tally> tallies;
  for (const Buffer& buffer : program.buffers) {
    const bool is_input = buffer.kind == Buffer::Input;
    const bool is_kept = buffer.kind == Buffer::Output || (is_input && ports == Ports::InputsKept);
    const size_t bytes = is_in_arena(buffer, ports) ? padded_bytes(buffer, buffer.elements.evaluate(shape)) : 0;
    tallies.push_back({bytes, is_input, is_kept});
  }
  tallies.emplace_back();
  return tallies;
}

/// Depth first. Of the steps that can run, it tries the one with the lowest number first.
class OrderSearch {
 public:
  OrderSearch(std::vector<std::vector<Use>> uses, std::vector<Tally> buffers)
      : uses_(std::move(uses)), buffers_(std::move(buffers)), waits_(uses_.size()), keys_(uses_.size()) {
    for (size_t step = 0; step < uses_.size(); ++step) {
      for (const Use& use : uses_[step]) {
        buffers_[use.buffer].users.emplace(use.after, step);
        waits_[step] += use.after > 0 ? 1 : 0;
      }
      if (waits_[step] == 0) ready_.insert(step);
    }
    for (const Tally& buffer : buffers_) held_ += buffer.held();
    std::ranges::generate(keys_, std::mt19937_64());
  }

  std::optional<std::vector<size_t>> run(size_t most) && {
    const size_t most_work = (size_t{1} << 18) + 64 * uses_.size();
    std::unordered_set<uint64_t> dead_ends;
    for (auto next = ready_.begin(); order_.size() < uses_.size(); ++work_) {
      if (work_ > most_work || (next == ready_.end() && order_.empty())) return std::nullopt;
      if (next == ready_.end()) {
        dead_ends.insert(key_);
        const size_t held_after = held_, step = take_back();
        // A step that adds nothing is never wrong to take, so no other would do better in its place.
        next = held_after <= held_ ? ready_.end() : ready_.upper_bound(step);
      } else if (held_during(*next) <= most && !dead_ends.contains(key_ ^ keys_[*next])) {
        take(*next);
        next = ready_.begin();
      } else {
        ++next;
      }
    }
    return std::move(order_);
  }

 private:
  size_t held_during(size_t step) const {
    size_t held = held_;
    for (const Use& use : uses_[step]) held += buffers_[use.buffer].bytes - buffers_[use.buffer].held();
    return held;
  }

  void take(size_t step) {
    order_.push_back(step);
    ready_.erase(step);
    count(step, true);
  }

  size_t take_back() {
    const size_t step = order_.back();
    order_.pop_back();
    count(step, false);
    ready_.insert(step);
    return step;
  }

  void count(size_t step, bool is_done) {
    key_ ^= keys_[step];
    for (const Use& use : uses_[step]) {
      Tally& buffer = buffers_[use.buffer];
      held_ -= buffer.held();
      auto [user, end] = buffer.users.equal_range(is_done ? ++buffer.done : buffer.done--);
      held_ += buffer.held();
      for (; user != end; ++user, ++work_) {
        if (is_done && --waits_[user->second] == 0) ready_.insert(user->second);
        if (!is_done && waits_[user->second]++ == 0) ready_.erase(user->second);
      }
    }
  }

  const std::vector<std::vector<Use>> uses_;
  std::vector<Tally> buffers_;
  std::vector<int> waits_;  ///< By step, how many of its uses must still wait.
  std::vector<uint64_t>
      keys_;  ///< By step. If two sets' keys clash, an order may be missed, but none is wrong.
  std::set<size_t> ready_;
  std::vector<size_t> order_;
  uint64_t key_ = 0;  ///< Of the steps in `order_`.
  size_t held_ = 0;
  size_t work_ = 0;
};

}  // namespace

// The program's own order is tried first, so that it changes only where it has to. With many branches, that
// search may never get back to the step that began a concatenation too soon; so a second puts off all such.
std::optional<Program> with_tighter_order(const Program& program, const Gauge& gauge, size_t most) {
  const ArenaUse& use = gauge.use();
  const auto uses = uses_of(program, use.cuts ? use.cuts(program) : std::vector<size_t>());
  const std::vector<Tally> buffers = tallies_of(program, gauge.largest_shape(program), use.ports);
  std::vector<size_t> preferred(uses.size());
  std::iota(preferred.begin(), preferred.end(), 0);
  const auto search = [&]() -> std::optional<Program> {
    std::vector<std::vector<Use>> ranked(uses.size());
    std::ranges::transform(preferred, ranked.begin(), [&](size_t step) { return uses[step]; });
    const std::optional<std::vector<size_t>> order = OrderSearch(std::move(ranked), buffers).run(most);
    if (!order) return std::nullopt;
    Program result = program;
    std::ranges::transform(*order, result.steps.begin(),
                           [&](size_t rank) { return program.steps[preferred[rank]]; });
    return result;
  };
  if (std::optional<Program> result = search()) return result;
  std::vector<int> writers(program.buffers.size());
  for (const Step& step : program.steps) ++writers[step.output.buffer];
  std::ranges::stable_partition(preferred,
                                [&](size_t step) { return writers[program.steps[step].output.buffer] == 1; });
  return search();
}

}  // namespace kiln
