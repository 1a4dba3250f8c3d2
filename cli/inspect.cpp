#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "commands.h"
#include "files.h"
#include "plan_report.h"

namespace kiln::cli {
namespace {

std::vector<Row> metadata_rows(const Json& metadata) {
  std::vector<Row> rows;
  for (const auto& [key, value] : metadata.items()) rows.push_back({key, abbreviate(value)});
  return rows;
}

std::vector<Row> layer_rows(const Json& layers) {
  const bool timed =
      std::any_of(layers.begin(), layers.end(), [](const Json& layer) { return layer.contains("time_us"); });
  std::vector<Row> rows = {{"Name", "Op", "Type", "Shape", "Kernel", "Fused"}};
  if (timed) rows[0].insert(rows[0].end() - 1, "Time (us)");
  for (const Json& layer : layers) {
    Row row = {layer.at("name"), layer.at("op"), layer.at("type"), format_shape(layer.at("shape")),
               layer.at("kernel")};
    if (timed) {
      row.push_back(layer.contains("time_us") ? fmt::format("{:9.1f}", layer.at("time_us").get<double>()) : "");
    }
    row.push_back(layer.at("fused"));
    rows.push_back(std::move(row));
  }
  return rows;
}

std::vector<Row> weight_rows(const Json& weights) {
  std::vector<Row> rows;
  for (const Json& weight : weights)
    rows.push_back({weight.at("name"), weight.at("type"), format_shape(weight.at("shape"))});
  return rows;
}

std::vector<Row> memory_rows(const Json& memory) {
  return {{"Weights", format_bytes(memory.at("weight_bytes"))},
          {"Activations", format_bytes(memory.at("activation_bytes"))},
          {"Activations alive at once", format_bytes(memory.at("activation_bytes_alive"))},
          {"Activations without reuse", format_bytes(memory.at("activation_bytes_without_reuse"))}};
}

template <class Model>
Json describe(const Model& model, const ModelArguments& arguments, ProgressBar& bar) {
  bar.erase();
  report_choices(arguments, model);
  return Json::parse(model.inspect());
}

Json load_and_describe(const ModelArguments& arguments) {
  ProgressBar bar;
  PredictorOptions options = parse_vision_options(arguments.preprocessing).predictor;
  options.engine = engine_options(arguments, bar);
  const std::filesystem::path path = to_path(arguments.path);
  return options.engine.shapes.empty() && kind_of(arguments) == ModelKind::PredictorPlan
             ? describe(Predictor::load(path, options), arguments, bar)
             : describe(Engine::load(path, options.engine), arguments, bar);
}

}  // namespace

ExitStatus execute(const InspectArguments& arguments) {
  const Json report = load_and_describe(arguments.model);
  if (arguments.json) {
    print_json(report);
    return ExitStatus::Done;
  }

  const auto text = [&](const char* key) { return report.at(key).get<std::string>(); };
  std::vector<Row> rows{{"Device", fmt::format("{} ({})", text("device"), text("device_name"))},
                        {"Precision", text("precision")}};
  if (kind_of(arguments.model) != ModelKind::Onnx)
    rows.push_back({"Without NVRTC", served_without_nvrtc(report.at("targets"))});
  print_table(rows);
  print_plan_sections(report);
  print_precision_sections(report);
  print_section("Metadata", metadata_rows(report.at("metadata")));
  print_section(fmt::format("Layers ({})", report.at("layers").size()), layer_rows(report.at("layers")));
  print_section(fmt::format("Refittable weights ({})", report.at("weights").size()),
                weight_rows(report.at("weights")));
  print_section("Memory", memory_rows(report.at("memory")));
  return ExitStatus::Done;
}

}  // namespace kiln::cli
