#include "verify/findings.h"

#include <fmt/ranges.h>

#include <set>

#include "ops/ops.h"
#include "passes/stages.h"
#include "verify/measures.h"

namespace kiln::verify {
namespace {

constexpr double kLargestHalf = 65504;

/// The layers whose results FP16 stores, or converts for a reader.
std::set<std::string> halved_layers(const Source& source) {
  std::set<std::string> layers;
  for (const Stage& stage : split_at_pauses(source.import()).stages) {
    const Graph graph = optimize(stage.graph, Precision::Fp16, source.options.layer_precisions);
    for (Value value : topological_order(graph.output_values(), [](const Value& v) { return v->constant; })) {
      if (value.dtype() != DType::F16) continue;
      while (is_view(value) || (value.as<Map>() && value.as<Map>()->single_function() == Fn::Cast))
        value = Value(value.input(0));
      layers.insert(value->label);
    }
  }
  return layers;
}

std::string raising(const std::vector<std::string>& layers, std::string_view precision) {
  std::vector<std::string> flags;
  for (const std::string& layer : layers)
    flags.push_back(fmt::format("--layer-precision '{}={}'", layer, precision));
  return fmt::format("{}", fmt::join(flags, " "));
}

void find_overflow(const Source& candidate, std::span<const Probe> probes, Result& result) {
  std::vector<size_t> large;
  for (size_t i = 0; i < result.layers.size(); ++i) {
    if (result.layers[i].error.largest_value() > kLargestHalf) large.push_back(i);
  }
  if (large.empty()) return;
  const std::set<std::string> halved = halved_layers(candidate);
  std::erase_if(large, [&](size_t i) { return !halved.contains(probes[i].layer); });
  if (large.empty()) return;

  std::vector<std::string> to_raise;
  const auto raise = [&](const std::string& layer) {
    if (std::ranges::count(to_raise, layer) == 0) to_raise.push_back(layer);
  };
  constexpr size_t kMostNamed = 12;
  size_t named = 0;
  while (named < large.size() && to_raise.size() < kMostNamed) {
    const size_t i = large[named++];
    raise(probes[i].layer);
    std::ranges::for_each(probes[i].readers, raise);
  }
  const Precision asked = candidate.options.precision;
  const bool on_gpu = candidate.options.device == DeviceKind::Cuda;
  const bool matters = asked == Precision::Fp16 || (asked == Precision::Int8 && on_gpu);
  const LayerError& first = result.layers[large[0]];
  result.findings.push_back(
      {Finding::Overflows, large[0],
       fmt::format("Layer '{}' is the first to pass FP16's range: it reaches {:.6g}, which {} at 65504.",
                   first.name, first.error.largest_value(),
                   matters && on_gpu ? "is clamped" : "FP16 on a GPU would clamp"),
       fmt::format("Give --calibrate to let the builder mend it, or keep the large values in FP32{} with {}",
                   named < large.size() ? ", starting" : "", raising(to_raise, "fp32"))});
  if (matters)
    result.measures.push_back({"overflows", "layers past FP16's range", static_cast<double>(large.size()), 0});
}

void find_not_finite(Result& result) {
  // Masks hold infinities on purpose, so those that both sides have count only if they reach an output.
  const bool reaches_output = std::ranges::any_of(
      result.outputs, [](const OutputError& output) { return output.error.shared_infinities > 0; });
  const auto first = std::ranges::find_if(result.layers, [&](const LayerError& layer) {
    const TensorError& error = layer.error;
    return error.nans + error.shared_nans + error.infinities + (reaches_output ? error.shared_infinities : 0) >
           0;
  });
  if (first == result.layers.end()) return;
  const TensorError& error = first->error;
  const bool shared = error.nans + error.infinities == 0;
  result.findings.push_back({Finding::NotFinite, static_cast<size_t>(first - result.layers.begin()),
                             fmt::format("Layer '{}' is the first to give {}, on {}.", first->name,
                                         (shared ? error.shared_nans : error.nans) > 0 ? "NaN" : "infinity",
                                         shared ? "both sides" : "one side only"),
                             shared ? "The precision is not the cause: check the model and its inputs." : ""});
}

std::string remedy_for_error(const Probe& probe, const Result& result) {
  const std::string& precision = result.candidate.precision;
  if (result.reference.model_hash != result.candidate.model_hash)
    return "Compare its weights in the two models.";
  if (precision == "fp32") return {};
  // The result is still rounded for the layers that read it.
  const std::string_view finer = precision == "int8" ? "fp16" : "fp32";
  const std::string_view opening =
      precision == "int8" ? "Give --calibrate and --accuracy-budget to let the builder choose layers, or try"
                          : "Try";
  const std::string alone = fmt::format("{} {}", opening, raising({probe.layer}, finer));
  return probe.readers.empty() ? alone
                               : fmt::format("{}, and then also {}", alone, raising(probe.readers, finer));
}

void find_divergence(std::span<const Probe> probes, Result& result) {
  const double noise = usual_error(result) / 2;
  auto layer = std::ranges::find_if(result.layers, [&](const LayerError& each) {
    return each.added > noise && each.added >= each.error.relative() / 2;
  });
  const bool jumps = layer != result.layers.end();
  if (!jumps) layer = std::ranges::max_element(result.layers, {}, &LayerError::added);
  // Gradual error is worth a word only if it is all that can explain a failure.
  if (!jumps && (result.passed() || !result.findings.empty() || layer->added == 0)) return;
  const double error = layer->error.relative();
  const bool overflows = !result.findings.empty() && result.findings[0].kind == Finding::Overflows &&
                         result.candidate.precision == "fp16";
  result.findings.push_back(
      {Finding::Diverges, static_cast<size_t>(layer - result.layers.begin()),
       fmt::format("Layer '{}' {}: the relative error rises there from {:.2g} to {:.2g}.", layer->name,
                   jumps ? "is the first to diverge" : "adds the most to an error that grows gradually",
                   error - layer->added, error),
       overflows ? "" : remedy_for_error(probes[layer - result.layers.begin()], result)});
}

}  // namespace

void add_findings(const Source& candidate, std::span<const Probe> probes, Result& result) {
  if (result.layers.empty()) return;
  find_overflow(candidate, probes, result);
  find_not_finite(result);
  find_divergence(probes, result);
}

}  // namespace kiln::verify
