// What the passes ask about constants of one element.
#pragma once

#include "graph/graph.h"

namespace kiln::passes {

/// While one is alive, the functions below look their answers up in it, on its thread. Otherwise each call
/// follows the constant's whole recipe, which takes quadratic time where recipes build on each other.
class ScalarTable {
 public:
  struct Entry {
    Tensor tensor;
    bool from_weights = false;
  };

  ScalarTable();
  ~ScalarTable();
  ScalarTable(const ScalarTable&) = delete;
  ScalarTable& operator=(const ScalarTable&) = delete;

  /// Evaluates together those of the graph's computed scalars that the table lacks.
  void learn(const Graph& graph);
  const Entry* find(const Value& value) const;

 private:
  std::unordered_map<Value, Entry> entries_;
  const ScalarTable* outer_;
};

/// The value of a constant with one element.
Tensor scalar_tensor(const Value& value);
/// The same as a number, or nothing for any other node.
std::optional<double> number_in(const Value& value);
/// Whether a constant with one element is made from a weight that a refit could replace, or other data.
bool comes_from_weights(const Value& value);

}  // namespace kiln::passes
