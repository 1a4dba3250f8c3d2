#include "verify/result.h"

#include <fmt/format.h>

#include "verify/json.h"

namespace kiln::verify {
namespace {

Json titled(const Origin& origin) {
  Json json{{"title", origin.title}};
  if (!origin.device.empty()) json.update(json_of(origin));
  return json;
}

Json with_error(Json json, const TensorError& error) {
  json.update(Json{{"error", error.relative()},
                   {"largest_difference", error.largest_difference},
                   {"largest_value", error.largest_value()},
                   {"nans", error.nans + error.shared_nans},
                   {"infinities", error.infinities},
                   {"shapes_differ", error.shapes_differ}});
  return json;
}

Json entry_for(const OutputError& output) { return with_error({{"name", output.name}}, output.error); }

Json entry_for(const LayerError& layer) {
  return with_error({{"name", layer.name}, {"op", layer.op}, {"tensor", layer.tensor}, {"added", layer.added}},
                    layer.error);
}

Json entry_for(const LayerTime& time) {
  return {{"name", time.name},
          {"op", time.op},
          {"type", time.type},
          {"kernel", time.kernel},
          {"time_ms", time.milliseconds}};
}

template <class Entry>
Json list_of(const std::vector<Entry>& entries) {
  Json list = Json::array();
  for (const Entry& entry : entries) list.push_back(entry_for(entry));
  return list;
}

Json samples_of(const Result& result) {
  Json list = Json::array();
  for (const SampleResult& sample : result.samples) {
    Json& json = list.emplace_back(Json{{"name", sample.name}});
    if (!result.outputs.empty()) json["error"] = sample.error;
    if (!sample.agreement) continue;
    json["agreement"] = sample.agreement->score();
    if (!sample.agreement->boxes()) continue;
    json.update(Json{{"detections", sample.agreement->reference_boxes},
                     {"missing", sample.agreement->missing_boxes},
                     {"extra", sample.agreement->extra_boxes}});
  }
  return list;
}

bool disagrees(const SampleResult& sample) {
  return sample.agreement && (sample.agreement->score() < 1 || sample.agreement->largest_score_difference > 0);
}

std::string line_for(const Origin& origin) {
  if (origin.device.empty()) return origin.title;
  return fmt::format("{} ({}), {}", origin.title, origin.device_name, origin.model);
}

std::string line_for(const Measure& measure) {
  const std::string line = fmt::format("  {:<31} {:<10.4g}", measure.title, measure.value);
  if (!measure.limit) return line.substr(0, line.find_last_not_of(' ') + 1);
  return fmt::format("{} {} {:<7} {}", line, measure.higher_is_better ? "at least" : "at most ", *measure.limit,
                     measure.passed() ? "ok" : "FAILED");
}

}  // namespace

std::string to_json(const Result& result) {
  Json measures = Json::object();
  for (const Measure& measure : result.measures) {
    measures[measure.name] = {{"value", measure.value},
                              {"limit", measure.limit ? Json(*measure.limit) : Json()},
                              {"passed", measure.passed()}};
  }
  Json findings = Json::object();
  for (const Finding& finding : result.findings) {
    constexpr const char* kKinds[] = {"diverges", "not_finite", "overflows"};
    findings[kKinds[finding.kind]] = {
        {"layer", result.layers[finding.layer].name}, {"message", finding.message}, {"remedy", finding.remedy}};
  }
  Json worst = Json::array();
  for (const WorstPicture& picture : result.worst) worst.push_back(result.samples[picture.sample].name);
  return text_of({{"passed", result.passed()},
                  {"candidate", titled(result.candidate)},
                  {"reference", titled(result.reference)},
                  {"changes", result.changes},
                  {"notes", result.notes},
                  {"measures", measures},
                  {"findings", findings},
                  {"outputs", list_of(result.outputs)},
                  {"samples", samples_of(result)},
                  {"worst", worst},
                  {"layers", list_of(result.layers)},
                  {"times", list_of(result.times)}});
}

std::string summary_of(const Result& result) {
  std::string text;
  const auto add = [&](const std::string& line) {
    // Names come from models and baselines, and must not steer a terminal.
    for (const char each : line) text += static_cast<unsigned char>(each) < ' ' ? '?' : each;
    text += '\n';
  };
  add("Candidate  " + line_for(result.candidate));
  add("Reference  " + line_for(result.reference));
  if (!result.worst.empty()) add(fmt::format("Images     {}", result.samples.size()));
  add("");
  for (const Measure& measure : result.measures) add(line_for(measure));
  add("");
  std::ranges::for_each(result.changes, add);
  std::ranges::for_each(result.notes, add);
  for (const Finding& finding : result.findings) {
    add(finding.message);
    if (!finding.remedy.empty()) add("  " + finding.remedy);
  }
  if (!result.passed() && result.worst.size() > 1 && disagrees(result.samples[result.worst[0].sample]))
    add(fmt::format("The worst image is '{}'.", result.samples[result.worst[0].sample].name));
  return text + (result.passed() ? "Passed." : "FAILED.");
}

}  // namespace kiln::verify
