// Small graphs for the tests of scheduling, and a check of the programs that are made from them.
#pragma once

#include "ops/evaluate.h"
#include "ops/ops.h"
#include "ops/scatter.h"
#include "support/data.h"
#include "support/host_machine.h"

namespace kiln {

inline Value dense_layer(const Value& x, int64_t width) {
  return ops::matmul(x, ops::constant(random_tensor(DType::F32, {x.dim(1).constant(), width}, 1)));
}

inline Value added_to_first(const Value& data, const Value& updates, int axis) {
  return ops::scatter(Scatter::Add, data, ops::expand(ops::scalar(0, DType::I64), updates.shape()), updates,
                      axis);
}

/// Whether the program's steps give exactly the graph's results.
inline bool computes(const Program& program, const Graph& graph, const Bindings& bindings,
                     const Tensor& input) {
  const std::vector inputs{input};
  HostMachine host(program, bindings, inputs);
  for (const Step& step : program.steps) host.run(step);
  return std::ranges::equal(program.outputs, evaluate(graph.output_values(), inputs, bindings),
                            [&](const View& output, const Tensor& expected) {
                              return relative_error(host.read(output), expected) == 0;
                            });
}

}  // namespace kiln
