#include "train/onnx_layer.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "core/dim_formula.h"
#include "core/error.h"
#include "ops/new_sizes.h"
#include "ops/ops.h"
#include "train/functions.h"
#include "train/operation.h"

namespace kiln::train {

/// One pass through the model.
class OnnxLayer::Run {
 public:
  Run(const OnnxLayer& layer, const Variables& inputs) : layer_(layer), sizes_(layer.bind_sizes(inputs)) {
    const OnnxSource& source = layer.source_;
    if (is_static(sizes_)) bindings_ = evaluate(sizes_);
    for (size_t i = 0; i < inputs.size(); ++i) known_[source.graph.inputs[i].value] = inputs[i];
    for (size_t i = 0; i < source.weights.size(); ++i)
      known_[source.weights[i].leaf] = layer.tensors()[i].variable;
  }

  Variables results() {
    for (const Step& step : layer_.steps_) {
      known_[step.value] = layer_.source_.momenta.contains(step.value) ? normalize(step) : compute(step);
      for (const Value& done : step.last_reads) known_.erase(done);
    }
    Variables outputs;
    for (const Port& port : layer_.source_.graph.outputs) outputs.push_back(known_.at(port.value));
    return outputs;
  }

 private:
  Variable normalize(const Step& step) const {
    const auto operand = [&](size_t place) { return known_.at(step.value.input(place)); };
    return batch_norm(operand(0), {operand(1), operand(2), operand(3), operand(4)}, layer_.is_training(),
                      layer_.source_.momenta.at(step.value), step.value.as<BatchNorm>()->epsilon);
  }

  Variable compute(const Step& step) const {
    Variables operands;
    for (const Value& operand : step.operands) operands.push_back(known_.at(operand));
    const auto name = fmt::format("{} '{}'", step.value->op->name(), step.value->label);
    return operate(name, operands, [&](const Values& stand_ins) { return define(step, stand_ins); });
  }

  Value define(const Step& step, const Values& stand_ins) const {
    const auto change = [&](const Dim& size) {
      return bindings_ ? Dim(size.evaluate(*bindings_)) : DimFormula::of(size).with(sizes_);
    };
    std::unordered_map<Value, Value> made;
    for (size_t i = 0; i < stand_ins.size(); ++i) made[step.operands[i]] = stand_ins[i];
    for (const Value& node : step.nodes) {
      Values inputs;
      for (const Value& input : node->inputs) inputs.push_back(made.at(input));
      made[node] = with_new_sizes(node, std::move(inputs), change);
    }
    return made.at(step.value);
  }

  const OnnxLayer& layer_;
  const Shape sizes_;
  std::optional<Bindings> bindings_;  ///< The same, unless this is a trace for export.
  std::unordered_map<Value, Variable> known_;
};

OnnxLayer::OnnxLayer(const Bytes& file, const onnx::ImportOptions& options, const OnnxCut& cut)
    : source_(OnnxSource::read(file, options, cut)), signature_(source_.graph) {
  Site& cpu = Site::at(DeviceKind::Cpu);
  for (const auto& [leaf, is_parameter] : source_.weights) {
    const Constant& stored = *leaf.as<Constant>();
    add_tensor(stored.weight_name, {cpu, stored.tensor}, is_parameter);
  }
  plan_steps();
}

void OnnxLayer::plan_steps() {
  const Graph& graph = source_.graph;
  const Values outputs = graph.output_values();
  std::unordered_set<Value> variables;
  for (const Port& port : graph.inputs) variables.insert(port.value);
  for (const OnnxSource::Weight& weight : source_.weights) variables.insert(weight.leaf);
  const auto is_variable = [&](const Value& value) { return variables.contains(value); };

  const auto add_step = [&](const Value& value) {
    if (is_variable(value)) return;
    Step step{value, {}, topological_order({value}, is_variable)};
    for (const Value& node : step.nodes) {
      for (const Value& input : node->inputs) {
        if (is_variable(input) && std::ranges::count(step.operands, input) == 0) step.operands.push_back(input);
      }
    }
    // An operation needs an operand, which gives its device.
    if (step.operands.empty()) step.operands.push_back(graph.inputs[0].value);
    steps_.push_back(std::move(step));
    variables.insert(value);
  };
  for (const Value& value : topological_order(outputs)) {
    if (source_.momenta.contains(value)) std::ranges::for_each(value->inputs, add_step);
    if (std::ranges::any_of(value->inputs, is_variable)) add_step(value);
  }
  std::ranges::for_each(outputs, add_step);

  std::unordered_set<Value> needed(outputs.begin(), outputs.end());
  for (Step& step : steps_ | std::views::reverse) {
    std::ranges::copy_if(step.operands, std::back_inserter(step.last_reads),
                         [&](const Value& operand) { return needed.insert(operand).second; });
  }
}

Shape OnnxLayer::bind_sizes(const Variables& inputs) const {
  if (inputs.size() != signature_.inputs.size()) {
    fail(ErrorCode::InvalidArgument, "the model has {} inputs, but is given {}", signature_.inputs.size(),
         inputs.size());
  }
  std::vector<NamedShape> shapes;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const PortInfo& port = signature_.inputs[i];
    if (inputs[i].dtype() != port.dtype)
      fail(ErrorCode::InvalidArgument, "input '{}' must be {}, but is {}", port.name, port.dtype,
           inputs[i].dtype());
    shapes.push_back({port.name, inputs[i].shape()});
  }
  Bindings bindings;
  for (const std::optional<int64_t>& size : signature_.bind_shapes(shapes))
    bindings.push_back(size.value_or(1));
  check_guards(signature_.guards, bindings);

  Shape sizes;
  for (const Symbol& symbol : signature_.symbols)
    sizes.push_back(inputs[symbol.input].type().shape[symbol.index]);
  return sizes;
}

Variables OnnxLayer::forward(const Variables& inputs) const { return Run(*this, inputs).results(); }

}  // namespace kiln::train
