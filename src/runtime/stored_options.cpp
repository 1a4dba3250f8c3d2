#include "runtime/stored_options.h"

#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>
#include <utility>

#include "core/error.h"

namespace kiln {
namespace {

using Json = nlohmann::json;

Json to_json(const std::vector<NamedShape>& shapes) {
  Json list = Json::array();
  for (const NamedShape& entry : shapes) list.push_back({{"name", entry.name}, {"shape", entry.shape}});
  return list;
}

/// The library would cast any number to any other.
template <class T>
T whole_number(const Json& json) {
  const bool fits = json.is_number_unsigned()
                        ? std::in_range<T>(json.get<uint64_t>())
                        : json.is_number_integer() && std::in_range<T>(json.get<int64_t>());
  if (!fits) fail(ErrorCode::InvalidModel, "a value is not a whole number within its range");
  return json.get<T>();
}

std::vector<NamedShape> shapes_from(const Json& list) {
  std::vector<NamedShape> shapes;
  for (const Json& entry : list) {
    Extents& shape = shapes.emplace_back(NamedShape{entry.at("name")}).shape;
    for (const Json& size : entry.at("shape").get_ref<const Json::array_t&>())
      shape.push_back(whole_number<int64_t>(size));
  }
  return shapes;
}

Precision precision_named(const std::string& name) {
  for (const Precision precision :
       {Precision::Default, Precision::Fp32, Precision::Tf32, Precision::Fp16, Precision::Int8}) {
    if (name_of(precision) == name) return precision;
  }
  fail(ErrorCode::InvalidModel, "its precision '{}' is unknown", name);
}

float real_number(const Json& json) {
  const double value = json;
  if (std::abs(value) > std::numeric_limits<float>::max())
    fail(ErrorCode::InvalidModel, "a value is too large");
  return static_cast<float>(value);
}

RaiseCause cause_named(const std::string& name) {
  for (const RaiseCause cause : {RaiseCause::Overflow, RaiseCause::Budget, RaiseCause::MissingRange,
                                 RaiseCause::Speed, RaiseCause::Sensitivity}) {
    if (name_of(cause) == name) return cause;
  }
  fail(ErrorCode::InvalidModel, "the cause '{}' is unknown", name);
}

Json to_json(const CalibrationRecord& record) {
  Json raised = Json::array();
  for (const auto& [name, precision, cause, reason] : record.raised) {
    raised.push_back(
        {{"name", name}, {"precision", name_of(precision)}, {"cause", name_of(cause)}, {"reason", reason}});
  }
  return {{"method", record.method},
          {"samples", record.samples},
          {"raised", raised},
          {"measure", record.accuracy.measure},
          {"budget", record.accuracy.budget},
          {"loss", record.accuracy.loss},
          {"found_ranges", record.found_ranges},
          {"stale", record.is_stale}};
}

CalibrationRecord record_from(const Json& json) {
  CalibrationRecord record{
      .method = json.at("method"),
      .samples = whole_number<size_t>(json.at("samples")),
      .accuracy = {json.at("measure"), real_number(json.at("budget")), real_number(json.at("loss"))},
      .found_ranges = json.at("found_ranges"),
      .is_stale = json.at("stale")};
  for (const Json& layer : json.at("raised")) {
    record.raised.push_back({layer.at("name"), precision_named(layer.at("precision")),
                             cause_named(layer.at("cause")), layer.at("reason")});
  }
  return record;
}

/// Each is left out if it is unset, as it is in the earliest plans.
void write_precisions(const EngineOptions& options, Json& json) {
  for (const auto& [layers, precision] : options.layer_precisions)
    json["layer_precisions"].push_back({{"layers", layers}, {"precision", name_of(precision)}});
  for (const auto& [tensor, range] : options.ranges) json["ranges"][tensor] = {range.low, range.high};
  if (!options.calibration.empty()) json["calibration"] = to_json(options.calibration);
  if (options.deterministic) json["deterministic"] = true;
}

void read_precisions(const Json& json, EngineOptions& options) {
  for (const Json& entry : json.value("layer_precisions", Json::array()))
    options.layer_precisions.push_back({entry.at("layers"), precision_named(entry.at("precision"))});
  for (const auto& [tensor, range] : json.value("ranges", Json::object_t()))
    options.ranges[tensor] = {real_number(range.at(0)), real_number(range.at(1))};
  if (json.contains("calibration")) options.calibration = record_from(json.at("calibration"));
  options.deterministic = json.value("deterministic", false);
}

/// Leaves only the overrides and findings that mean something in another precision.
void carry_over(EngineOptions& kept, Precision precision) {
  lower_layers(kept, [&](const RaisedLayer& layer) {
    return precision < Precision::Fp16 ||
           (layer.cause != RaiseCause::Overflow && layer.cause != RaiseCause::MissingRange);
  });
  kept.calibration.accuracy = {};
  for (LayerPrecision& entry : kept.layer_precisions) entry.precision = std::min(entry.precision, precision);
}

void add_precisions(EngineOptions kept, EngineOptions& given) {
  if (given.precision != kept.precision) carry_over(kept, given.precision);
  lower_layers(kept, [&](const RaisedLayer& layer) {
    return precision_of(layer.name, given.layer_precisions) != Precision::Default;
  });
  // The accuracy was measured without these.
  if (!given.layer_precisions.empty() || !given.ranges.empty()) kept.calibration.accuracy = {};
  for (const auto& [tensor, range] : given.ranges) kept.calibration.found_ranges.erase(tensor);
  given.layer_precisions.insert(given.layer_precisions.begin(), kept.layer_precisions.begin(),
                                kept.layer_precisions.end());
  given.ranges.merge(kept.ranges);
  given.calibration = std::move(kept.calibration);
  given.deterministic |= kept.deterministic;
}

EngineOptions parse(std::string_view text) {
  if (nests_too_deeply(text)) fail(ErrorCode::InvalidModel, "its options are nested too deeply");
  const Json json = Json::parse(text);
  EngineOptions options{.precision = precision_named(json.at("precision")),
                        .optimization_level = whole_number<int>(json.at("optimization_level")),
                        .shapes = shapes_from(json.at("shapes")),
                        .workspace_limit = whole_number<size_t>(json.at("workspace_limit")),
                        .debug_tensors = json.at("debug_tensors"),
                        .warmup_runs = whole_number<int>(json.at("warmup_runs"))};
  for (const Json& profile : json.at("profiles")) {
    options.profiles.push_back(
        {shapes_from(profile.at("min")), shapes_from(profile.at("opt")), shapes_from(profile.at("max"))});
  }
  read_precisions(json, options);
  validate(options);
  return options;
}

}  // namespace

// The library's parser could tell, but with a callback it takes quadratic time over a list of objects.
bool nests_too_deeply(std::string_view json) {
  constexpr int64_t kDeepest = 16;
  int64_t depth = 0;
  bool quoted = false;
  for (size_t at = 0; at < json.size() && depth <= kDeepest; ++at) {
    const char next = json[at];
    if (next == '\\') ++at;
    if (next == '"') quoted = !quoted;
    if (!quoted) depth += next == '[' || next == '{' ? 1 : next == ']' || next == '}' ? -1 : 0;
  }
  return depth > kDeepest;
}

std::string stored_options(const EngineOptions& options) {
  Json profiles = Json::array();
  for (const auto& [min, opt, max] : options.profiles) {
    profiles.push_back({{"min", to_json(min)}, {"opt", to_json(opt)}, {"max", to_json(max)}});
  }
  Json json{{"precision", name_of(options.precision)},    {"optimization_level", options.level()},
            {"shapes", to_json(options.shapes)},          {"profiles", profiles},
            {"workspace_limit", options.workspace_limit}, {"debug_tensors", options.debug_tensors},
            {"warmup_runs", options.warmup_runs}};
  write_precisions(options, json);
  try {
    return json.dump();
  } catch (const Json::exception&) {
    fail(ErrorCode::InvalidArgument, "a plan cannot keep a name that is not UTF-8");
  }
}

EngineOptions with_stored_options(EngineOptions given, std::string_view stored) {
  EngineOptions kept;
  try {
    kept = parse(stored);
  } catch (const std::exception& error) {
    fail(ErrorCode::InvalidModel, "its options are damaged: {}", error.what());
  }
  if (given.precision == Precision::Default) given.precision = kept.precision;
  if (!given.optimization_level) given.optimization_level = kept.optimization_level;
  if (given.workspace_limit == 0) given.workspace_limit = kept.workspace_limit;
  if (given.debug_tensors.empty()) given.debug_tensors = kept.debug_tensors;
  if (given.warmup_runs == 0) given.warmup_runs = kept.warmup_runs;
  if (given.shapes.empty() && given.profiles.empty()) {
    given.shapes = kept.shapes;
    given.profiles = kept.profiles;
  }
  add_precisions(std::move(kept), given);
  return given;
}

}  // namespace kiln
