#include "bench_report.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

namespace kiln::cli {
namespace {

std::vector<Row> timed_layer_rows(const Json& layers) {
  std::vector<Row> rows = {{"Name", "Op", "Median (ms)", "Mean (ms)", " Share", "Kernel"}};
  for (const Json& layer : layers) {
    const auto number = [&](const char* key) { return layer.at(key).get<double>(); };
    rows.push_back({layer.at("name"), layer.at("op"), fmt::format("{:11.4f}", number("median_ms")),
                    fmt::format("{:9.4f}", number("mean_ms")), fmt::format("{:5.1f}%", 100 * number("share")),
                    layer.at("kernel")});
  }
  return rows;
}

std::string input_text(const Json& input) {
  return fmt::format("{} {} {}", input.at("name").get<std::string>(), input.at("type").get<std::string>(),
                     format_shape(input.at("shape")));
}

}  // namespace

std::string conditions_of(const Json& report) {
  std::string text;
  for (const Json& input : report.at("inputs")) text += fmt::format("Input {}. ", input_text(input));
  text += fmt::format("Transfers: {}. Streams: {}.", report.at("transfers").get<std::string>(),
                      report.at("streams").get<int>());
  if (const double idle = report.at("idle_ms"); idle > 0)
    text += fmt::format(" Idle for {} ms after each run.", idle);
  return text;
}

void print_bench_report(const Json& report) {
  const auto text = [](const Json& object, const char* key) { return object.at(key).get<std::string>(); };
  const auto number = [&](const char* key) { return report.at(key).get<double>(); };
  std::vector<Row> rows = {
      {"Device", fmt::format("{} ({})", text(report, "device"), text(report, "device_name"))},
      {"Precision", text(report, "precision")},
  };
  for (const Json& input : report.at("inputs")) rows.push_back({"Input", input_text(input)});
  rows.push_back({"Load", fmt::format("{:.2f} s", number("load_seconds"))});
  rows.push_back({"Transfers", text(report, "transfers")});
  if (number("streams") > 1) rows.push_back({"Streams", report.at("streams").dump()});
  if (number("idle_ms") > 0) rows.push_back({"Idle", fmt::format("{} ms after each run", number("idle_ms"))});
  rows.push_back({"Runs", fmt::format("{}, after {} to warm up", report.at("runs").get<size_t>(),
                                      report.at("warmup").get<size_t>())});
  for (const auto& [name, value] : report.at("latency_ms").items()) {
    rows.push_back({"Latency, " + name, fmt::format("{:.4f} ms", value.get<double>())});
  }
  rows.push_back({"Throughput", fmt::format("{:.1f} runs/s", number("runs_per_second"))});
  print_table(rows);
  if (report.contains("layers")) print_section("Layers", timed_layer_rows(report.at("layers")));
}

}  // namespace kiln::cli
