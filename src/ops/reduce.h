#pragma once

#include "ops/elementwise.h"

namespace kiln {

/// Reduces `axes` (ascending) to size 1; the rank is kept. ArgMax and ArgMin take one axis and give the
/// first extreme's place, as I64. Reducing nothing gives the identity: 0, 1, or the type's extreme.
struct Reduce final : Op {
  enum Kind { Sum, Mean, Product, Max, Min, ArgMax, ArgMin };
  Kind kind = Sum;
  std::vector<int> axes;

  KILN_PRIMITIVE_METHODS;
};

struct Softmax final : Op {
  int axis = 0;
  bool log = false;

  KILN_PRIMITIVE_METHODS;
};

namespace ops {

Value reduce(Reduce::Kind kind, const Value& x, std::vector<int> axes);
Value softmax(const Value& x, int axis, bool log = false);

}  // namespace ops
}  // namespace kiln
