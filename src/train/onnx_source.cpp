#include "train/onnx_source.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <ranges>

#include "core/dim_formula.h"
#include "core/error.h"
#include "onnx/dataflow.h"
#include "onnx/order.h"
#include "ops/ops.h"
#include "ops/recurrence.h"

namespace kiln::train {
namespace {

using onnx::GraphProto;
using onnx::Name;
using onnx::NodeProto;
using NameSet = std::unordered_set<Name>;

NameSet initializer_names(const GraphProto& graph) {
  NameSet names;
  for (const onnx::TensorProto& tensor : graph.initializers) names.insert(tensor.name);
  return names;
}

Name head_input(const GraphProto& graph) {
  const onnx::Nodes nodes = onnx::live_nodes(graph);
  for (const NodeProto* node : nodes | std::views::reverse) {
    if (!onnx::is_one_of(*node, {"MatMul", "Gemm", "Conv"}) || node->inputs.size() < 2) continue;
    return node->inputs[initializer_names(graph).contains(node->inputs[0]) ? 1 : 0];
  }
  fail(ErrorCode::InvalidArgument,
       "it has no MatMul, Gemm or Conv to take as its head; name a tensor to cut it at");
}

/// Also drops the nodes that the outputs do not need, and with them their conditions on the inputs' sizes.
void cut_graph(GraphProto& graph, const OnnxCut& cut) {
  onnx::ordered_nodes(graph, false);
  if (cut.without_head) graph.outputs = {{.name = head_input(graph)}};
  if (!cut.outputs.empty()) graph.outputs.clear();
  for (const std::string& name : cut.outputs) {
    const auto makes_it = [&](const NodeProto& node) { return std::ranges::count(node.outputs, name) > 0; };
    if (name.empty() || std::ranges::none_of(graph.nodes, makes_it))
      fail(ErrorCode::InvalidArgument, "none of its nodes makes a tensor named '{}'", name);
    graph.outputs.push_back({.name = name});
  }
  std::vector<NodeProto> needed;
  for (const NodeProto* node : onnx::live_nodes(graph)) needed.push_back(*node);
  graph.nodes = std::move(needed);
}

/// PyTorch's exporter stores equal tensors once, and gives each its name back with an Identity node.
void untie_equal_weights(GraphProto& graph) {
  std::unordered_map<Name, size_t> places;
  for (const onnx::TensorProto& tensor : graph.initializers) places.emplace(tensor.name, places.size());
  std::erase_if(graph.nodes, [&](const NodeProto& node) {
    if (!onnx::is_one_of(node, {"Identity"}) || node.inputs.size() != 1 || node.outputs.size() != 1 ||
        !places.contains(node.inputs[0])) {
      return false;
    }
    onnx::TensorProto own = graph.initializers[places.at(node.inputs[0])];
    own.name = node.outputs[0];
    graph.initializers.push_back(std::move(own));
    return true;
  });
}

/// `store` keeps the new names.
void name_dynamic_sizes(GraphProto& graph, std::deque<std::string>& store) {
  std::vector<Name*> sizes;
  NameSet taken;
  for (onnx::ValueInfoProto& input : graph.inputs) {
    if (!input.shape) continue;
    for (onnx::DimensionProto& size : *input.shape) {
      if (size.value < 0) sizes.push_back(&size.parameter);
      taken.insert(size.parameter);
    }
  }
  std::unordered_map<Name, Name> renamed;
  for (Name* name : sizes) {
    // The importer takes each of these for a size of its own.
    const bool is_unnamed = name->empty() || *name == "?" || *name == "None" || *name == "-1";
    if (!is_unnamed && is_identifier(*name)) continue;
    Name& better = renamed[*name];
    if (is_unnamed || better.empty()) {
      better = store.emplace_back(fmt::format("size_{}", store.size()));
      while (taken.contains(better)) better = store.emplace_back(fmt::format("size_{}", store.size()));
    }
    *name = better;
  }
}

void refuse_quantized(const GraphProto& graph) {
  for (const NodeProto& node : graph.nodes) {
    const Name op = node.op_type;
    if (op.find("uantize") == Name::npos && op.find("Integer") == Name::npos && !op.starts_with("QLinear") &&
        op != "QGemm" && op != "QAttention" && op != "MatMulNBits") {
      continue;
    }
    fail(ErrorCode::Unsupported, "it is quantised (node '{}' is a {}); train the float model instead",
         node.label(), op);
  }
}

void refuse_host_work(const Graph& graph) {
  if (!graph.pauses.empty()) {
    fail(ErrorCode::Unsupported,
         "node '{}' has control flow, draws random numbers or finds a size from data ({}); cut the model "
         "before it",
         graph.pauses[0]->label, graph.pauses[0]->op->name());
  }
  for (const Symbol& symbol : graph.symbols) {
    if (!symbol.from_values) continue;
    fail(ErrorCode::Unsupported, "the elements of its input '{}' decide a shape",
         graph.inputs[symbol.input].name);
  }
  if (graph.inputs.empty()) fail(ErrorCode::Unsupported, "it has no inputs");
}

/// How the model reads a stored tensor, through any views and casts.
struct TensorUses {
  bool by_layer = false;       ///< As a filter, a matrix, a table, or BatchNorm's scale or shift.
  bool by_arithmetic = false;  ///< As a bias, a scale or an extra token might be.
  bool as_statistic = false;
  bool otherwise = false;

  bool is_only_statistic() const { return as_statistic && !by_layer && !by_arithmetic && !otherwise; }
};

std::unordered_map<Value, TensorUses> find_uses(const Values& order) {
  std::unordered_map<Value, TensorUses> uses;
  for (const Value& value : order | std::views::reverse) {
    const Fn fn = value.as<Map>() ? value.as<Map>()->single_function().value_or(Fn::Operand) : Fn::Operand;
    const TensorUses own = uses[value];
    for (size_t place = 0; place < value->inputs.size(); ++place) {
      TensorUses& operand = uses[value.input(place)];
      if (value.as<BatchNorm>() && place >= 3) {
        operand.as_statistic = true;
      } else if (value.as<Conv>() || value.as<MatMul>() || value.as<Gather>() || value.as<BatchNorm>() ||
                 value.as<Recurrence>()) {
        operand.by_layer = true;
      } else if (fn == Fn::Add || fn == Fn::Mul || value.as<Concat>()) {
        operand.by_arithmetic = true;
      } else {
        operand.otherwise = true;
        if (!is_view(value) && fn != Fn::Cast && !value.as<Resize>()) continue;
        operand.by_layer |= own.by_layer;
        operand.by_arithmetic |= own.by_arithmetic;
      }
    }
  }
  return uses;
}

/// Attention masks hold such numbers, and no weight does.
bool has_huge_element(const Tensor& tensor) {
  return std::ranges::any_of(tensor.to_reals(), [](double element) { return !(std::abs(element) < 1e4); });
}

void find_weights(OnnxSource& source, const GraphProto& proto) {
  const Values order = topological_order(source.graph.roots());
  const std::unordered_map<Value, TensorUses> uses = find_uses(order);
  const NameSet initializers = initializer_names(proto);
  Values stored;
  std::ranges::copy_if(order, std::back_inserter(stored), [](const Value& value) {
    return value.as<Constant>() && !value.as<Constant>()->weight_name.empty() && is_float(value.dtype());
  });
  const auto is_initializer = [&](const Value& leaf) {
    return initializers.contains(leaf.as<Constant>()->weight_name);
  };
  // Some exporters keep the weights in Constant nodes. The others keep only constants there.
  const bool has_initializers = std::ranges::any_of(stored, is_initializer);
  for (const Value& leaf : stored) {
    const TensorUses& use = uses.at(leaf);
    const Constant& constant = *leaf.as<Constant>();
    const bool may_be_learned =
        (is_initializer(leaf) || !has_initializers) && constant.weight_name.find("Constant") == Name::npos;
    if (use.as_statistic) {
      source.weights.push_back({leaf, false});
    } else if (use.by_layer || (use.by_arithmetic && may_be_learned && !has_huge_element(constant.tensor))) {
      source.weights.push_back({leaf, true});
    }
  }

  std::unordered_map<Name, double> momenta;  // By the name of the mean.
  for (const NodeProto& node : proto.nodes) {
    if (!onnx::is_one_of(node, {"BatchNormalization"})) continue;
    const onnx::AttributeProto* kept = onnx::find_attribute(node, "momentum");
    momenta[node.inputs.at(3)] = kept ? std::clamp(1.0 - kept->real, 0.0, 1.0) : 0.1;
  }
  const auto is_own = [&](const Value& leaf) {
    return std::ranges::count(stored, leaf) > 0 && uses.at(leaf).is_only_statistic();
  };
  for (const Value& value : order) {
    if (!value.as<BatchNorm>() || !is_own(value.input(3)) || !is_own(value.input(4))) continue;
    const auto found = momenta.find(value.input(3).as<Constant>()->weight_name);
    if (found != momenta.end() && value.input(3) != value.input(4)) source.momenta[value] = found->second;
  }
}

}  // namespace

OnnxSource OnnxSource::read(const Bytes& file, const onnx::ImportOptions& options, const OnnxCut& cut) {
  if (cut.without_head && !cut.outputs.empty())
    fail(ErrorCode::InvalidArgument, "a model is cut either at named tensors or before its head, not both");
  const auto naming_the_model = [&](const auto& action) {
    try {
      action();
    } catch (const Error& error) {
      fail(error.code(), "cannot train '{}': {}", options.source, error.what());
    }
  };
  onnx::ParsedModel parsed = onnx::parse_model(file, options);
  GraphProto& proto = parsed.proto.graph;
  std::deque<std::string> new_names;
  naming_the_model([&] {
    cut_graph(proto, cut);
    refuse_quantized(proto);
  });
  untie_equal_weights(proto);
  name_dynamic_sizes(proto, new_names);
  OnnxSource source{onnx::convert_model(parsed, file, options).graph};
  naming_the_model([&] { refuse_host_work(source.graph); });
  find_weights(source, proto);
  return source;
}

}  // namespace kiln::train
