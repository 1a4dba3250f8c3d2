// Finds subgraphs by their formula. The patterns for each primitive are in passes/patterns.h.
#pragma once

#include <utility>

#include "graph/graph.h"

namespace kiln {

/// Describes a node and, in turn, its operands. A pattern that appears twice in a larger one matches the
/// same node in both places.
class Pattern {
 public:
  using Test = std::function<bool(const Value&)>;
  enum class Order { Fixed, Commutative };

  /// A node that passes `test`, whatever its operands.
  explicit Pattern(Test test);
  /// A node that passes `test` and has just these operands. Commutative takes two.
  Pattern(Test test, std::vector<Pattern> operands, Order order = Order::Fixed);

  /// The first that leads to a whole match.
  friend Pattern operator|(const Pattern& first, const Pattern& second);
  /// `pattern`, where exactly `count` operands and graph outputs refer to the node.
  friend Pattern used(int count, const Pattern& pattern);

 private:
  friend class Match;
  struct State;
  explicit Pattern(State state);

  std::shared_ptr<const State> state_;
};

Pattern any();
Pattern used(int count, const Pattern& pattern);
inline Pattern single_use(const Pattern& pattern) { return used(1, pattern); }

/// The node that each part of a pattern stands for.
class Match {
 public:
  /// Offers each way in which `value` fits `pattern` until `accept` takes one, and says if it did.
  static bool find(const Pattern& pattern, const Value& value, const UseCounts& uses,
                   const std::function<bool(const Match&)>& accept);

  /// Null for a part of an alternative that was not taken.
  Value operator[](const Pattern& pattern) const;
  const Value& root() const { return bound_.front().second; }
  const UseCounts& uses() const { return uses_; }

 private:
  using Next = std::function<bool()>;

  explicit Match(const UseCounts& uses) : uses_(uses) {}
  bool bind(const Pattern& pattern, const Value& value, const Next& next);
  bool descend(const Pattern::State& state, const Value& value, const Next& next);
  bool bind_all(std::span<const Pattern> patterns, std::span<const Value> values, const Next& next);

  const UseCounts& uses_;
  std::vector<std::pair<const Pattern::State*, Value>> bound_;
};

/// As `uses` has it. A node that it lacks was just made, for one user.
int use_count(const UseCounts& uses, const Value& value);

struct Rule {
  Pattern pattern;
  /// Returns nothing to turn the match down. A result of another type or shape is turned down too.
  std::function<std::optional<Value>(const Match&)> replace;
};

/// Gives each node that is not constant to the first rule that takes it.
Graph apply_rules(const Graph& graph, const std::vector<Rule>& rules);

}  // namespace kiln
