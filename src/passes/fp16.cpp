// Chooses which F32 tensors to store as F16. A "product" is a node that tensor cores compute. The tensors
// between products are halved; what follows the last one, such as box decoding, keeps its precision.
#include <algorithm>
#include <ranges>

#include "ops/bit_cast.h"
#include "ops/cumulative.h"
#include "ops/custom.h"
#include "ops/ops.h"
#include "ops/roi_pool.h"
#include "ops/scatter.h"
#include "passes/editing.h"
#include "passes/passes.h"

namespace kiln::passes {
namespace {

/// A Conv with fewer input channels converts its data while loading it.
constexpr int64_t kFewestHalvedChannels = 8;
constexpr size_t kMaskOperand = 3;
constexpr size_t kBoxOperand = 1;

struct Facts {
  Value base;  ///< The node whose memory it shows: itself, unless it is a view.
  bool is_product = false;
  bool after_product = false;
  bool before_product = false;
  bool wanted_as_half = false;  ///< A user would otherwise need a Cast.
  bool only_reduced = true;     ///< Every user is a Reduce.
  bool only_softmaxed = true;
  bool is_statistic = false;     ///< A sum or the like, whose range F16 may not hold.
  bool before_rounding = false;  ///< Rounding magnifies any error to a whole level or pixel.
  bool is_raised = false;        ///< The caller wants this layer in FP32.
  bool pinned = false;           ///< A user needs it as F32.

  bool is_half() const {
    return before_product && (after_product || wanted_as_half) && !pinned && !is_statistic && !before_rounding;
  }
};

using FactTable = std::unordered_map<Value, Facts>;

/// Levels keep their type, but pass on what is known of their neighbours.
bool is_traced(const Value& value) {
  return !value->constant && (value.dtype() == DType::F32 || is_levels(value.dtype()));
}

/// How many of the node's operands are multiplied as matrices of F32.
size_t factor_count(const Value& value) {
  const size_t count = value.as<Attention>() ? 3 : value.as<Conv>() || value.as<MatMul>() ? 2 : 0;
  return count > 0 && !value->constant && value.input(0).dtype() == DType::F32 ? count : 0;
}

/// Box decoding takes the mean of a distribution over distances.
bool is_expectation(const Value& value, const FactTable& facts) {
  if (value.as<Attention>() || value.dim(value.as<Conv>() ? 1 : -1) != 1) return false;
  return facts.at(value.input(0)).base.as<Softmax>() != nullptr;
}

/// A stem's data, and a depthwise filter, which no tensor core multiplies.
bool reads_f32(const Value& product, size_t operand) {
  const Conv* conv = product.as<Conv>();
  if (conv == nullptr) return false;
  const Dim& channels = product.input(0).dim(1);
  if (operand == 0) return channels.highest() < kFewestHalvedChannels;
  return channels == conv->groups && product.dim(1) == conv->groups;
}

/// Whether its operands and result must be stored as the model declares them.
bool sees_storage(const Value& value) { return value.as<Custom>() || value.as<BitCast>(); }

bool rounds(const Expr& formula) {
  return std::ranges::any_of(formula.code, [](const Instr& instr) {
    return instr.fn == Fn::Round || instr.fn == Fn::Floor || instr.fn == Fn::Ceil;
  });
}

/// Whether it is quantised integers, less their zero point, and not yet scaled.
bool holds_levels(const Value& value) {
  const Map* map = value.as<Map>();
  if (map == nullptr || map->expr.empty()) return false;
  if (value->constant && map->single_function() == Fn::Sub) return holds_levels(value.input(0));
  const std::vector<Instr>& code = map->expr.code;
  const auto reads_bytes = [](const Instr& instr) {
    return instr.type == DType::U8 || instr.type == DType::I8;
  };
  return code.back().fn != Fn::Mul && (rounds(map->expr) || std::ranges::any_of(code, reads_bytes));
}

/// A product of such integers, which passes F16's range unless its epilogue scales it.
bool sums_levels(const Value& value) {
  const Fusable* product = value.as<Fusable>();
  if (multiplies_levels(value)) return product->epilogue.empty();
  return product && factor_count(value) > 0 && holds_levels(value.input(1)) && !rounds(product->epilogue);
}

void trace_products(const Values& order, FactTable& facts) {
  for (const Value& value : order) {
    Facts& own = facts[value];
    own.base = is_view(value) ? facts.at(value.input(0)).base : value;
    own.is_product = (factor_count(value) > 0 && !is_expectation(value, facts)) || multiplies_levels(value);
    const bool is_embedding = value.as<Gather>() && facts.at(value.input(0)).base->constant;
    const auto follows = [&](const Value& input) { return facts.at(input).after_product; };
    own.after_product =
        is_traced(value) && (own.is_product || is_embedding || std::ranges::any_of(value->inputs, follows));
    if (is_view(value)) continue;
    for (const Value& input : value->inputs) {
      Facts& read = facts.at(facts.at(input).base);
      read.only_reduced &= value.as<Reduce>() != nullptr;
      read.only_softmaxed &= value.as<Softmax>() != nullptr;
    }
  }
}

bool is_statistic(const Value& value, const FactTable& facts) {
  const Facts& own = facts.at(value);
  const auto holds = [&](const Value& input) { return input->constant || facts.at(input).is_statistic; };
  // One number is often a scale, and halving it would save nothing.
  if (element_count(value.shape()) == 1 && !is_view(value)) return true;
  if (const Reduce* reduce = value.as<Reduce>()) {
    return reduce->kind == Reduce::Sum || reduce->kind == Reduce::Product || holds(value.input(0));
  }
  if (value.as<Cumulative>()) return true;
  if (const Scatter* scatter = value.as<Scatter>())
    return scatter->kind == Scatter::Add || scatter->kind == Scatter::Mul;
  if (is_view(value)) return facts.at(value.input(0)).is_statistic;
  // Scores may hold a mask far below F16's range.
  if (own.only_softmaxed) return true;
  return value.as<Map>() && (own.only_reduced || std::ranges::all_of(value->inputs, holds));
}

/// Tells each operand of `user` what it needs from it.
void pass_back(const Value& user, FactTable& facts) {
  const Facts& own = facts.at(user);
  const size_t factors = factor_count(user);
  for (size_t i = 0; i < user->inputs.size(); ++i) {
    if (!is_traced(user.input(i))) continue;
    Facts& operand = facts.at(user.input(i));
    if ((user.as<Attention>() && i == kMaskOperand) || (i < factors && !own.is_product)) {
      operand.pinned = true;
      continue;
    }
    operand.before_rounding |=
        i >= factors && (own.before_rounding || (user.as<Map>() && rounds(user.as<Map>()->expr)));
    operand.before_rounding |= user.as<RoiPool>() && i == kBoxOperand;
    operand.before_product |= own.is_product || own.before_product;
    if (is_view(user) || user.as<Concat>()) operand.pinned |= own.pinned;
    if (sees_storage(user) || own.is_raised) operand.pinned = true;
    if (is_view(user)) operand.wanted_as_half |= own.wanted_as_half;
    if (user.as<Concat>()) operand.wanted_as_half |= own.is_half();
    if (i < factors) operand.wanted_as_half |= !reads_f32(user, i);
  }
}

bool is_raised(const Value& value, const LayerPrecisions& layers) {
  const Precision precision = precision_of(value->label, layers);
  return precision == Precision::Fp32 || precision == Precision::Tf32;
}

FactTable study(const Graph& graph, const Values& order, const LayerPrecisions& layers) {
  FactTable facts;
  trace_products(order, facts);
  for (const Value& value : order) {
    Facts& own = facts.at(value);
    own.is_statistic = is_statistic(value, facts);
    own.is_raised = is_raised(value, layers);
    own.pinned = value.as<Input>() != nullptr || sees_storage(value) || sums_levels(value) || own.is_raised;
  }
  for (const Port& output : graph.outputs) facts.at(output.value).pinned |= !output.is_probe;
  for (const Value& value : std::views::reverse(order)) pass_back(value, facts);
  return facts;
}

/// Converts between F32 and F16, once for all the users of a tensor.
class Casts {
 public:
  void convert(Value& value, DType dtype) {
    if (value.dtype() == dtype) return;
    Value& cast = made_[value];
    if (!cast) {
      cast = ops::cast(value, dtype);
      if (cast->label.empty()) cast->label = value->label;
    }
    value = cast;
  }

 private:
  std::unordered_map<Value, Value> made_;
};

Value stored(const Value& value, const Facts& facts, Values inputs, Casts& casts) {
  DType dtype = value.dtype() == DType::F32 && facts.is_half() ? DType::F16 : value.dtype();
  if (is_view(value)) dtype = inputs[0].dtype();
  if (value.as<Concat>()) {
    for (Value& part : inputs) casts.convert(part, dtype);
  }
  for (size_t i = 0; facts.is_product && !facts.is_raised && i < factor_count(value); ++i) {
    if (!reads_f32(value, i)) casts.convert(inputs[i], DType::F16);
  }
  return dtype == value.dtype() && inputs == value->inputs ? value : rebuild(value, std::move(inputs), dtype);
}

}  // namespace

Graph store_as_fp16(const Graph& graph, const LayerPrecisions& layers) {
  const Values order = topological_order(graph.output_values());
  const FactTable facts = study(graph, order, layers);
  Replacements replacements;
  Casts casts;
  for (const Value& value : order) {
    if (!value->constant)
      replacements.set(value, stored(value, facts.at(value), replacements[value->inputs], casts));
  }
  Graph result = replacements.applied_to(graph);
  for (size_t i = 0; i < graph.outputs.size(); ++i)
    casts.convert(result.outputs[i].value, graph.outputs[i].value.dtype());
  return result;
}

}  // namespace kiln::passes
