#include "calibration/trials.h"

#include "passes/stages.h"

namespace kiln::calibration {

Source trial_of(const Source& source, Precision precision) {
  const EngineOptions& given = source.options;
  Source trial{source.model, source.reading};
  trial.reading.extra_outputs.clear();
  trial.options = {.device = given.device,
                   .device_index = given.device_index,
                   .precision = precision,
                   .threads = given.threads,
                   .optimization_level = 0,
                   .cache_folder = given.cache_folder,
                   .progress = given.progress,
                   .custom_operators = given.custom_operators,
                   .deterministic = given.deterministic};
  if (precision != Precision::Fp32) trial.options.layer_precisions = given.layer_precisions;
  if (precision == Precision::Int8) trial.options.ranges = given.ranges;
  return trial;
}

Values nodes_at(const Source& source, Precision precision) {
  const Source trial = trial_of(source, precision);
  Values outputs;
  for (const Stage& stage : split_at_pauses(trial.import()).stages) {
    const Graph graph = optimize(stage.graph, precision, trial.options.layer_precisions);
    for (const Port& output : graph.outputs) outputs.push_back(output.value);
  }
  return topological_order(outputs, [](const Value& value) { return value->constant; });
}

void report_progress(const Source& source, std::string_view stage, size_t done, size_t total) {
  if (source.options.progress) source.options.progress(stage, static_cast<int>(done), static_cast<int>(total));
}

}  // namespace kiln::calibration
