#include "train/export_onnx.h"

#include <algorithm>
#include <set>

#include "core/dim_formula.h"
#include "core/error.h"
#include "onnx/export/graph_writer.h"
#include "ops/leaf.h"
#include "train/checkpoint.h"
#include "train/model_comparison.h"
#include "train/operation.h"

namespace kiln::train {
namespace {

constexpr const char* kUseEvaluationMode = "put its layers in evaluation mode";

/// The inputs' types, in which each named axis is a symbol.
struct ExportedInputs {
  std::vector<TensorType> types;
  std::vector<Symbol> symbols;
  Bindings example;

  explicit ExportedInputs(const std::vector<Export::Input>& inputs) {
    for (const auto& [name, variable, dim_names] : inputs) {
      TensorType type = variable.type();
      if (!dim_names.empty() && dim_names.size() != type.shape.size()) {
        fail(ErrorCode::InvalidArgument, "input '{}' has {} axes, but {} names for them", name,
             type.shape.size(), dim_names.size());
      }
      for (int axis = 0; axis < std::ssize(dim_names); ++axis) {
        if (dim_names[axis].empty()) continue;
        const Symbol symbol{dim_names[axis], static_cast<int>(types.size()), axis};
        type.shape[axis] = dynamic_size(symbol, type.shape[axis].constant(), name);
      }
      types.push_back(std::move(type));
    }
  }

  Dim dynamic_size(const Symbol& symbol, int64_t size, const std::string& input) {
    const std::string& name = symbol.name;
    if (!is_identifier(name)) {
      fail(ErrorCode::InvalidArgument,
           "axis {} of input '{}' cannot be named '{}': use letters, digits and _, and no digit first",
           symbol.index, input, name);
    }
    if (size < 1)
      fail(ErrorCode::InvalidArgument, "the example of input '{}' is empty on axis '{}'", input, name);
    const auto number = static_cast<int>(std::ranges::find(symbols, name, &Symbol::name) - symbols.begin());
    if (number == std::ssize(symbols)) {
      symbols.push_back(symbol);
      example.push_back(size);
    }
    if (example[number] != size) {
      fail(ErrorCode::InvalidArgument,
           "the size '{}' is {} on axis {} of input '{}', but {} on an earlier axis", name, size, symbol.index,
           input, example[number]);
    }
    return Dim::symbol(number, name);
  }
};

/// The caller's names, and new ones for the variables that have none.
class WeightNames {
 public:
  explicit WeightNames(const Export& model) : taken_(model.output_names.begin(), model.output_names.end()) {
    for (const Export::Input& input : model.inputs) taken_.insert(input.name);
    for (const auto& [name, variable] : model.weights) {
      names_.emplace(variable, name);
      taken_.insert(name);
    }
  }

  const std::string& of(const Variable& variable) {
    std::string& name = names_[variable];
    while (name.empty()) {
      const std::string next = fmt::format("tensor_{}", made_++);
      if (taken_.insert(next).second) name = next;
    }
    return name;
  }

  /// A loaded model's constant keeps its name if that is free. Each of its readers has a node of its own for
  /// it.
  const Value& one_node_for(const Constant& constant) {
    Value& node = constants_[&constant];
    const std::string& name = constant.weight_name;
    if (!node) node = ops::constant(constant.tensor, taken_.insert(name).second ? name : "");
    return node;
  }

 private:
  std::map<const Constant*, Value> constants_;
  std::map<Variable, std::string> names_;
  std::set<std::string> taken_;
  int made_ = 0;
};

/// A function that reads a size as a number ties the graph to its example, which shows as a guard that no other
/// size passes.
void check_sizes_are_free(const Graph& graph, const Bindings& example) {
  // A node in a trace does not keep its guards.
  Guards guards;
  for (const Value& value : topological_order(graph.roots())) value->op->infer(value->inputs, guards);
  std::vector<Guard>& equalities = guards.list;
  std::erase_if(equalities, [](const Guard& guard) { return guard.relation != Guard::Equal; });
  for (size_t number = 0; number < example.size(); ++number) {
    constexpr int64_t kSizesTried = 128;
    Bindings other = example;
    other[number] *= 2;
    const auto broken =
        std::ranges::find_if(equalities, [&](auto& each) { return !passes_guards({each}, other); });
    bool is_free = broken == equalities.end();
    for (int64_t more = 1; !is_free && more <= kSizesTried; ++more) {
      other[number] = example[number] + more;
      is_free = passes_guards(equalities, other);
    }
    if (is_free) continue;
    fail(ErrorCode::InvalidArgument,
         "the size '{}' cannot be dynamic, because {} must be equal, and are {} and {}; if the function reads "
         "that size as a number, use a flatten or -1 instead",
         graph.symbols[number].name, broken->what, broken->left, broken->right);
  }
}

/// The variables from outside become named constants.
Graph traced_graph(const Export& model, const ExportedInputs& inputs) {
  Graph graph{.symbols = inputs.symbols, .metadata = model.metadata};
  WeightNames names(model);
  std::vector<Trace::Source> sources;
  {
    const NoGrad no_grad;
    Trace trace(model.inputs[0].example.site(), Trace::Kind::Export, inputs.example);
    Variables arguments;
    for (size_t i = 0; i < model.inputs.size(); ++i) {
      arguments.push_back(trace.argument(inputs.types[i]));
      graph.inputs.push_back({model.inputs[i].name, trace.sources().back().input});
    }
    const Variables results = model.function(arguments);
    if (results.size() != model.output_names.size()) {
      fail(ErrorCode::InvalidArgument, "the function gave {} results, but there are {} output names",
           results.size(), model.output_names.size());
    }
    if (!trace.assignments().empty()) {
      fail(ErrorCode::InvalidArgument, "the function changes '{}', which an ONNX model cannot; {}",
           names.of(trace.assignments()[0].variable), kUseEvaluationMode);
    }
    for (size_t i = 0; i < results.size(); ++i)
      graph.outputs.push_back({model.output_names[i], std::get<Value>(results[i].content())});
    sources = trace.sources();
  }
  check_sizes_are_free(graph, inputs.example);
  return rewrite(graph, [&](const Value& value, const UseCounts&) -> std::optional<Value> {
    if (const auto* constant = value.as<Constant>(); constant && !constant->weight_name.empty())
      return names.one_node_for(*constant);
    const auto* input = value.as<Input>();
    if (!input || input->index < std::ssize(model.inputs)) return std::nullopt;
    const Variable& variable = sources[input->index].variable;
    if (!variable)
      fail(ErrorCode::InvalidArgument, "the function draws random numbers; {}", kUseEvaluationMode);
    return ops::constant(variable.read(), names.of(variable));
  });
}

Bytes written(const Export& model, const ExportedInputs& inputs) {
  const Graph graph = traced_graph(model, inputs);
  try {
    return onnx::write_graph(graph);
  } catch (const Error& error) {
    fail(error.code(), "cannot export the function: {}", error.what());
  }
}

/// A size that is read as a number and breaks no guard, as in a division by it, shows only as a model that
/// differs from the one made from another example.
bool depends_on_example(const Export& model, const ExportedInputs& inputs, const Bytes& file, size_t symbol) {
  ExportedInputs doubled = inputs;
  doubled.example[symbol] *= 2;
  try {
    const Bytes other = written(model, doubled);
    // Nothing can be told of a function that differs on every call.
    if (other.text() == file.text() || written(model, inputs).text() != file.text()) return false;
    std::vector<Tensor> values;
    values.reserve(inputs.types.size());
    for (size_t i = 0; i < inputs.types.size(); ++i)
      values.push_back(
          input_like(model.inputs[i].example.read(), evaluate(inputs.types[i].shape, doubled.example)));
    return !gives_same_results(file, other, values);
  } catch (const Error&) {
    return false;  // The function does not take that size.
  }
}

}  // namespace

Bytes export_onnx(const Export& model) {
  if (model.inputs.empty() || model.output_names.empty())
    fail(ErrorCode::InvalidArgument, "an export needs at least one input and one output");
  check_names(model.weights);
  for (const Export::Input& input : model.inputs) {
    const Variable& first = model.inputs[0].example;
    if (&input.example.site() == &first.site()) continue;
    fail(ErrorCode::InvalidArgument, "an export's examples must be on one device, but are {} and {}",
         first.text(), input.example.text());
  }
  const ExportedInputs inputs(model.inputs);
  Bytes file = written(model, inputs);
  for (size_t symbol = 0; symbol < inputs.symbols.size(); ++symbol) {
    if (!depends_on_example(model, inputs, file, symbol)) continue;
    fail(ErrorCode::InvalidArgument,
         "the size '{}' cannot be dynamic, because the function does something else when it is not {}; if it "
         "reads that size as a number, use a mean, a flatten or -1 instead",
         inputs.symbols[symbol].name, inputs.example[symbol]);
  }
  return file;
}

}  // namespace kiln::train
