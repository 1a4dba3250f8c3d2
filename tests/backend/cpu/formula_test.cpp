#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "backend/cpu/rows.h"

namespace kiln::cpu {
namespace {

constexpr DType kStorageTypes[] = {DType::F32, DType::F32, DType::Q8, DType::UQ8};

/// A formula on a matrix, a row, a column and a number.
class RandomFormula {
 public:
  explicit RandomFormula(unsigned seed) : random_(seed), shape_{1 + below(19), 4 + below(160)} {
    for (const Extents& strides : {Extents{shape_[1] + below(2), 1}, {0, 1}, {1, 0}, {0, 0}}) {
      const DType dtype = strides[1] == 1 ? kStorageTypes[below(4)] : DType::F32;
      operands_.push_back({dtype, shape_, strides, storage_.emplace_back(noise(dtype)).data()});
      const int read = expr_.append({.fn = Fn::Operand, .type = dtype, .integer = std::ssize(operands_) - 1});
      floats_.push_back(expr_.append({.fn = Fn::Cast, .args = {read}}));
    }
    floats_.push_back(expr_.append({.fn = Fn::Literal, .real = 0.5}));
    for (int64_t left = below(9); left > 0; --left) floats_.push_back(add_step());
    expr_ = expr_.ending_at(
        expr_.append({.fn = Fn::Cast, .type = kStorageTypes[below(4)], .args = {floats_.back()}}));
  }

  void expect_as_interpreted(const Simd& simd) const {
    const auto results = [&](const auto& evaluate) {
      const DType dtype = expr_.code.back().type;
      const Tensor output = Tensor::from_reals(dtype, {room()}, std::vector<double>(room(), 77));
      evaluate(TensorView{dtype, shape_, {shape_[1] + 3, 1}, output.data()});
      std::vector<double> values = output.to_reals();
      std::ranges::replace_if(values, [](double value) { return std::isnan(value); }, 1e300);
      return values;
    };
    EXPECT_EQ(results([&](const TensorView& to) { apply_formula(expr_, operands_, to, simd); }),
              results([&](const TensorView& to) { interpret(expr_, operands_, to, simd.float_loops); }))
        << simd.name << ": " << expr_.text();

    std::vector<Tile> tiles{{expr_.code.back().type, nullptr, shape_[0], shape_[1]}};
    for (const TensorView& view : operands_)
      tiles.push_back({.dtype = view.dtype, .column_stride = view.strides[1]});
    EXPECT_TRUE(VectorFormula::compile(expr_, tiles, simd)) << expr_.text();
  }

 private:
  int64_t below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }
  int64_t room() const { return (shape_[0] + 1) * (shape_[1] + 3); }

  Tensor noise(DType dtype) {
    const double special[] = {NAN, INFINITY, -INFINITY, 0, 3e9, -3e9};
    std::vector<double> values(room());
    for (double& value : values)
      value = below(40) == 0 ? special[below(6)] : static_cast<double>(below(1200)) / 4 - 150;
    return Tensor::from_reals(dtype, {room()}, values);
  }

  int add_step() {
    constexpr Fn kFunctions[] = {Fn::Add, Fn::Sub,  Fn::Mul, Fn::Div,  Fn::Max,
                                 Fn::Min, Fn::Relu, Fn::Abs, Fn::Silu, Fn::Cast};
    const auto earlier = [&] { return below(2) == 0 ? floats_.back() : floats_[below(std::ssize(floats_))]; };
    const Fn fn = kFunctions[below(std::size(kFunctions))];
    if (fn != Fn::Cast)
      return expr_.append({.fn = fn, .args = {earlier(), info_of(fn).arity == 2 ? earlier() : 0}});
    const int rounded = expr_.append({.fn = fn, .type = kStorageTypes[2 + below(2)], .args = {earlier()}});
    return expr_.append({.fn = fn, .args = {rounded}});
  }

  std::mt19937 random_;
  Extents shape_;
  std::vector<Tensor> storage_;
  std::vector<TensorView> operands_;
  std::vector<int> floats_;
  Expr expr_;
};

TEST(CpuVectorFormula, GivesExactlyWhatTheInterpreterDoes) {
  for (unsigned seed = 0; seed < 400 && !HasFailure(); ++seed) {
    const RandomFormula formula(seed);
    for (const Simd* simd : usable_simds()) formula.expect_as_interpreted(*simd);
  }
}

}  // namespace
}  // namespace kiln::cpu
