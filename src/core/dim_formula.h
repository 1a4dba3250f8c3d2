#pragma once

#include <span>
#include <string_view>

#include "core/dim.h"

namespace kiln {

/// A letter or an underscore, and then any more of those and digits.
bool is_identifier(std::string_view name);

/// The arithmetic in a Dim, for code that must do it on something other than numbers.
struct DimFormula {
  enum Kind { Number, Symbol, Sum, Product, FloorDiv, Min, Max };

  /// The name of each of its symbols must be an identifier.
  static DimFormula of(const Dim& dim);

  /// Its value where each symbol is the size at that symbol's number.
  Dim with(std::span<const Dim> symbols) const;

  Kind kind = Number;
  int64_t number = 0;                     ///< The value, or that of the symbol.
  std::vector<DimFormula> operands = {};  ///< None or two.
};

}  // namespace kiln
