#include "core/dim_formula.h"

#include <algorithm>
#include <charconv>

#include "core/error.h"

namespace kiln {
namespace {

constexpr std::string_view kNameLetters = "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

// NOLINTBEGIN(misc-no-recursion): the length of a Dim's text is limited.

/// Reads Dim::text(), whose symbols come in the order of Dim::list_symbols().
class FormulaReader {
 public:
  explicit FormulaReader(const Dim& dim) : text_(dim.text()), rest_(text_) { dim.list_symbols(symbols_); }

  DimFormula read() {
    DimFormula formula = sum();
    expect(rest_.empty() && next_ == symbols_.size());
    return formula;
  }

 private:
  void expect(bool holds) const {
    if (!holds) fail(ErrorCode::Internal, "cannot take the size '{}' apart", text_);
  }

  bool skip(std::string_view token) {
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  static DimFormula joined(DimFormula::Kind kind, DimFormula a, DimFormula b) {
    DimFormula formula{kind};
    formula.operands.push_back(std::move(a));
    formula.operands.push_back(std::move(b));
    return formula;
  }

  DimFormula sum() {
    DimFormula total = term(skip("-"));
    for (bool adds = false; (adds = skip(" + ")) || skip(" - ");)
      total = joined(DimFormula::Sum, std::move(total), term(!adds));
    return total;
  }

  DimFormula term(bool negated) {
    DimFormula product = factor();
    if (negated && product.kind == DimFormula::Number) {
      product.number = -product.number;
    } else if (negated) {
      product = joined(DimFormula::Product, {DimFormula::Number, -1}, std::move(product));
    }
    while (skip("*")) product = joined(DimFormula::Product, std::move(product), factor());
    return product;
  }

  DimFormula factor() {
    if (skip("floordiv(")) return call(DimFormula::FloorDiv);
    if (skip("min(")) return call(DimFormula::Min);
    if (skip("max(")) return call(DimFormula::Max);
    const std::string_view word = rest_.substr(0, rest_.find_first_not_of(kNameLetters));
    skip(word);
    if (is_identifier(word) && next_ < symbols_.size()) return {DimFormula::Symbol, symbols_[next_++]};
    DimFormula number;
    expect(std::from_chars(word.data(), word.data() + word.size(), number.number).ec == std::errc());
    return number;
  }

  DimFormula call(DimFormula::Kind kind) {
    DimFormula first = sum();
    expect(skip(", "));
    DimFormula formula = joined(kind, std::move(first), sum());
    expect(skip(")"));
    return formula;
  }

  const std::string text_;
  std::string_view rest_;
  std::vector<int> symbols_;
  size_t next_ = 0;
};

}  // namespace

Dim DimFormula::with(std::span<const Dim> symbols) const {
  if (kind == Number) return number;
  if (kind == Symbol) return symbols[number];
  const Dim a = operands[0].with(symbols), b = operands[1].with(symbols);
  switch (kind) {
    case Sum: return a + b;
    case Product: return a * b;
    case FloorDiv: return floor_div(a, b);
    case Min: return min(a, b);
    default: return max(a, b);
  }
}

// NOLINTEND(misc-no-recursion)

DimFormula DimFormula::of(const Dim& dim) {
  return dim.is_constant() ? DimFormula{Number, dim.constant()} : FormulaReader(dim).read();
}

bool is_identifier(std::string_view name) {
  return !name.empty() && name[0] > '9' && name.find_first_not_of(kNameLetters) == std::string_view::npos;
}

}  // namespace kiln
