// The command line's grammar. CLI11 is slow to compile, so this is the only file that includes it.

#include <CLI/CLI.hpp>
#include <cstdio>
#include <exception>
#include <new>
#include <string>
#include <type_traits>
#include <vector>

#include "commands.h"
#include "kiln/kiln.hpp"
#include "measure.h"
#include "terminal.h"

namespace kiln::cli {
namespace {

void add_precision_options(CLI::App& command, PrecisionArguments& precisions) {
  const auto add = [&](const char* name, auto& value, const char* type, const char* help) {
    return command.add_option(name, value, help)
        ->type_name(type)
        ->allow_extra_args(false)
        ->group("Calibration and layers");
  };
  CLI::Option* folder = add("--calibrate", precisions.folder, "DIR",
                            "Typical images or tensors, to find INT8's ranges and FP16 overflow with");
  add("--calibration", precisions.method, "METHOD", "min-max (the default), percentile or entropy")
      ->needs(folder);
  add("--percentile", precisions.percentile, "P", "Clip each tensor at this percentile; by default 99.99")
      ->needs(folder);
  add("--calibration-cache", precisions.cache, "FILE", "Take the ranges from a TensorRT calibration cache");
  add("--accuracy-budget", precisions.budget, "X",
      "Raise layers until at most this share is lost, such as 0.02")
      ->needs(folder);
  add("--layer-precision", precisions.layers, "LAYERS=PRECISION",
      "Make layers more exact; a * stands for any text");
  add("--range", precisions.ranges, "TENSOR=LOW,HIGH", "The values that a tensor's 8-bit levels cover");
}

void add_model_options(CLI::App& command, ModelArguments& model, bool has_shapes) {
  command.add_option("MODEL", model.path, "An ONNX file or a plan")->required()->type_name("");
  command.add_option("--device", model.device, "auto (the default), cpu, cuda or cuda:N")->type_name("DEVICE");
  command
      .add_option(
          "--precision", model.precision,
          "fp32 (the CPU's default), tf32 (a GPU's default), fp16, or int8 (the default with --calibrate)")
      ->type_name("PRECISION");
  command.add_option("--threads", model.threads, "CPU threads; 0 (the default) uses every core")
      ->check(CLI::Range(0, 1024).description(""))
      ->type_name("N");
  if (has_shapes) {
    command.add_option("--shape", model.shapes, "An input's shape to tune for, such as image=1x3x224x224")
        ->type_name("[NAME=]SHAPE");
  }
  command
      .add_option("--optimization-level", model.optimization_level,
                  "0 picks kernels by a cost model, 1 (the default) times a few, 2 times many")
      ->check(CLI::Range(0, 2).description(""))
      ->type_name("N");
  command.add_option("--cache-dir", model.cache_dir, "Where to keep compiled kernels and timings")
      ->type_name("DIR");
  command.add_flag("--allow-external-links", model.allow_external_links,
                   "Let external data be a link that leaves the model's folder");
  command.add_flag("--verbose", model.verbose, "Show all of the library's log, and not only its warnings");
  command.add_flag("--deterministic", model.deterministic,
                   "Give the same bits for the same plan and input, on every run");
  add_precision_options(command, model.precisions);
}

void add_input_option(CLI::App& command, std::vector<std::string>& inputs) {
  command.add_option("--input", inputs, "An input, from a .npy or .pb file")->type_name("[NAME=]FILE");
}

CLI::Option* add_vision_option(CLI::App& command, const VisionOption& option, VisionArguments& vision) {
  const auto keep = [&](const std::string& value) { vision[option.name] = value; };
  CLI::Option* added =
      option.value.empty()
          ? command.add_flag_callback(
                option.name, [=] { keep(""); }, option.help)
          : command.add_option_function<std::string>(option.name, keep, option.help)->type_name(option.value);
  return added->group(option.group);
}

/// For a command whose only images are those that it calibrates with.
void add_preprocessing_options(CLI::App& command, ModelArguments& model) {
  for (const VisionOption& option : vision_options()) {
    if (is_preprocessing(option)) add_vision_option(command, option, model.preprocessing)->needs("--calibrate");
  }
}

void add_predict_options(CLI::App& command, PredictArguments& predict) {
  command.add_option("IMAGE", predict.images, "Images, and folders of them")->required()->type_name("");
  for (const VisionOption& option : vision_options()) add_vision_option(command, option, predict.vision);
  CLI::Option* folder =
      command.add_option("--output-dir", predict.output_dir, "Where to write overlays and masks")
          ->type_name("DIR")
          ->group("Files");
  command.add_flag("--no-overlay", predict.no_overlay, "Write no overlays")->group("Files");
  command.add_flag("--dump-input", predict.dump_input, "Also write the tensor that the model is given")
      ->needs(folder)
      ->group("Files");
}

void add_build_options(CLI::App& command, BuildArguments& build) {
  command.add_option("-o,--output", build.output, "The plan to write")->type_name("PLAN");
  command.add_option("--export-qdq", build.qdq_output, "Write the int8 model as ONNX, with Q/DQ nodes")
      ->type_name("FILE");
  const auto add_bound = [&](const char* name, std::vector<std::string>& shapes, const char* help) {
    command.add_option(name, shapes, help)->type_name("[NAME=]SHAPE")->excludes("--shape");
  };
  add_bound("--min-shape", build.min_shapes,
            "A profile's least shape; name the input again for another profile");
  add_bound("--opt-shape", build.opt_shapes, "The shape to tune a profile for");
  add_bound("--max-shape", build.max_shapes, "A profile's largest shape");
  command.add_option("--target", build.targets, "GPUs to compile for, present or not, such as sm_86,sm_89")
      ->allow_extra_args(false)
      ->type_name("SM,...");
  command
      .add_option("--workspace", build.workspace, "The most memory for one context's activations, such as 512M")
      ->type_name("SIZE");
  command.add_option("--timing-cache", build.timing_cache, "A file of timings, which is read and then updated")
      ->type_name("FILE");
  command.add_option("--warmup", build.warmup, "Runs at each tuned shape, whenever the plan is loaded")
      ->check(CLI::Range(0, 10'000).description(""))
      ->type_name("N");
  command.add_flag("--predictor", build.predictor,
                   "Build for 'kiln predict' and the vision classes, as any option below also does");
  for (const VisionOption& option : vision_options()) {
    if (is_kept_in_plan(option)) {
      add_vision_option(command, option, build.vision);
    } else if (is_preprocessing(option)) {
      add_vision_option(command, option, build.vision)->needs("--calibrate");
    }
  }
}

void add_bench_options(CLI::App& command, BenchArguments& bench) {
  add_input_option(command, bench.inputs);
  add_preprocessing_options(command, bench.model);
  command.add_option("--warmup", bench.warmup, "Untimed runs on each stream; by default 30, or fewer if slow")
      ->check(CLI::Range(0, kMostRuns).description(""))
      ->type_name("N");
  command.add_option("--runs", bench.runs, "Timed runs on each stream; by default 200, or fewer if slow")
      ->check(CLI::Range(1, kMostRuns).description(""))
      ->type_name("N");
  command.add_option("--duration", bench.duration, "Go on for at least this many seconds")->type_name("S");
  command.add_option("--streams", bench.streams, "Streams that run at once, with a context each")
      ->check(CLI::Range(1, kMostStreams).description(""))
      ->type_name("N");
  command
      .add_option("--transfers", bench.transfers, "Count the copies from and to such buffers; by default off")
      ->type_name("off|on|pinned|pageable");
  command.add_option("--idle", bench.idle, "Milliseconds to sleep after each run")->type_name("MS");
  command.add_option("--percentiles", bench.percentiles, "By default 90,95,99")->type_name("P,...");
  command.add_flag("--layers", bench.layers, "Also time each layer");
  command.add_option("--trace", bench.trace, "Write the runs and layers as a Chrome trace")->type_name("FILE");
  command.add_option("--report", bench.report, "Write the time of each layer as an HTML page")
      ->type_name("FILE");
  command.add_option("--output-dir", bench.output_dir, "Also save the outputs and any generated inputs")
      ->type_name("DIR");
}

void add_reference_options(CLI::App& command, VerifyArguments& verify) {
  // CLI11 takes an empty value for none, and the model would then pass by agreeing with itself.
  const auto is_given = [](const std::string& text) { return std::string(text.empty() ? "it is empty" : ""); };
  const auto add = [&](const char* name, auto& value, const char* type, const char* help) {
    return command.add_option(name, value, help)->check(is_given)->type_name(type)->group("The reference");
  };
  std::vector<CLI::Option*> earlier{
      add("--reference-device", verify.reference_device, "DEVICE", "By default cpu"),
      add("--reference-precision", verify.reference_precision, "PRECISION", "By default fp32"),
      add("--reference-model", verify.reference_model, "MODEL", "By default the same model")};
  for (CLI::Option* instead :
       {add("--reference-output", verify.reference_outputs, "[NAME=]FILE",
            "A saved output, in a .npy or .pb file"),
        add("--baseline", verify.baseline, "DIR", "Repeat a recorded run, and compare with its results"),
        add("--record", verify.record, "DIR", "Save this run as a baseline, in a new or empty folder")}) {
    for (CLI::Option* other : earlier) instead->excludes(other);
    earlier.push_back(instead);
  }
}

void add_verify_options(CLI::App& command, VerifyArguments& verify) {
  add_input_option(command, verify.inputs);
  command.add_option("IMAGE", verify.images, "Images, and folders of them; with neither, inputs are random")
      ->excludes("--input")
      ->excludes("--shape")
      ->type_name("");
  add_reference_options(command, verify);
  const auto add_limit = [&](const char* name, std::optional<std::string>& value, const char* help) {
    command.add_option(name, value, help)->type_name("X")->group("Limits (by default, to suit the precision)");
  };
  add_limit("--max-error", verify.max_error, "Of an output: its difference's L2 norm over the reference's");
  add_limit("--min-agreement", verify.min_agreement, "Of top-1, boxes, masks, keypoints, Dice and mIoU");
  add_limit("--max-score-difference", verify.max_score_difference, "Of a class or a detection");
  add_limit("--match-iou", verify.match_iou, "The least overlap of boxes that are one object; by default 0.8");
  command.add_flag("--no-layers", verify.no_layers, "Measure neither the error nor the time of each layer");
  command.add_option("--report", verify.report, "Also write one HTML page")
      ->excludes("--record")
      ->type_name("FILE");
  for (const VisionOption& option : vision_options()) {
    if (option.name != "--top-k" && option.name != "--min-area")
      add_vision_option(command, option, verify.vision);
  }
}

/// Adds a command that, once parsed, executes `arguments` and sets `status`.
template <class Arguments>
CLI::App& add_command(CLI::App& app, const char* name, const char* summary, Arguments& arguments,
                      ExitStatus& status) {
  CLI::App& command = *app.add_subcommand(name, summary);
  command.add_flag("--json", arguments.json, "Print only JSON on standard output");
  if constexpr (requires { arguments.model; }) {
    add_model_options(command, arguments.model, !std::is_same_v<Arguments, PredictArguments>);
  }
  command.callback([&] { status = execute(arguments); });
  return command;
}

ExitStatus parse_and_execute(int argc, char** argv) {
  CLI::App app("Kiln compiles ONNX models and runs them on an NVIDIA GPU or the CPU.", "kiln");
  // On Windows, CLI11 would take a path that starts with a slash for an option.
  app.allow_windows_style_options(false);
  app.set_version_flag("--version", "kiln " + version());
  app.require_subcommand(0, 1);
  ExitStatus status = ExitStatus::Done;

  PredictArguments predict;
  add_predict_options(add_command(app, "predict", "Run a vision model on images", predict, status), predict);

  RunArguments run;
  CLI::App& run_command = add_command(app, "run", "Run a model once and save its outputs", run, status);
  add_input_option(run_command, run.inputs);
  add_preprocessing_options(run_command, run.model);
  run_command.add_option("--output-dir", run.output_dir, "Where to write output_0.npy, output_1.npy, ...")
      ->required()
      ->type_name("DIR");

  BuildArguments build;
  add_build_options(add_command(app, "build", "Compile a model, and save it as a plan", build, status), build);

  BenchArguments bench;
  add_bench_options(add_command(app, "bench", "Measure a model's latency and throughput", bench, status),
                    bench);

  VerifyArguments verify;
  add_verify_options(
      add_command(app, "verify", "Compare a model with a reference or a baseline", verify, status), verify);

  InspectArguments inspect;
  add_preprocessing_options(
      add_command(app, "inspect", "Show a model's inputs, outputs, layers, kernels and memory", inspect,
                  status),
      inspect.model);

  DoctorArguments doctor;
  add_command(app, "doctor", "Check the driver, GPUs and NVRTC", doctor, status);

  // Its flags have a grammar of their own.
  app.add_subcommand("trtexec", "Build and time a model, with the flags of TensorRT's trtexec");
  argv = app.ensure_utf8(argv);
  if (argc > 1 && std::string_view(argv[1]) == "trtexec")
    return execute(TrtexecArguments{{argv + 2, argv + argc}});

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return ExitStatus::Done;
  } catch (const CLI::ParseError& error) {
    const std::vector<CLI::App*> chosen = app.get_subcommands();
    const std::string command = chosen.empty() ? "kiln" : "kiln " + chosen[0]->get_name();
    std::string message = error.what();
    // CLI11 starts some messages with the command's name, which ours already gives.
    const std::string prefix = (chosen.empty() ? app : *chosen[0]).get_name() + ": ";
    if (message.starts_with(prefix)) message.erase(0, prefix.size());
    throw Error(ErrorCode::InvalidArgument, message + "; see '" + command + " --help'");
  }
  if (app.get_subcommands().empty()) {
    throw Error(ErrorCode::InvalidArgument, "no command was given; see 'kiln --help'");
  }
  return status;
}

ExitStatus fail(ExitStatus status, const char* message) {
  std::fprintf(stderr, "kiln: error: %s\n", message);
  return status;
}

ExitStatus run_program(int argc, char** argv) {
  use_utf8_terminal();
  try {
    const ExitStatus status = parse_and_execute(argc, argv);
    if (std::fflush(stdout) != 0) return fail(ExitStatus::MachineFailed, "cannot write to standard output");
    return status;
  } catch (const Error& error) {
    return fail(status_for(error.code()), error.what());
  } catch (const std::bad_alloc&) {
    return fail(ExitStatus::MachineFailed, "out of memory");
  } catch (const std::exception& error) {
    return fail(ExitStatus::MachineFailed, error.what());
  }
}

}  // namespace
}  // namespace kiln::cli

int main(int argc, char** argv) { return static_cast<int>(kiln::cli::run_program(argc, argv)); }
