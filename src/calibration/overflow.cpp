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

std::string how_far(float magnitude) {
  return fmt::format("{:.3g}, which is {:.3g} times FP16's largest value", magnitude, magnitude / kLargestHalf);
}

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
  std::string layer;  ///< Empty for one of the model's inputs.
  float magnitude = 0;
};

class Mender {
 public:
  Mender(Source& source, std::span<const Probe> probes, const TensorRanges& extremes) : source_(source) {
    const auto add = [&](const std::string& tensor, const std::string& layer) {
      const float magnitude = std::max(-extremes.at(tensor).low, extremes.at(tensor).high);
      if (magnitude > kLargestSafe) excesses_[tensor] = {tensor, layer, magnitude};
    };
    for (const auto& [tensor, range] : extremes) add(tensor, {});
    for (const Probe& probe : probes) add(probe.tensor, probe.layer);
  }

  /// Says whether it raised any layer.
  bool raise_layers(bool weighs) {
    const size_t before = source_.options.calibration.raised.size();
    const Values nodes = nodes_at(source_, Precision::Fp16);
    const std::unordered_map<Value, const Excess*> holders = find_holders(nodes);
    for (const Value& node : nodes) {
      if (only_moves(node)) continue;
      const auto overflow_in = [&](const Value& value) {
        return value.dtype() == DType::F16 && holders.contains(value) ? holders.at(value) : nullptr;
      };
      if (const Excess* own = overflow_in(node))
        raise(node, fmt::format("its result '{}' reaches {}", own->tensor, how_far(own->magnitude)), true);
      for (const Value& input : node->inputs) {
        if (const Excess* read = overflow_in(input)) raise_reader(node, *read);
        if (weighs) check_weights(node, input);
      }
    }
    return source_.options.calibration.raised.size() > before;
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

  void raise_reader(const Value& node, const Excess& read) {
    const bool is_news = !is_raised(read.layer);
    raise(node,
          fmt::format("it reads '{}', which reaches {}", read.tensor,
                      is_news ? how_far(read.magnitude) : fmt::format("{:.3g}", read.magnitude)),
          is_news);
  }

  void check_weights(const Value& node, const Value& operand) {
    if (!operand->constant || operand.dtype() != DType::F16 || !is_cast(operand)) return;
    if (operand.input(0).dtype() != DType::F32) return;
    const float largest = largest_weight(operand.input(0));
    if (largest > kLargestSafe) raise(node, "its weights reach " + how_far(largest), true);
  }

  bool is_raised(const std::string& layer) const {
    const Precision precision = precision_of(layer, source_.options.layer_precisions);
    return precision == Precision::Fp32 || precision == Precision::Tf32;
  }

  void raise(const Value& node, const std::string& reason, bool warns) {
    if (node->label.empty() || is_raised(node->label)) return;
    if (warns) log(LogLevel::Warning, "layer '{}' is raised to fp32: {}", node->label, reason);
    raise_layer(source_.options, {node->label, Precision::Fp32, RaiseCause::Overflow, reason});
  }

  Source& source_;
  std::map<std::string, Excess> excesses_;
};

}  // namespace

void mend_overflow(Source& source, std::span<const Probe> probes, const TensorRanges& extremes) {
  Mender mender(source, probes, extremes);
  // Raising a layer can move a conversion to FP16 onto one of its neighbours.
  for (bool is_first = true; mender.raise_layers(is_first);) is_first = false;
}

}  // namespace kiln::calibration
