#include "core/dim_formula.h"

#include <gtest/gtest.h>

#include <random>

namespace kiln {
namespace {

TEST(DimFormula, GivesTheSameSizeWithAnySymbols) {
  // Two of the names are also those of functions.
  const Shape symbols{Dim::symbol(0, "min"), Dim::symbol(1, "h2"), Dim::symbol(2, "floordiv")};
  std::minstd_rand random(1);
  const auto number = [&](int low, int high) { return std::uniform_int_distribution(low, high)(random); };
  for (int round = 0; round < 200; ++round) {
    Shape sizes = symbols;
    for (int step = 0; step < 5; ++step) {
      const auto any = [&] { return sizes[random() % sizes.size()] * number(-2, 3) + number(-3, 3); };
      const Dim a = any(), b = any();
      const Shape choices{a - b,     a * b,    floor_div(a, number(2, 5)), floor_div(a, symbols[1]),
                          min(a, b), max(a, b)};
      sizes.push_back(choices[random() % choices.size()]);
    }
    const Dim& size = sizes.back();
    const Bindings values{number(1, 9), number(1, 9), number(1, 9)};
    const DimFormula formula = DimFormula::of(size);
    EXPECT_EQ(formula.with(to_shape(values)), size.evaluate(values)) << size.text();
    EXPECT_EQ(formula.with(Shape{symbols[2], symbols[0] + 1, 7}).evaluate(values),
              size.evaluate({values[2], values[0] + 1, 7}))
        << size.text();
  }
}

TEST(DimFormula, KnowsIdentifiers) {
  for (const char* name : {"N", "_a", "batch_2"}) EXPECT_TRUE(is_identifier(name)) << name;
  for (const char* name : {"", "2a", "a.b", "a b", "?"}) EXPECT_FALSE(is_identifier(name)) << name;
}

}  // namespace
}  // namespace kiln
