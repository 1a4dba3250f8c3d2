#include <fmt/ranges.h>

#include <algorithm>
#include <deque>
#include <ranges>
#include <unordered_set>

#include "onnx/custom.h"
#include "onnx/families.h"
#include "onnx/importer.h"
#include "onnx/int8_layers.h"
#include "onnx/lists.h"
#include "onnx/opsets.h"
#include "onnx/order.h"
#include "onnx/pauses.h"
#include "onnx/qdq_nodes.h"

namespace kiln::onnx {
namespace {

/// Runs `action`, putting `subject` before any error. While importing, a bad argument is the model's fault.
template <class Action>
auto concerning(const std::string& subject, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    const ErrorCode code = error.code() == ErrorCode::InvalidArgument ? ErrorCode::InvalidModel : error.code();
    fail(code, "{}: {}", subject, error.what());
  }
}

std::string cannot_load(const ImportOptions& options) {
  return fmt::format("cannot load '{}'", options.source);
}

void check_operators(const GraphProto& graph, const CustomOperators& registered) {
  std::map<std::string, int> counts;
  for (const NodeProto* node : all_nodes(graph)) {
    if (is_supported(node->domain, node->op_type, registered)) continue;
    ++counts[fmt::format("{}{}{}", node->domain, node->domain.empty() ? "" : ".", node->op_type)];
  }
  std::vector<std::string> entries;
  for (const auto& [name, count] : counts) {
    entries.push_back(fmt::format("{} ({} node{})", name, count, count == 1 ? "" : "s"));
  }
  if (!entries.empty()) {
    fail(ErrorCode::Unsupported, "unsupported operators: {}; {}", fmt::join(entries, ", "), kRegisterOperator);
  }
}

void check_extra_outputs(const GraphProto& graph, const ImportOptions& options) {
  for (const std::string& name : options.extra_outputs) {
    const auto makes_it = [&](const NodeProto& node) { return std::ranges::count(node.outputs, name) > 0; };
    if (!name.empty() && std::ranges::any_of(graph.nodes, makes_it)) continue;
    fail(ErrorCode::InvalidArgument, "no node of '{}' makes a tensor named '{}'", options.source, name);
  }
}

/// For the work of converting a tensor, this many of its bytes count as a node.
constexpr size_t kBytesPerNode = 1024;

size_t encoded_bytes(const NodeProto& node) {
  size_t bytes = 64 * (node.inputs.size() + node.outputs.size());
  for (const AttributeProto& each : node.attributes) {
    bytes += each.tensor.size() + 8 * (1 + each.integers.size() + each.reals.size() + each.texts.size());
  }
  return bytes;
}

class Importer final : public Pauses {
 public:
  Importer(const ParsedModel& model, const Bytes& file, const ImportOptions& options)
      : model_(model.proto),
        dequantized_(model.dequantized),
        opset_(checked_opset(model_)),
        extra_outputs_(options.extra_outputs),
        custom_operators_(options.custom_operators),
        tensors_(file, options),
        workspace_{opset_, tensors_, constants_, sizes_, this},
        most_work_(20'000 + 16 * (all_nodes(model_.graph).size() + file.data.size() / kBytesPerNode)) {}

  ConvertedModel run() {
    const GraphProto& proto = model_.graph;
    const Order& order = order_of(proto);
    if (proto.outputs.empty()) fail(ErrorCode::InvalidModel, "it has no outputs");
    for (const NodeProto* node : all_nodes(proto)) {
      read_names_.insert(node->inputs.begin(), node->inputs.end());
      for (const AttributeProto& attribute : node->attributes) {
        if (attribute.graph) read_outputs(*attribute.graph);
      }
    }
    read_outputs(proto);
    for (const std::string& name : extra_outputs_) read_names_.insert(shown_for(name));

    add_weights(proto);
    for (const ValueInfoProto& input : proto.inputs) {
      concerning(fmt::format("input '{}'", input.name), [&] { add_input(input); });
    }
    convert_all(order);
    for (const ValueInfoProto& output : proto.outputs) add_output(output);
    for (const std::string& name : extra_outputs_) {
      add_output({.name = shown_for(name)});
      graph_.outputs.back().name = name;
      graph_.outputs.back().is_probe = true;
    }
    for (const auto& [key, value] : model_.metadata) graph_.metadata.emplace(key, value);
    scopes_.finish(graph_);
    check_folded_size(graph_, tensors_.stored_bytes());
    return {std::move(graph_), std::move(values_.front())};
  }

  Values convert(const GraphProto& subgraph, const Values& arguments) override {
    if (subgraph.inputs.size() != arguments.size()) {
      fail(ErrorCode::InvalidModel, "its subgraph has {} inputs, but is given {}", subgraph.inputs.size(),
           arguments.size());
    }
    spend(1 + (subgraph.inputs.size() + subgraph.outputs.size() + subgraph.initializers.size()) / 16);
    const int64_t callers_opset = workspace_.opset;
    values_.emplace_back();
    const auto leave = [&](Importer*) {
      values_.pop_back();
      workspace_.opset = callers_opset;
    };
    const std::unique_ptr<Importer, decltype(leave)> leaving(this, leave);

    add_weights(subgraph);
    for (size_t i = 0; i < arguments.size(); ++i) {
      scopes_.adopt({arguments[i]}, std::string(subgraph.inputs[i].name));
      values_.back()[subgraph.inputs[i].name] = arguments[i];
    }
    convert_all(order_of(subgraph));
    Values results;
    for (const ValueInfoProto& output : subgraph.outputs) results.push_back(value_named(output.name));
    return results;
  }

  void spend(size_t nodes) override {
    if (nodes > most_work_ - work_) {
      fail(ErrorCode::Unsupported,
           "its subgraphs and sequences expand to more than {} nodes, the limit for this file", most_work_);
    }
    work_ += nodes;
  }

 private:
  using Order = std::vector<const NodeProto*>;

  bool is_in_subgraph() const { return values_.size() > 1; }

  Name shown_for(Name tensor) const { return dequantized_.contains(tensor) ? dequantized_.at(tensor) : tensor; }

  /// A subgraph may be converted many times.
  const Order& order_of(const GraphProto& graph) {
    if (!orders_.contains(&graph)) orders_[&graph] = ordered_nodes(graph, &graph != &model_.graph);
    return orders_[&graph];
  }

  void read_outputs(const GraphProto& graph) {
    for (const ValueInfoProto& output : graph.outputs) read_names_.insert(output.name);
  }

  const Value& value_named(Name name) const {
    for (const auto& scope : values_ | std::views::reverse) {
      if (const auto found = scope.find(name); found != scope.end()) return found->second;
    }
    fail(ErrorCode::InvalidModel, "nothing defines '{}'", name);
  }

  void define_leaf(Name name, const Value& value) {
    scopes_.adopt({value}, std::string(name));
    values_.back()[name] = value;
  }

  void add_weights(const GraphProto& graph) {
    if (graph.has_sparse_initializers) fail(ErrorCode::Unsupported, "sparse initializers are not supported");
    for (const TensorProto& weight : graph.initializers) {
      if (!is_in_subgraph()) weight_names_.insert(weight.name);
      if (!read_names_.contains(weight.name)) continue;
      spend(weight.message.size() / kBytesPerNode);
      // A scalar is part of the model's formulas, rather than something that it learned. Names in subgraphs
      // need not be unique.
      const std::string name(weight.dims.empty() || is_in_subgraph() ? "" : weight.name);
      concerning(fmt::format("initializer '{}'", weight.name),
                 [&] { define_leaf(weight.name, ops::constant(tensors_.load(weight), name)); });
    }
  }

  void add_input(const ValueInfoProto& input) {
    if (weight_names_.contains(input.name)) return;
    if (input.element_type == 0) fail(ErrorCode::Unsupported, "it is not a tensor");
    if (!input.shape)
      fail(ErrorCode::Unsupported, "it declares no rank; give it a shape, whose sizes may be symbolic");
    Shape shape;
    for (const DimensionProto& dimension : *input.shape) {
      shape.push_back(input_size(input.name, static_cast<int>(shape.size()), dimension));
      check_shape(shape);
    }
    const Value value =
        ops::input(static_cast<int>(graph_.inputs.size()), element_type(input.element_type), shape);
    graph_.inputs.push_back({std::string(input.name), value});
    define_leaf(input.name, value);
  }

  Dim input_size(Name input, int axis, const DimensionProto& dimension) {
    if (dimension.value >= 0) return dimension.value;
    const auto port = static_cast<int>(graph_.inputs.size());
    const Name name = dimension.parameter;
    // Exporters write these for every unknown size, without meaning that they are equal.
    if (name.empty() || name == "?" || name == "None" || name == "-1") {
      return add_symbol(graph_, {fmt::format("{}.{}", input, axis), port, axis});
    }
    if (!named_sizes_.contains(name)) named_sizes_[name] = add_symbol(graph_, {std::string(name), port, axis});
    return named_sizes_[name];
  }

  void add_output(const ValueInfoProto& output) {
    const Value& value = value_named(output.name);
    expect_tensors({value}, fmt::format("output '{}'", output.name));
    const auto declared = dtype_from_onnx(output.element_type);
    if (declared && *declared != value.dtype()) {
      fail(ErrorCode::InvalidModel, "output '{}' is declared as {}, but is {}", output.name, *declared,
           value.dtype());
    }
    graph_.outputs.push_back({std::string(output.name), value});
  }

  void convert_all(const Order& nodes) {
    for (const NodeProto* node : nodes) {
      if (is_in_subgraph()) spend(1 + encoded_bytes(*node) / kBytesPerNode);
      concerning(fmt::format("node '{}' ({})", node->label(), node->op_type), [&] { convert(*node); });
    }
  }

  void convert(const NodeProto& node) {
    Values inputs;
    for (const Name name : node.inputs) inputs.push_back(name.empty() ? Value() : value_named(name));
    if (!node.domain.empty() || !takes_lists(node.op_type)) expect_tensors(inputs, "each of its inputs");
    workspace_.opset = node.function_opset.value_or(opset_);
    Call call(node, std::move(inputs), workspace_);
    const auto custom = find_operator(custom_operators_, node.domain, node.op_type);
    Values results = custom                      ? convert_custom(custom, node, call)
                     : is_weight_quantizer(node) ? quantized_weights(node, call.input(0))
                                                 : find_converter(node.domain, node.op_type)(call).values;

    if (!custom && !node.function_opset && !is_in_subgraph() && node.op_type == "Constant")
      name_weight(node, results.at(0));

    const std::string label = node.label();
    scopes_.add_guards(call.guards.list, label);
    scopes_.adopt(results, label);
    for (Value& result : results) result = sizes_.simplified(result);
    scopes_.adopt(results, label);

    for (size_t index = 0; index < node.outputs.size(); ++index) {
      const Name name = node.outputs[index];
      if (name.empty() || !read_names_.contains(name)) continue;
      if (index >= results.size())
        fail(ErrorCode::Unsupported, "its output {} ('{}') is not supported", index, name);
      values_.back()[name] = results[index];
      if (!is_in_subgraph() && results[index]->tensor.empty()) results[index]->tensor = name;
    }
  }

  /// Some exporters store every weight in a Constant node.
  static void name_weight(const NodeProto& node, Value& value) {
    const Tensor& tensor = value.as<Constant>()->tensor;
    const bool is_stored = std::ranges::count(node.attributes, "value", &AttributeProto::name) > 0;
    if (!is_stored || !is_float(tensor.dtype()) || tensor.size() < 2 || node.outputs.size() != 1) return;
    value = ops::constant(tensor, std::string(node.outputs[0]));
  }

  const ModelProto& model_;
  const std::unordered_map<Name, Name>& dequantized_;
  const int64_t opset_;
  const std::vector<std::string>& extra_outputs_;
  const CustomOperators& custom_operators_;
  TensorLoader tensors_;
  Workspace workspace_;
  const size_t most_work_;
  size_t work_ = 0;

  std::unordered_set<Name> read_names_;
  std::unordered_set<Name> weight_names_;
  std::deque<std::unordered_map<Name, Value>> values_{1};  ///< The model's, and then each open subgraph's.
  std::unordered_map<const GraphProto*, Order> orders_;
  std::unordered_map<Name, Dim> named_sizes_;
};

}  // namespace

bool is_supported(Name domain, Name op_type, const CustomOperators& registered) {
  return find_converter(domain, op_type) != nullptr || find_operator(registered, domain, op_type) != nullptr;
}

ParsedModel parse_model(const Bytes& file, const ImportOptions& options) {
  ParsedModel model{concerning(fmt::format("'{}' is not an ONNX model, or is damaged", options.source),
                               [&] { return read_model(file.text()); })};
  concerning(cannot_load(options), [&] {
    model.names = inline_functions(model.proto, file.text().size(), options.custom_operators);
    check_operators(model.proto.graph, options.custom_operators);
  });
  check_extra_outputs(model.proto.graph, options);
  return model;
}

ConvertedModel convert_model(const ParsedModel& model, const Bytes& file, const ImportOptions& options) {
  return concerning(cannot_load(options), [&] { return Importer(model, file, options).run(); });
}

Graph import_model(const Bytes& model, const ImportOptions& options) {
  ParsedModel parsed = parse_model(model, options);
  if (options.quantization && !has_quantized_nodes(parsed.proto.graph))
    insert_qdq_nodes(parsed, convert_model(parsed, model, options), *options.quantization, options.source);
  return convert_model(parsed, model, options).graph;
}

}  // namespace kiln::onnx
