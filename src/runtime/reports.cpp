#include "runtime/reports.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/thread_pool.h"

namespace kiln {
namespace {

using Report = nlohmann::ordered_json;

// A model's names need not be valid UTF-8.
std::string text_of(const Report& json) { return json.dump(-1, ' ', false, Report::error_handler_t::replace); }

Report describe(const std::vector<PortInfo>& ports, const Bindings& opt) {
  Report list = Report::array();
  for (const PortInfo& port : ports) {
    Report shape = Report::array();
    for (const Dim& dim : port.shape)
      shape.push_back(dim.is_constant() ? Report(dim.constant()) : Report(dim.text()));
    list.push_back({{"name", port.name},
                    {"type", name_of(port.dtype)},
                    {"shape", shape},
                    {"opt_shape", evaluate(port.shape, opt)}});
  }
  return list;
}

Report describe(const Layer& layer, const KernelChoice& kernel) {
  Report json{{"name", layer.name},           {"op", layer.op},       {"fused", layer.fused},
              {"type", name_of(layer.dtype)}, {"shape", layer.shape}, {"kernel", kernel.name}};
  if (kernel.microseconds) json["time_us"] = *kernel.microseconds;
  return json;
}

Report profiles_of(const Engine& engine) {
  const Signature& signature = engine.signature();
  Report profiles = Report::array();
  for (size_t p = 0; p < signature.ranges.size(); ++p) {
    Report& inputs = profiles.emplace_back(Report::array());
    for (size_t i = 0; i < signature.inputs.size(); ++i) {
      inputs.push_back({{"name", signature.inputs[i].name},
                        {"min", signature.shape_at(i, signature.ranges[p].min)},
                        {"opt", evaluate(signature.inputs[i].shape, engine.opts()[p])},
                        {"max", signature.shape_at(i, signature.ranges[p].max)}});
    }
  }
  return profiles;
}

Report targets_of(const Engine& engine) {
  Report targets = Report::array();
  for (const KernelPack& pack : engine.source().packs) targets.push_back(pack.target);
  return targets;
}

Report weights_of(const Engine& engine) {
  Report weights = Report::array();
  for (const PortInfo& weight : engine.weights()) {
    weights.push_back(
        {{"name", weight.name}, {"type", name_of(weight.dtype)}, {"shape", evaluate(weight.shape)}});
  }
  return weights;
}

Report calibration_of(const EngineOptions& options) {
  const CalibrationRecord& record = options.calibration;
  if (record.empty()) return nullptr;
  Report json{{"method", record.method},
              {"samples", record.samples},
              {"stale_scales", record.is_stale && options.precision == Precision::Int8},
              {"raised_layers", Report::array()}};
  for (const auto& [name, precision, cause, reason] : record.raised) {
    json["raised_layers"].push_back(
        {{"name", name}, {"precision", name_of(precision)}, {"cause", name_of(cause)}, {"reason", reason}});
  }
  if (const auto& [measure, budget, loss] = record.accuracy; !measure.empty())
    json["accuracy"] = {
        {"measure", measure}, {"budget", budget > 0 ? Report(budget) : Report()}, {"loss", loss}};
  return json;
}

/// The caller's own.
Report overrides_of(EngineOptions options) {
  lower_layers(options, [](const RaisedLayer&) { return true; });
  Report overrides = Report::array();
  for (const auto& [layers, precision] : options.layer_precisions)
    overrides.push_back({{"layers", layers}, {"precision", name_of(precision)}});
  return overrides;
}

Report ranges_of(const EngineOptions& options) {
  Report ranges = Report::object();
  for (const auto& [tensor, range] : options.ranges) ranges[tensor] = {range.low, range.high};
  return ranges;
}

Report describe(const Check& check) {
  Report json{{"name", check.name}, {"ok", check.ok}, {"detail", check.detail}};
  if (!check.ok) json["remedy"] = check.remedy;
  return json;
}

}  // namespace

std::string inspect_json(const Engine& engine) {
  const ExecutableReport report = engine.executable().report();
  Report layers = Report::array();
  for (size_t i = 0; i < engine.layers().size(); ++i) {
    layers.push_back(describe(engine.layers()[i], report.kernels.at(i)));
  }
  const Report memory{{"weight_bytes", report.weight_bytes},
                      {"activation_bytes", report.memory.bytes},
                      {"activation_bytes_alive", report.bytes_alive},
                      {"activation_bytes_without_reuse", report.memory.bytes_without_reuse}};
  return text_of({{"device", engine.device().text()},
                  {"device_name", engine.device().name},
                  {"device_reason", engine.device().reason},
                  {"precision", name_of(engine.precision())},
                  {"requested_precision", name_of(engine.source().options.precision)},
                  {"optimization_level", engine.source().options.level()},
                  {"deterministic", engine.source().options.deterministic},
                  {"layer_precisions", overrides_of(engine.source().options)},
                  {"calibration", calibration_of(engine.source().options)},
                  {"ranges", ranges_of(engine.source().options)},
                  {"inputs", describe(engine.signature().inputs, engine.opt())},
                  {"outputs", describe(engine.signature().outputs, engine.opt())},
                  {"profiles", profiles_of(engine)},
                  {"targets", targets_of(engine)},
                  {"weights", weights_of(engine)},
                  {"metadata", engine.metadata()},
                  {"layers", layers},
                  {"memory", memory}});
}

std::string doctor_json() {
  const std::vector<Check> gpu_checks = cuda::diagnose();
  const Check cpu_check{"CPU", true, fmt::format("{}, {} cores", cpu::open_device()->name(), core_count())};
  Report checks = Report::array({describe(cpu_check)});
  for (const Check& check : gpu_checks) checks.push_back(describe(check));
  return text_of({{"version", KILN_VERSION},
                  {"gpu_ready", std::ranges::all_of(gpu_checks, &Check::ok)},
                  {"checks", checks}});
}

}  // namespace kiln
