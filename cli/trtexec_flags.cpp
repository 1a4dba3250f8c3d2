#include "trtexec_flags.h"

#include <fmt/format.h>

#include <algorithm>

#include "parse.h"
#include "precision_options.h"
#include "print.h"
#include "progress_bar.h"

namespace kiln::cli {
namespace {

enum class Use { Always, Build, Never };

struct Flag {
  std::string_view name;
  std::string_view value;  ///< What the help shows after the "=". A switch has none.
  Use use;
  std::string_view help;  ///< For one that is never used, why not.
};

constexpr std::string_view kNoScratch =
    "it limits the scratch memory of TensorRT's tactics, and Kiln's kernels need none";
constexpr std::string_view kKeepsTypes = "inputs and outputs keep the model's types, in row-major order";

constexpr Flag kFlags[] = {
    {"--onnx", "FILE", Use::Build, "The ONNX model to build"},
    {"--loadEngine", "FILE", Use::Always, "A plan of Kiln's to load instead"},
    {"--saveEngine", "FILE", Use::Always, "Where to save the plan"},
    {"--fp16", "", Use::Build, "Use fp16"},
    {"--int8", "", Use::Build, "Use int8, with fp16 for the layers that stay in floats"},
    {"--best", "", Use::Build, "The same"},
    {"--calib", "FILE", Use::Build, "A TensorRT calibration cache, or a folder of images or tensors"},
    {"--layerPrecisions", "SPEC", Use::Build, "More exact layers, such as conv1:fp32,/head/*:fp16"},
    {"--noTF32", "", Use::Build, "Use exact fp32 in place of tf32"},
    {"--minShapes", "SHAPES", Use::Build, "A profile's least shapes, such as a:1x3x256x256,b:1x128"},
    {"--optShapes", "SHAPES", Use::Build, "The shapes to tune for"},
    {"--maxShapes", "SHAPES", Use::Build, "A profile's largest shapes"},
    {"--timingCacheFile", "FILE", Use::Build, "A file of Kiln's timings, which is read and then updated"},
    {"--builderOptimizationLevel", "N", Use::Build, "0 is Kiln's level 0, 1 to 3 its 1, and 4 and 5 its 2"},
    {"--skipInference", "", Use::Always, "Stop after the build"},
    {"--device", "N", Use::Always, "Which GPU, or cpu. By default a GPU if one is ready, and else the CPU"},
    {"--shapes", "SHAPES", Use::Always, "The shapes to run"},
    {"--loadInputs", "NAME:FILE,...", Use::Always, "Files of raw elements. Other inputs are random"},
    {"--warmUp", "MS", Use::Always, "Milliseconds of untimed runs; by default 200"},
    {"--duration", "S", Use::Always, "The least seconds of timed runs; by default 3"},
    {"--iterations", "N", Use::Always, "The least timed runs on each stream; by default 10"},
    {"--infStreams", "N", Use::Always, "Streams that run at once; by default 1"},
    {"--noDataTransfers", "", Use::Always, "Leave the inputs and outputs on the GPU"},
    {"--idleTime", "MS", Use::Always, "Milliseconds to sleep after each run"},
    {"--avgRuns", "N", Use::Always, "Print the mean of each N runs; by default 10"},
    {"--percentile", "P,...", Use::Always, "By default 90,95,99"},
    {"--dumpOutput", "", Use::Always, "Print the outputs"},
    {"--dumpProfile", "", Use::Always, "Print each layer's time"},
    {"--dumpLayerInfo", "", Use::Always, "Print the layers"},
    {"--exportOutput", "FILE", Use::Always, "Write the outputs as JSON"},
    {"--exportProfile", "FILE", Use::Always, "Write each layer's time as JSON"},
    {"--exportLayerInfo", "FILE", Use::Always, "Write the layers as JSON"},
    {"--exportTimes", "FILE", Use::Always, "Write each run's times as JSON"},
    {"--verbose", "", Use::Always, "Show all of the library's log"},
    {"--help", "", Use::Always, "Show this"},
    {"--precisionConstraints", "SPEC", Use::Never, "--layerPrecisions is always obeyed"},
    {"--memPoolSize", "POOL:N,...", Use::Never, kNoScratch},
    {"--workspace", "N", Use::Never, kNoScratch},
    {"--useCudaGraph", "", Use::Never, "every run on a GPU is a CUDA graph"},
    {"--refit", "", Use::Never, "every plan can be refitted"},
    {"--explicitBatch", "", Use::Never, "the batch is always part of the shape"},
    {"--separateProfileRun", "", Use::Never, "layers are always timed in runs of their own"},
    {"--profilingVerbosity", "LEVEL", Use::Never, "layers are always described in full"},
    {"--useSpinWait", "", Use::Never, "the driver chooses how to wait"},
    {"--tacticSources", "SPEC", Use::Never, "Kiln writes all its own kernels"},
    {"--inputIOFormats", "SPEC", Use::Never, kKeepsTypes},
    {"--outputIOFormats", "SPEC", Use::Never, kKeepsTypes},
};

/// Earlier releases of trtexec had other names for some flags.
std::string_view current_name(std::string_view name) {
  if (name == "--streams") return "--infStreams";
  if (name == "--buildOnly") return "--skipInference";
  return name == "-h" ? "--help" : name;
}

[[noreturn]] void refuse(const std::string& problem) {
  throw Error(ErrorCode::InvalidArgument, problem + "; see 'kiln trtexec --help'");
}

std::string unquoted(std::string_view name) {
  const bool is_quoted = name.size() > 2 && name.starts_with('\'') && name.ends_with('\'');
  return std::string(is_quoted ? name.substr(1, name.size() - 2) : name);
}

InputShape parse_trtexec_shape(std::string_view flag, std::string_view text) {
  constexpr std::string_view kForm = "names and sizes, such as a:1x3x256x256,b:1x128";
  const size_t colon = text.rfind(':');
  if (colon == 0 || colon == std::string_view::npos) reject(flag, text, kForm);
  InputShape result{unquoted(text.substr(0, colon))};
  const std::string_view sizes = text.substr(colon + 1);
  if (sizes.empty() || sizes == "scalar") return result;
  for (const std::string_view part : split(sizes, 'x')) {
    const std::optional<int64_t> size = parse_count<int64_t>(part);
    if (!size) reject(flag, text, kForm);
    result.shape.push_back(*size);
  }
  return result;
}

}  // namespace

TrtexecFlags::TrtexecFlags(const std::vector<std::string>& arguments) {
  for (const std::string_view argument : arguments) {
    const size_t equals = argument.find('=');
    const std::string_view name = current_name(argument.substr(0, equals));
    const std::string_view value = equals == std::string_view::npos ? "" : argument.substr(equals + 1);
    const Flag* flag = std::ranges::find(kFlags, name, &Flag::name);
    if (flag == std::end(kFlags)) refuse(fmt::format("the flag '{}' is not known", name));
    if (flag->value.empty() && equals != std::string_view::npos) refuse(fmt::format("{} takes no value", name));
    if (!flag->value.empty() && value.empty())
      refuse(fmt::format("write {} as {}={}", name, name, flag->value));
    values_[std::string(name)] = value;
  }
  if (!has("--onnx") && !has("--loadEngine") && !has("--help")) refuse("give --onnx=FILE or --loadEngine=FILE");
}

double TrtexecFlags::number(const std::string& name, double fallback, double most) const {
  return has(name) ? parse_in_range(name, text(name), 0, most) : fallback;
}

int TrtexecFlags::count(const std::string& name, int fallback, int least, int most) const {
  const std::optional<int> value = has(name) ? parse_number<int>(text(name)) : fallback;
  if (value < least || value > most)
    reject(name, text(name), fmt::format("a whole number from {} to {}", least, most));
  return *value;
}

std::vector<InputShape> TrtexecFlags::shapes(const std::string& name) const {
  std::vector<InputShape> result;
  for (const std::string& entry : split_trtexec_list(text(name)))
    result.push_back(parse_trtexec_shape(name, entry));
  return result;
}

std::vector<LayerPrecision> TrtexecFlags::layer_precisions() const {
  const std::string flag = "--layerPrecisions";
  std::vector<LayerPrecision> result;
  for (const std::string& entry : split_trtexec_list(text(flag))) {
    const size_t colon = entry.rfind(':');
    if (colon == 0 || colon == std::string_view::npos)
      reject(flag, entry, "names and precisions, such as a:fp32,b:fp16");
    result.push_back({unquoted(entry.substr(0, colon)), parse_precision(flag, entry.substr(colon + 1))});
  }
  // To trtexec, a lone * is for the layers that no other entry names.
  std::ranges::stable_partition(result, [](const LayerPrecision& entry) { return entry.layers == "*"; });
  return result;
}

void TrtexecFlags::has_no_effect(const std::string& name, std::string_view reason) const {
  if (has(name)) notice(fmt::format("{} has no effect: {}", name, reason));
}

void TrtexecFlags::report_idle_flags() const {
  for (const Flag& flag : kFlags) {
    if (flag.use == Use::Never) has_no_effect(std::string(flag.name), flag.help);
    if (flag.use == Use::Build && has("--loadEngine"))
      has_no_effect(std::string(flag.name), "it serves a build, and --loadEngine gives a built plan");
  }
}

std::vector<std::string> split_trtexec_list(std::string_view text) {
  std::vector<std::string> parts(text.empty() ? 0 : 1);
  bool quoted = false;
  for (const char letter : text) {
    if (letter == '\'' && (quoted || parts.back().empty())) quoted = !quoted;
    if (letter == ',' && !quoted) {
      parts.emplace_back();
    } else {
      parts.back() += letter;
    }
  }
  return parts;
}

void print_trtexec_help() {
  std::vector<Row> used, unused;
  for (const Flag& flag : kFlags) {
    const Row row{fmt::format("{}{}{}", flag.name, flag.value.empty() ? "" : "=", flag.value),
                  std::string(flag.help)};
    (flag.use == Use::Never ? unused : used).push_back(row);
  }
  fmt::print(
      "Build and time a model, with the flags of TensorRT's trtexec\n\nkiln trtexec --onnx=FILE [FLAGS]\n");
  print_section("Flags", used);
  print_section("Accepted, with no effect", unused);
}

}  // namespace kiln::cli
