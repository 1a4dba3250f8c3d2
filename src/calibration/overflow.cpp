#include "calibration/overflow.h"

#include <algorithm>
#include <cmath>

#include "calibration/trials.h"
#include "core/log.h"
#include "ops/evaluate.h"
#include "ops/ops.h"

namespace kiln::calibration {
namespace {

constexpr float kLargestHalf = 65504;
/// Leaves room for inputs that calibration did not see.
constexpr float kLargestSafe = kLargestHalf / 2;

bool is_cast(const Value& value) { return value.as<Map>() && value.as<Map>()->single_function() == Fn::Cast; }

bool only_moves(const Value& value) { return is_view(value) || value.as<Concat>() || is_cast(value); }

float largest_weight(const Value& constant) {
  float largest = 0;
  const Tensor weights = evaluate_constant(constant);
  for (const float weight : weights.elements<float>()) {
    if (std::isfinite(weight)) largest = std::max(largest, std::abs(weight));
  }
  return largest;
}

/// A tensor that is too large for FP16.
struct Excess {
  std::string tensor;
  float magnitude = 0;
};

class Mender {
 public:
  Mender(Source& source, const TensorRanges& extremes) : source_(source) {
    for (const auto& [tensor, range] : extremes) {
      const float magnitude = std::max(-range.low, range.high);
      if (magnitude > kLargestSafe) excesses_[tensor] = {tensor, magnitude};
    }
  }

  /// Says whether it raised any layer.
  bool raise_layers(bool weighs) {
    const size_t before = count_;
    const Values nodes = nodes_at(source_, Precision::Fp16);
    const std::unordered_map<Value, const Excess*> holders = find_holders(nodes);
    for (const Value& node : nodes) {
      if (only_moves(node)) continue;
      const auto overflow_in = [&](const Value& value) {
        return value.dtype() == DType::F16 && holders.contains(value) ? holders.at(value) : nullptr;
      };
      if (const Excess* own = overflow_in(node))
        raise(node, fmt::format("its result '{}' reaches", own->tensor), own->magnitude);
      for (const Value& input : node->inputs) {
        if (const Excess* read = overflow_in(input))
          raise(node, fmt::format("its input '{}' reaches", read->tensor), read->magnitude);
        if (weighs) check_weights(node, input);
      }
    }
    return count_ > before;
  }

  void warn() const {
    if (count_ == 0) return;
    log(LogLevel::Warning, "layer '{}' is raised to fp32: {}{}", worst_.name, worst_.reason,
        count_ == 1 ? "" : fmt::format("; {} layers are raised for overflow in all", count_));
  }

 private:
  /// The nodes that hold an excess, or a copy of one.
  std::unordered_map<Value, const Excess*> find_holders(const Values& nodes) const {
    std::unordered_map<Value, const Excess*> holders;
    for (const Value& node : nodes) {
      const auto named = excesses_.find(node.as<Input>() && node->tensor.empty() ? node->label : node->tensor);
      if (named != excesses_.end()) {
        holders[node] = &named->second;
        // A layer that was fused through a Reshape has its name there.
        if (node.as<Reshape>()) holders.emplace(node.input(0), &named->second);
      }
      for (const Value& input : node->inputs) {
        if (only_moves(node) && holders.contains(input)) holders.emplace(node, holders.at(input));
      }
    }
    return holders;
  }

  void check_weights(const Value& node, const Value& operand) {
    if (!operand->constant || operand.dtype() != DType::F16 || !is_cast(operand)) return;
    if (operand.input(0).dtype() != DType::F32) return;
    const float largest = largest_weight(operand.input(0));
    if (largest > kLargestSafe) raise(node, "its weights reach", largest);
  }

  void raise(const Value& node, std::string_view what, float magnitude) {
    const Precision precision = precision_of(node->label, source_.options.layer_precisions);
    if (node->label.empty() || precision == Precision::Fp32 || precision == Precision::Tf32) return;
    const RaisedLayer layer{node->label, Precision::Fp32, RaiseCause::Overflow,
                            fmt::format("{} {:.3g}, which is {:.3g} times FP16's largest value", what,
                                        magnitude, magnitude / kLargestHalf)};
    if (magnitude > worst_magnitude_) std::tie(worst_, worst_magnitude_) = std::pair(layer, magnitude);
    raise_layer(source_.options, layer);
    ++count_;
  }

  Source& source_;
  std::map<std::string, Excess> excesses_;
  size_t count_ = 0;
  RaisedLayer worst_;
  float worst_magnitude_ = 0;
};

}  // namespace

void mend_overflow(Source& source, const TensorRanges& extremes) {
  Mender mender(source, extremes);
  // Raising a layer can move a conversion to FP16 onto one of its neighbours.
  for (bool is_first = true; mender.raise_layers(is_first);) is_first = false;
  mender.warn();
}

}  // namespace kiln::calibration
