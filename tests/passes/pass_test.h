// Builds graphs on seeded data, and checks that a pass keeps their results.
#pragma once

#include <gmock/gmock.h>

#include <cmath>

#include "ops/evaluate.h"
#include "ops/ops.h"
#include "passes/passes.h"
#include "passes/pipeline.h"
#include "support/data.h"

namespace kiln::passes {

using Names = std::vector<std::string>;

class PassTest : public testing::Test {
 protected:
  using Pass = std::function<Graph(const Graph&)>;

  /// Its elements lie in [low, high).
  Value input(const Shape& shape, DType dtype = DType::F32, double low = -1, double high = 1) {
    const Value value = ops::input(static_cast<int>(inputs_.size()), dtype, shape);
    inputs_.push_back(seeded(dtype, evaluate(shape, bindings_), low, high));
    return value;
  }
  Value weight(const Extents& shape, DType dtype = DType::F32, double low = -1, double high = 1) {
    return ops::constant(seeded(dtype, shape, low, high), "weight");
  }
  Value positive_weight(const Extents& shape) { return weight(shape, DType::F32, 0.5, 2); }
  /// A dynamic size that is `value` in this test.
  Dim symbol(int64_t value) {
    bindings_.push_back(value);
    return Dim::symbol(static_cast<int>(bindings_.size()) - 1, fmt::format("s{}", bindings_.size()));
  }

  static Value real(double value) { return ops::scalar(value, DType::F32); }
  static Value of(Fn fn, const Value& x) { return ops::call(fn, {x}); }
  Value conv(const Value& x, int64_t channels = 8) {
    return ops::conv(x, weight({channels, x.dim(1).constant(), 1, 1}, x.dtype()), Window(2));
  }
  Value biased_conv(const Value& x) { return conv(x) + weight({8, 1, 1}, x.dtype()); }
  Value linear(const Value& x, int64_t columns = 8) {
    return ops::matmul(x, weight({x.dim(-1).constant(), columns}, x.dtype()));
  }

  /// The outputs after `pass`, whose types and values are checked against those before it.
  Values after(const Pass& pass, const Values& outputs, double tolerance = 1e-5) {
    Graph graph;
    for (const Value& output : outputs) graph.outputs.push_back({"", output});
    const Values changed = pass(graph).output_values();
    const std::vector<Tensor> expected = evaluate(outputs, inputs_, bindings_);
    const std::vector<Tensor> actual = evaluate(changed, inputs_, bindings_);
    for (size_t i = 0; i < outputs.size(); ++i) {
      EXPECT_EQ(changed[i].dtype(), outputs[i].dtype());
      EXPECT_EQ(to_text(changed[i].shape()), to_text(outputs[i].shape()));
      EXPECT_LE(relative_error(actual[i], expected[i]), tolerance) << "output " << i;
    }
    return changed;
  }
  bool keeps(const Pass& pass, const Values& outputs) { return after(pass, outputs) == outputs; }

  static Graph optimized(const Graph& graph) { return optimize(graph, Precision::Fp32); }

  /// The nodes that do work at run time, in order.
  static Values kernels(const Values& outputs) {
    Values nodes = topological_order(outputs);
    std::erase_if(nodes, [](const Value& v) { return v->constant || v.as<Input>() || is_view(v); });
    return nodes;
  }

  /// Each kernel, as "conv", "conv: relu(x0)" or, for a Map, its formula alone.
  static Names spelled(const Values& outputs) {
    Names names;
    for (const Value& node : kernels(outputs)) {
      const Fusable* fusable = node.as<Fusable>();
      names.push_back(node.as<Map>() ? node.as<Map>()->expr.text() : node->op->name());
      if (fusable && !fusable->epilogue.empty()) names.back() += ": " + fusable->epilogue.text();
    }
    return names;
  }

 private:
  Tensor seeded(DType dtype, const Extents& shape, double low, double high) {
    std::vector<double> values = random_tensor(DType::F64, shape, ++seed_).to_reals();
    for (double& value : values) {
      value = std::lerp(low, high, (value + 1) / 2);
      if (!is_float(dtype)) value = std::floor(value);
    }
    return Tensor::from_reals(dtype, shape, values);
  }

  unsigned seed_ = 0;
  std::vector<Tensor> inputs_;
  Bindings bindings_;
};

}  // namespace kiln::passes
