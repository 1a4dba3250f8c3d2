// Kiln's build and benchmark, asked for as one asks TensorRT's trtexec.
#include <fmt/ranges.h>

#include <cstdio>

#include "commands.h"
#include "files.h"
#include "interruption.h"
#include "parse.h"
#include "random_input.h"
#include "shapes.h"
#include "trtexec_flags.h"
#include "trtexec_report.h"

namespace kiln::cli {
namespace {

bool allows_int8(const TrtexecFlags& flags) { return flags.has("--int8") || flags.has("--best"); }

bool allows_fp16(const TrtexecFlags& flags) { return flags.has("--fp16") || allows_int8(flags); }

ModelArguments model_arguments(const TrtexecFlags& flags) {
  ModelArguments model{.path = flags.text("--loadEngine"), .verbose = flags.has("--verbose")};
  if (flags.has("--device")) {
    const std::string device = flags.text("--device");
    if (device != "cpu" && !parse_count<int>(device)) reject("--device", device, "a GPU's number, or cpu");
    model.device = device == "cpu" ? device : "cuda:" + device;
  }
  if (flags.has("--loadEngine")) return model;
  model.path = flags.text("--onnx");
  if (flags.has("--noTF32")) model.precision = "fp32";
  if (allows_fp16(flags)) model.precision = allows_int8(flags) ? "int8" : "fp16";
  if (allows_int8(flags) && flags.has("--calib")) {
    std::error_code ignored;
    const bool is_folder = std::filesystem::is_directory(to_path(flags.text("--calib")), ignored);
    (is_folder ? model.precisions.folder : model.precisions.cache) = flags.text("--calib");
  }
  if (flags.has("--builderOptimizationLevel"))
    model.optimization_level = (flags.count("--builderOptimizationLevel", 3, 0, 5) + 2) / 3;
  return model;
}

void add_build_options(const TrtexecFlags& flags, EngineOptions& options) {
  options.layer_precisions = flags.layer_precisions();
  options.timing_cache = to_path(flags.text("--timingCacheFile"));
  const std::vector<InputShape> opt = flags.shapes(flags.has("--optShapes") ? "--optShapes" : "--shapes");
  if (flags.has("--minShapes") || flags.has("--maxShapes")) {
    options.profiles = {{flags.shapes("--minShapes"), opt, flags.shapes("--maxShapes")}};
  } else {
    options.shapes = opt;
  }
}

void report_flags(const TrtexecFlags& flags, const Engine& engine) {
  flags.report_idle_flags();
  const bool builds = !flags.has("--loadEngine");
  if (builds && allows_fp16(flags)) flags.has_no_effect("--noTF32", "fp16 is allowed, and is less exact still");
  if (builds && !allows_int8(flags)) flags.has_no_effect("--calib", "it serves --int8 and --best");
  if (engine.device().kind == DeviceKind::Cuda) return;
  flags.has_no_effect("--noDataTransfers", "the CPU has no transfers");
  for (const char* name : {"--timingCacheFile", "--builderOptimizationLevel"}) {
    if (builds) flags.has_no_effect(name, "the CPU's kernels are not tuned");
  }
}

Trial parse_trial(const TrtexecFlags& flags) {
  return {.streams = flags.count("--infStreams", 1, 1, kMostStreams),
          .transfers = flags.has("--noDataTransfers") ? Transfers::Off : Transfers::Itemized,
          .idle_milliseconds = flags.number("--idleTime", 0, 60'000),
          .warmup = {.milliseconds = flags.number("--warmUp", 200, 1e9)},
          .timed = {static_cast<size_t>(std::max(flags.count("--iterations", 10, 0, kMostRuns), 1)),
                    1000 * flags.number("--duration", 3, 1e6)}};
}

/// Both a name and a path may hold colons, so the entry is matched against the model's names.
Input load_input(const Engine& engine, const std::vector<Shape>& shapes, const std::string& entry) {
  size_t index = 0, length = 0;
  for (size_t i = 0; i < shapes.size(); ++i) {
    const std::string& name = engine.inputs()[i].name;
    for (const std::string& start : {name + ":", "'" + name + "':"}) {
      if (start.size() <= length || !entry.starts_with(start)) continue;
      index = i;
      length = start.size();
    }
  }
  if (length == 0) reject("--loadInputs", entry, "the name of one of the model's inputs, a colon and a file");
  return {engine.inputs()[index].name,
          read_raw_input(entry.substr(length), engine.inputs()[index], shapes[index])};
}

std::vector<Input> make_inputs(const TrtexecFlags& flags, const Engine& engine) {
  const std::vector<InputShape> given = flags.shapes("--shapes");
  const std::vector<Shape> shapes = complete_shapes(engine, {given});
  std::vector<Input> loaded;
  for (const std::string& entry : split_trtexec_list(flags.text("--loadInputs")))
    loaded.push_back(load_input(engine, shapes, entry));
  return with_random_inputs(engine, loaded, given);
}

/// Nothing if the model or the options are to blame, and then `problem` says how.
std::optional<Engine> try_to_load(const std::filesystem::path& path, const EngineOptions& options,
                                  std::string& problem) {
  try {
    return Engine::load(path, options);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::InvalidArgument && error.code() != ErrorCode::Unsupported) throw;
    problem = error.what();
    return std::nullopt;
  }
}

/// Without --calib, trtexec makes up a float model's scales. Those will do for timing, but never go into a
/// plan.
Engine load_or_fall_back(const TrtexecFlags& flags, const std::filesystem::path& path, EngineOptions options) {
  if (options.precision != Precision::Int8 || options.calibration) return Engine::load(path, options);
  std::string problem;
  if (std::optional<Engine> quantized = try_to_load(path, options, problem)) return *quantized;
  if (!flags.has("--saveEngine")) {
    const Engine plain = Engine::load(
        path, {.device = {DeviceKind::Cpu}, .shapes = options.shapes, .profiles = options.profiles});
    options.calibration = Calibration{.samples = {make_inputs(flags, plain)}};
    if (std::optional<Engine> guessed = try_to_load(path, options, problem)) {
      notice("without --calib, the INT8 scales come from the timed inputs, and say nothing about accuracy");
      return *guessed;
    }
  }
  options.calibration.reset();
  options.precision = Precision::Fp16;
  Engine engine = Engine::load(path, options);
  notice(fmt::format("int8 is not used: {}",
                     flags.has("--saveEngine") ? "a float model's plan needs --calib" : problem));
  return engine;
}

Engine build_and_save(const TrtexecFlags& flags, const ModelArguments& model) {
  ProgressBar bar;
  EngineOptions options = engine_options(model, bar);
  if (!flags.has("--loadEngine")) add_build_options(flags, options);
  if (!flags.has("--saveEngine")) return load_or_fall_back(flags, to_path(model.path), options);

  check_plan_path(flags.text("--saveEngine"), model);
  const DeferredInterruptions deferred;
  Engine engine = load_or_fall_back(flags, to_path(model.path), options);
  throw_if_interrupted();
  engine.save(to_path(flags.text("--saveEngine")));
  return engine;
}

void report_layers_and_outputs(const TrtexecFlags& flags, const Engine& engine,
                               const std::vector<Input>& inputs, size_t runs) {
  if (flags.has("--dumpOutput") || flags.has("--exportOutput")) {
    const std::vector<Tensor> outputs = engine.run(inputs);
    if (flags.has("--dumpOutput")) print_outputs(engine, outputs);
    if (flags.has("--exportOutput")) write_text(flags.text("--exportOutput"), outputs_json(engine, outputs));
  }
  if (flags.has("--dumpProfile") || flags.has("--exportProfile")) {
    const LayerTimes profile = measure_layers(engine, inputs, runs);
    if (flags.has("--dumpProfile")) print_profile(profile);
    if (flags.has("--exportProfile")) write_text(flags.text("--exportProfile"), profile_json(profile));
  }
}

void report_skipped(const TrtexecFlags& flags) {
  for (const char* name : {"--loadInputs", "--warmUp", "--duration", "--iterations", "--infStreams",
                           "--idleTime", "--noDataTransfers", "--avgRuns", "--percentile", "--dumpOutput",
                           "--dumpProfile", "--exportOutput", "--exportProfile", "--exportTimes"}) {
    flags.has_no_effect(name, "--skipInference runs nothing");
  }
}

void build_and_time(const TrtexecFlags& flags) {
  const ModelArguments model = model_arguments(flags);
  const Trial trial = parse_trial(flags);
  const int runs_in_mean = flags.count("--avgRuns", 10, 1, kMostRuns);
  const std::vector<double> percentiles =
      parse_percentiles("--percentile", flags.has("--percentile") ? flags.text("--percentile") : "90,95,99");
  const std::vector models{flags.text("--onnx"), flags.text("--loadEngine"), flags.text("--saveEngine")};
  for (const char* name : {"--exportOutput", "--exportProfile", "--exportLayerInfo", "--exportTimes"}) {
    if (flags.has(name)) check_report_path(flags.text(name), models);
  }
  if (flags.has("--timingCacheFile") && !flags.has("--loadEngine"))
    check_report_path(flags.text("--timingCacheFile"), models);

  const Clock::time_point start = Clock::now();
  const Engine engine = build_and_save(flags, model);
  const double seconds = milliseconds_since(start) / 1000;
  const bool runs = !flags.has("--skipInference");
  const std::vector<Input> inputs = runs ? make_inputs(flags, engine) : std::vector<Input>();
  report_choices(allows_int8(flags) ? ModelArguments{.device = model.device} : model, engine);
  report_flags(flags, engine);

  fmt::print("[I] Selected Device: {} ({})\n[I] Precision: {}\n[I] Engine {} in {:g} sec.\n",
             engine.device_name(), device_id(engine.device()), name_of(engine.precision()),
             flags.has("--loadEngine") ? "loaded" : "built", seconds);
  if (flags.has("--dumpLayerInfo")) print_layer_info(engine);
  if (flags.has("--exportLayerInfo")) write_text(flags.text("--exportLayerInfo"), layer_info_json(engine));
  if (!runs) {
    report_skipped(flags);
    return;
  }
  for (const auto& [name, tensor] : inputs)
    fmt::print("[I] Input binding for {} with dimensions {}\n", name, fmt::join(tensor.shape(), "x"));
  std::fflush(stdout);

  const Measurement measurement = measure(engine, inputs, trial);
  print_performance(measurement, runs_in_mean, percentiles);
  if (flags.has("--exportTimes")) write_text(flags.text("--exportTimes"), times_json(measurement));
  report_layers_and_outputs(flags, engine, inputs, measurement.samples.size() / trial.streams);
}

}  // namespace

ExitStatus execute(const TrtexecArguments& arguments) {
  const TrtexecFlags flags(arguments.flags);
  if (flags.has("--help")) {
    print_trtexec_help();
  } else {
    build_and_time(flags);
    fmt::print("&&&& PASSED kiln trtexec [Kiln {}] # {}\n", version(), fmt::join(arguments.flags, " "));
  }
  return ExitStatus::Done;
}

}  // namespace kiln::cli
