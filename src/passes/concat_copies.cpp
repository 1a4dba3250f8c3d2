// Chooses the concatenations that copy. One that does not is held in full while any part is alive, which
// wastes memory if a part is made long before the others, as a skip connection is, or is read long after.
#include <algorithm>
#include <numeric>

#include "ops/ops.h"
#include "passes/arena_limit.h"
#include "passes/schedule.h"

namespace kiln {
namespace {

constexpr size_t kMostTriedSingly = 10;

/// Some parts of a concatenation, which keep its buffer alive while the rest of it is idle.
struct Candidate {
  Values parts;
  double waste = 0;  ///< The idle bytes, times the nodes for which they are.
};

/// Places among the nodes. A view is made when its source is, and reading it reads that.
struct Span {
  size_t made = 0;
  size_t last_read = 0;
};

size_t bytes_of(const Value& value, const Bindings& shape) {
  return static_cast<size_t>(element_count(evaluate(value.shape(), shape))) * size_of(value.dtype());
}

std::unordered_map<Value, Span> spans_of(const Values& nodes) {
  std::unordered_map<Value, Span> spans;
  for (const Value& node : nodes) {
    const size_t now = spans.size();
    spans.emplace(node,
                  Span{is_view(node) && !node.input(0)->constant ? spans.at(node.input(0)).made : now, now});
  }
  for (size_t now = nodes.size(); now-- > 0;) {
    const size_t until = is_view(nodes[now]) ? spans.at(nodes[now]).last_read : now;
    for (const Value& input : nodes[now]->inputs) {
      if (!input->constant) spans.at(input).last_read = std::max(spans.at(input).last_read, until);
    }
  }
  return spans;
}

/// The most wasteful are first.
std::vector<Candidate> candidates_among(const Values& nodes, const Bindings& shape) {
  const std::unordered_map<Value, Span> spans = spans_of(nodes);
  std::vector<Candidate> all;
  for (const Value& node : nodes) {
    if (!node.as<Concat>()) continue;
    Values in_place;
    std::unordered_set<Value> seen;
    size_t complete = 0;
    for (const Value& part : node->inputs) {
      const bool is_copied = part->constant || part.as<Input>() || !seen.insert(part).second;
      complete = std::max(complete, spans.at(is_copied ? node : part).made);
      if (!is_copied) in_place.push_back(part);
    }
    // `idle_for` gives the nodes for which a part alone would hold the buffer.
    const auto propose = [&](const auto& idle_for) {
      Candidate candidate;
      size_t held = 0, longest = 0;
      for (const Value& part : in_place) {
        const size_t length = idle_for(spans.at(part));
        if (length == 0) continue;
        candidate.parts.push_back(part);
        held += bytes_of(part, shape);
        longest = std::max(longest, length);
      }
      const size_t whole = bytes_of(node, shape);
      if (held == 0 || held + kLeastSaving > whole) return;
      candidate.waste = static_cast<double>(whole - held) * static_cast<double>(longest);
      all.push_back(std::move(candidate));
    };
    const size_t done = spans.at(node).last_read;
    propose([&](const Span& part) { return complete - part.made; });
    propose([&](const Span& part) { return std::max(part.last_read, done) - done; });
  }
  std::ranges::stable_sort(all, std::greater{}, &Candidate::waste);
  return all;
}

/// Each trial schedules the whole graph, so their number grows only with the logarithm of the candidates'.
class CopySearch {
 public:
  CopySearch(const Graph& graph, const Bindings& typical, const Gauge& gauge, size_t arena, size_t limit)
      : graph_(graph), typical_(typical), gauge_(gauge), arena_(arena), limit_(limit) {}

  std::optional<Program> run(const std::vector<Candidate>& candidates) && {
    take_leading(candidates);
    const size_t leading = chosen_.size();
    drop_needless();
    for (size_t i = leading; i < std::min(candidates.size(), leading + kMostTriedSingly); ++i) {
      Choice more = chosen_;
      more.push_back(&candidates[i]);
      take_if_better(std::move(more));
    }
    return chosen_.empty() ? std::nullopt : std::optional(program_with(chosen_));
  }

 private:
  using Choice = std::vector<const Candidate*>;

  // One copy may gain nothing alone, as where two peaks are equal.
  void take_leading(const std::vector<Candidate>& candidates) {
    const auto first = [&](size_t count) {
      Choice choice;
      for (size_t i = 0; i < count; ++i) choice.push_back(&candidates[i]);
      return choice;
    };
    for (size_t count = 1; count / 2 < candidates.size(); count *= 2)
      take_if_better(first(std::min(count, candidates.size())));
    for (size_t too_few = 0; chosen_.size() > too_few + 1;) {
      const size_t middle = std::midpoint(too_few, chosen_.size());
      if (!take_if_enough(first(middle))) too_few = middle;
    }
  }

  // The last is needed, but those just ahead of it may not be.
  void drop_needless() {
    const size_t count = chosen_.size();
    for (size_t back = 2; back <= std::min(count, kMostTriedSingly); ++back) {
      Choice fewer = chosen_;
      fewer.erase(fewer.begin() + static_cast<ptrdiff_t>(count - back));
      take_if_enough(std::move(fewer));
    }
  }

  void take_if_better(Choice choice) {
    if (arena_ > std::max(limit_, kLeastSaving)) take_if_within(std::move(choice), arena_ - kLeastSaving);
  }

  bool take_if_enough(Choice choice) { return take_if_within(std::move(choice), std::max(arena_, limit_)); }

  bool take_if_within(Choice choice, size_t most) {
    const size_t arena = gauge_.arena(program_with(choice));
    if (arena > most) return false;
    chosen_ = std::move(choice);
    arena_ = arena;
    return true;
  }

  Program program_with(const Choice& choice) const {
    std::unordered_set<Value> apart;
    for (const Candidate* each : choice) apart.insert(each->parts.begin(), each->parts.end());
    return schedule_with(graph_, typical_, apart);
  }

  const Graph& graph_;
  const Bindings& typical_;
  const Gauge& gauge_;
  size_t arena_;  ///< With `chosen_`.
  const size_t limit_;
  Choice chosen_;
};

}  // namespace

std::optional<Program> with_copies(const Graph& graph, const Bindings& typical, const Gauge& gauge,
                                   size_t limit) {
  const Program direct = schedule_with(graph, typical, {});
  return CopySearch(graph, typical, gauge, gauge.arena(direct), limit)
      .run(candidates_among(scheduled_nodes(graph), gauge.largest_shape(direct)));
}

}  // namespace kiln
