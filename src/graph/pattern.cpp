#include "graph/pattern.h"

#include <algorithm>
#include <array>

namespace kiln {

struct Pattern::State {
  enum Kind { Leaf, Operands, CommutingOperands, Alternatives };
  Kind kind = Leaf;
  Test test;
  std::vector<Pattern> parts;
  std::optional<int> uses;
};

Pattern::Pattern(State state) : state_(std::make_shared<const State>(std::move(state))) {}

Pattern::Pattern(Test test) : Pattern(State{State::Leaf, std::move(test)}) {}

Pattern::Pattern(Test test, std::vector<Pattern> operands, Order order)
    : Pattern(State{order == Order::Fixed ? State::Operands : State::CommutingOperands, std::move(test),
                    std::move(operands)}) {}

Pattern operator|(const Pattern& first, const Pattern& second) {
  return Pattern(Pattern::State{Pattern::State::Alternatives, {}, {first, second}});
}

Pattern used(int count, const Pattern& pattern) {
  return Pattern(Pattern::State{Pattern::State::Alternatives, {}, {pattern}, count});
}

Pattern any() {
  return Pattern([](const Value&) { return true; });
}

int use_count(const UseCounts& uses, const Value& value) {
  const auto found = uses.find(value);
  return found == uses.end() ? 1 : found->second;
}

bool Match::find(const Pattern& pattern, const Value& value, const UseCounts& uses,
                 const std::function<bool(const Match&)>& accept) {
  Match match(uses);
  return match.bind(pattern, value, [&] { return accept(match); });
}

Value Match::operator[](const Pattern& pattern) const {
  for (const auto& [state, value] : bound_) {
    if (state == pattern.state_.get()) return value;
  }
  return {};
}

// `next` matches the rest of the whole pattern, so a late failure comes back here to try another way.
bool Match::bind(const Pattern& pattern, const Value& value, const Next& next) {
  if (const Value earlier = (*this)[pattern]) return earlier == value && next();
  const Pattern::State& state = *pattern.state_;
  if (state.uses && use_count(uses_, value) != *state.uses) return false;
  if (state.test && !state.test(value)) return false;
  bound_.emplace_back(&state, value);
  const bool found = descend(state, value, next);
  bound_.pop_back();
  return found;
}

bool Match::descend(const Pattern::State& state, const Value& value, const Next& next) {
  if (state.kind == Pattern::State::Leaf) return next();
  if (state.kind == Pattern::State::Alternatives) {
    return std::ranges::any_of(state.parts, [&](const Pattern& part) { return bind(part, value, next); });
  }
  if (value->inputs.size() != state.parts.size()) return false;
  if (bind_all(state.parts, value->inputs, next)) return true;
  return state.kind == Pattern::State::CommutingOperands &&
         bind_all(state.parts, std::array{value.input(1), value.input(0)}, next);
}

bool Match::bind_all(std::span<const Pattern> patterns, std::span<const Value> values, const Next& next) {
  if (patterns.empty()) return next();
  return bind(patterns[0], values[0], [&] { return bind_all(patterns.subspan(1), values.subspan(1), next); });
}

Graph apply_rules(const Graph& graph, const std::vector<Rule>& rules) {
  return rewrite(graph, [&](const Value& value, const UseCounts& uses) -> std::optional<Value> {
    if (value->constant) return std::nullopt;
    for (const Rule& rule : rules) {
      std::optional<Value> result;
      const auto accept = [&](const Match& match) {
        result = rule.replace(match);
        return result && result->dtype() == value.dtype() && result->shape() == value.shape();
      };
      if (Match::find(rule.pattern, value, uses, accept)) return result;
    }
    return std::nullopt;
  });
}

}  // namespace kiln
