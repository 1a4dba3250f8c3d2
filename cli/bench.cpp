#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "bench_report.h"
#include "commands.h"
#include "files.h"
#include "measure.h"
#include "parse.h"
#include "random_input.h"
#include "shapes.h"
#include "trace.h"

namespace kiln::cli {
namespace {

Transfers parse_transfers(std::string_view text) {
  if (text == "off") return Transfers::Off;
  if (text == "on" || text == "pinned") return Transfers::Pinned;
  if (text == "pageable") return Transfers::Pageable;
  reject("--transfers", text, "off, on, pinned or pageable");
}

/// The CPU has no pinned memory.
std::string_view name_of(Transfers transfers, DeviceKind device) {
  if (transfers == Transfers::Off) return "off";
  return transfers == Transfers::Pinned && device == DeviceKind::Cuda ? "pinned" : "pageable";
}

Trial parse_trial(const BenchArguments& arguments) {
  return {.streams = arguments.streams,
          .transfers = parse_transfers(arguments.transfers),
          .idle_milliseconds = parse_in_range("--idle", arguments.idle, 0, 60'000),
          .timed = {.milliseconds = 1000 * parse_in_range("--duration", arguments.duration, 0, 1e6)}};
}

void choose_counts(const BenchArguments& arguments, const Engine& engine, const std::vector<Input>& inputs,
                   Trial& trial) {
  size_t warmup = 30, timed = 200;
  const bool on_cpu = engine.device().kind == DeviceKind::Cpu;
  if ((on_cpu || trial.idle_milliseconds > 0) && !(arguments.warmup && arguments.runs)) {
    const double once =
        trial.idle_milliseconds + (on_cpu ? engine.benchmark(inputs, 0, 1)[0] * trial.streams : 0);
    const auto runs_within = [&](double limit) { return static_cast<size_t>(limit / std::max(once, 1e-3)); };
    warmup = std::clamp<size_t>(runs_within(500), 1, warmup);
    timed = std::clamp<size_t>(runs_within(3000), 5, timed);
  }
  trial.warmup.runs = arguments.warmup.value_or(warmup);
  trial.timed.runs = arguments.runs.value_or(trial.timed.milliseconds > 0 ? 1 : timed);
}

/// The engine can time runs that touch no buffer of ours, but only one after another, and a set number of them.
bool is_plain(const Trial& trial) {
  return trial.streams == 1 && trial.transfers == Transfers::Off && trial.idle_milliseconds == 0 &&
         trial.timed.milliseconds == 0;
}

Measurement measure_in_place(const Engine& engine, const std::vector<Input>& inputs, const Trial& trial) {
  Measurement result{.warmup_runs = trial.warmup.runs};
  for (const double time : engine.benchmark(inputs, trial.warmup.runs, trial.timed.runs)) {
    result.samples.push_back({.start = result.milliseconds, .compute = time});
    result.milliseconds += time;
  }
  return result;
}

Json summarize(const Statistics& times, const std::vector<double>& percentiles) {
  Json summary{{"median", times.median()}};
  for (const double percent : percentiles) summary[fmt::format("p{}", percent)] = times.percentile(percent);
  summary.update(Json{{"max", times.max()}, {"min", times.min()}, {"mean", times.mean()}});
  return summary;
}

Json describe(const std::vector<Input>& inputs) {
  Json described = Json::array();
  for (const auto& [name, tensor] : inputs)
    described.push_back({{"name", name}, {"type", name_of(tensor.dtype())}, {"shape", tensor.shape()}});
  return described;
}

Json describe(const LayerTimes& profile) {
  const double total = profile.mean_total();
  Json layers = Json::array();
  for (size_t i = 0; i < profile.layers.size(); ++i) {
    const auto& [name, op, kernel] = profile.layers[i];
    const Statistics times(profile.milliseconds[i]);
    layers.push_back({{"name", name},
                      {"op", op},
                      {"kernel", kernel},
                      {"median_ms", times.median()},
                      {"mean_ms", times.mean()},
                      {"share", total > 0 ? times.mean() / total : 0}});
  }
  return layers;
}

TimingReport timings_of(const Measurement& measurement, const LayerTimes& profile, std::string caption) {
  TimingReport timings{.caption = std::move(caption)};
  for (size_t run = 0; run < profile.starts.size(); ++run) {
    for (const std::vector<double>& times : profile.milliseconds)
      timings.layer_milliseconds.push_back(times[run]);
  }
  for (const Sample& sample : measurement.samples) timings.run_milliseconds.push_back(sample.latency());
  return timings;
}

/// The outputs, and the inputs after the first `given`.
void save_tensors(const Engine& engine, const std::vector<Input>& inputs, size_t given,
                  const std::string& folder) {
  const std::vector<Tensor> outputs = engine.run(inputs);
  for (size_t i = 0; i < outputs.size(); ++i) save_numbered(outputs[i], folder, "output", i);
  for (const auto& [name, tensor] : std::span(inputs).subspan(given)) {
    const auto input = std::ranges::find(engine.inputs(), name, &TensorInfo::name);
    save_numbered(tensor, folder, "input", input - engine.inputs().begin());
  }
}

/// For a plan, --shape says only what to run: the plan's own kernels are what is to be timed.
Engine load_to_time(const ModelArguments& model, const std::vector<Input>& inputs) {
  ProgressBar bar;
  EngineOptions options = engine_options(model, bar);
  options.shapes =
      kind_of(model) == ModelKind::Onnx ? shapes_to_tune(options.shapes, inputs) : std::vector<InputShape>();
  return Engine::load(to_path(model.path), options);
}

}  // namespace

ExitStatus execute(const BenchArguments& arguments) {
  Trial trial = parse_trial(arguments);
  std::vector<double> percentiles = parse_percentiles("--percentiles", arguments.percentiles);
  percentiles.insert(std::ranges::lower_bound(percentiles, 99), 99);
  if (arguments.trace) check_report_path(*arguments.trace, {arguments.model.path});
  if (arguments.report) check_report_path(*arguments.report, {arguments.model.path});
  const std::vector<Input> given = read_inputs(arguments.inputs);

  const Clock::time_point start = Clock::now();
  const Engine engine = load_to_time(arguments.model, given);
  const double load_milliseconds = milliseconds_since(start);

  const std::vector<Input> inputs =
      with_random_inputs(engine, given, parse_shapes("--shape", arguments.model.shapes));
  choose_counts(arguments, engine, inputs, trial);
  const Measurement measurement =
      is_plain(trial) ? measure_in_place(engine, inputs, trial) : measure(engine, inputs, trial);

  Json report = {{"device", device_id(engine.device())},
                 {"device_name", engine.device_name()},
                 {"precision", name_of(engine.precision())},
                 {"inputs", describe(inputs)},
                 {"load_seconds", load_milliseconds / 1000},
                 {"transfers", name_of(trial.transfers, engine.device().kind)},
                 {"streams", trial.streams},
                 {"idle_ms", trial.idle_milliseconds},
                 {"warmup", measurement.warmup_runs},
                 {"runs", measurement.samples.size()},
                 {"seconds", measurement.milliseconds / 1000},
                 {"runs_per_second", measurement.runs_per_second()},
                 {"latency_ms", summarize(measurement.statistics(&Sample::latency), percentiles)}};
  if (arguments.layers || arguments.trace || arguments.report) {
    const LayerTimes profile = measure_layers(engine, inputs, measurement.samples.size() / trial.streams);
    if (arguments.layers) report["layers"] = describe(profile);
    if (arguments.trace) write_text(*arguments.trace, chrome_trace(measurement, profile));
    if (arguments.report)
      save_timing_report(engine, timings_of(measurement, profile, conditions_of(report)),
                         to_path(*arguments.report));
  }
  if (arguments.output_dir) save_tensors(engine, inputs, given.size(), *arguments.output_dir);

  report_choices(arguments.model, engine);
  if (arguments.json) {
    print_json(report);
  } else {
    print_bench_report(report);
  }
  return ExitStatus::Done;
}

}  // namespace kiln::cli
