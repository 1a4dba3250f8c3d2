// Fuses Maps. Going from the outputs back, a Map joins a chain if all its users are in that chain; so a
// diamond such as x * hard_sigmoid(x) is taken whole.
#include <algorithm>
#include <deque>
#include <ranges>
#include <unordered_set>

#include "passes/editing.h"
#include "passes/formula.h"
#include "passes/passes.h"

namespace kiln::passes {
namespace {

/// The most work on smaller tensors that a chain repeats for each element of its result.
constexpr int kMostRepeatedCost = 3;

struct Chain {
  Values maps;  ///< The result first, and each before its operands.
  std::unordered_set<Value> operands;
  size_t length = 0;
  int repeated_cost = 0;
};

using Chains = std::deque<Chain>;
using MayJoin = std::function<bool(const Value& map, const Value& result)>;

bool is_run_time_map(const Value& value) { return !value->constant && value.as<Map>(); }

int cost_of(const Instr& instr) {
  if (instr.fn == Fn::Operand || instr.fn == Fn::Literal) return 0;
  if (instr.fn == Fn::Cast || instr.fn == Fn::Where) return 1;
  const bool divides = instr.fn == Fn::Div || instr.fn == Fn::Mod || instr.fn == Fn::Fmod;
  return divides || instr.fn == Fn::Pow || info_of(instr.fn).domain == Domain::Real ? 8 : 1;
}

Chain extended(Chain chain, const Value& map) {
  const Expr& expr = map.as<Map>()->expr;
  chain.maps.push_back(map);
  chain.operands.erase(map);
  for (const Value& operand : map->inputs) {
    if (!is_literal(operand)) chain.operands.insert(operand);
  }
  // The Map's result takes the place of the instruction that read it.
  chain.length += std::max<size_t>(expr.code.size(), 2) - 1;
  if (element_count(map.shape()) != element_count(chain.maps[0].shape())) {
    for (const Instr& instr : expr.code) chain.repeated_cost += cost_of(instr);
  }
  return chain;
}

bool try_to_extend(Chain& chain, const Value& map) {
  Chain longer = extended(chain, map);
  const bool fits = longer.operands.size() <= kMostOperands && longer.length < kLongestFormula &&
                    longer.repeated_cost <= kMostRepeatedCost;
  if (fits) chain = std::move(longer);
  return fits;
}

Chains find_chains(const Graph& graph, const Values& order, const MayJoin& may_join) {
  Chains chains;
  // The chain that holds every user of a node, or null if there is no such chain.
  std::unordered_map<Value, Chain*> users;
  for (const Port& output : graph.outputs) users[output.value] = nullptr;
  for (const Value& value : std::views::reverse(order)) {
    Chain* chain = nullptr;
    if (is_run_time_map(value)) {
      chain = users.at(value);
      if (!chain || !may_join(value, chain->maps[0]) || !try_to_extend(*chain, value)) {
        chain = &chains.emplace_back(extended({}, value));
      }
    }
    for (const Value& input : value->inputs) {
      const auto entry = users.try_emplace(input, chain).first;
      if (entry->second != chain) entry->second = nullptr;
    }
  }
  return chains;
}

/// A constant with one element must stay an operand if nothing else gives the result its rank.
std::optional<Value> rank_giver(const Chain& chain) {
  const auto has_full_rank = [&](const Value& value) { return value.rank() == chain.maps[0].rank(); };
  if (std::ranges::any_of(chain.operands, has_full_rank)) return std::nullopt;
  for (const Value& map : chain.maps) {
    for (const Value& operand : map->inputs) {
      if (is_literal(operand) && has_full_rank(operand)) return operand;
    }
  }
  return std::nullopt;
}

Value fused_chain(const Chain& chain, const Replacements& replacements) {
  FormulaBuilder builder;
  if (const auto constant = rank_giver(chain)) builder.read(*constant);
  for (const Value& map : std::views::reverse(chain.maps))
    builder.define(map, map.as<Map>()->expr, map->inputs);
  const Value& result = chain.maps[0];
  auto [expr, operands] = builder.formula_for(result);
  auto map = std::make_shared<Map>();
  map->expr = std::move(expr);
  return recompute(result, map, replacements[operands]);
}

Graph fuse_where(const Graph& graph, const Values& order, const MayJoin& may_join) {
  Chains chains = find_chains(graph, order, may_join);
  Replacements replacements;
  for (const Value& value : order) {
    if (!is_run_time_map(value)) {
      replacements.keep(value);
    } else if (value == chains.back().maps[0]) {
      replacements.set(value, fused_chain(chains.back(), replacements));
      chains.pop_back();
    }
  }
  return replacements.applied_to(graph);
}

/// For each node, the earliest one of which it is an elementwise function, given the constants.
std::unordered_map<Value, Value> find_sources(const Values& order) {
  std::unordered_map<Value, Value> sources;
  for (const Value& value : order) {
    std::unordered_set<Value> found;
    if (is_run_time_map(value)) {
      for (const Value& input : value->inputs) {
        if (!input->constant) found.insert(sources.at(input));
      }
    }
    sources[value] = found.size() == 1 ? *found.begin() : value;
  }
  return sources;
}

}  // namespace

Graph fuse_unary_chains(const Graph& graph) {
  const Values order = topological_order(graph.output_values());
  const auto sources = find_sources(order);
  return fuse_where(graph, order, [&](const Value& map, const Value& result) {
    return sources.at(map) == sources.at(result) && map.shape() == result.shape() &&
           !widens_levels(map, result);
  });
}

Graph fuse_chains(const Graph& graph) {
  return fuse_where(graph, topological_order(graph.output_values()),
                    [](const Value&, const Value&) { return true; });
}

}  // namespace kiln::passes
