#include <charconv>

#include "core/error.h"
#include "core/npy.h"
#include "runtime/stored_options.h"
#include "verify/baseline.h"
#include "verify/measures.h"
#include "verify/origin.h"
#include "verify/pictures.h"
#include "verify/stored_prediction.h"
#include "verify/stored_settings.h"
#include "vision/image_file.h"
#include "vision/labels.h"
#include "vision/plan.h"
#include "vision/stored_options.h"

namespace kiln::verify {
namespace {

Tensor from_bits(const Tensor& bits, const nlohmann::json& onnx_type) {
  const std::optional<DType> dtype = dtype_from_onnx(whole_number(onnx_type, 1, INT32_MAX));
  if (!dtype || size_of(*dtype) != size_of(bits.dtype()))
    fail(ErrorCode::InvalidArgument, "it is damaged: a tensor's file does not fit its type");
  return {*dtype, bits.shape(), bits.data(), std::make_shared<const Tensor>(bits)};
}

/// A baseline's manifest, checked, and its tensors. Its images are read when they are needed.
struct Baseline {
  struct StoredImage {
    std::string name;
    std::string file;
    std::string result;
  };

  explicit Baseline(const Options& given) : folder(given.baseline.value_or(Path())) {
    folder.reading([&] {
      const nlohmann::json& manifest = folder.manifest();
      for (const auto& [key, field] : kOriginFields) origin.*field = manifest.at("origin").at(key);
      origin.title = fmt::format("baseline of {} {}", origin.device, origin.precision);
      engine = manifest.at("engine").dump();
      with_stored_options(EngineOptions(), engine);
      options = with_stored_settings(given, manifest.at("settings"));
      if (manifest.contains("predictor")) {
        read_images(manifest);
      } else {
        inputs = read_tensors(manifest.at("inputs"));
        outputs = read_tensors(manifest.at("outputs"));
      }
      if (images.empty() && outputs.empty())
        fail(ErrorCode::InvalidArgument, "it is damaged: it has no results");
    });
  }

  void read_images(const nlohmann::json& manifest) {
    predictor = manifest.at("predictor").dump();
    const vision::PredictorOptions stored = vision::with_stored_options({}, predictor);
    vision::validate(stored);
    task = stored.task;
    labels = std::make_shared<const vision::Labels>(manifest.at("labels").get<vision::Labels>());
    for (const nlohmann::json& image : manifest.at("images"))
      images.push_back({image.at("name"), image.at("file"), image.at("result")});
  }

  NamedTensors read_tensors(const nlohmann::json& list) const {
    NamedTensors tensors;
    for (const nlohmann::json& entry : list) {
      const std::string file = entry.at("file");
      const Tensor saved = parse_npy(folder.read(file), file);
      tensors.emplace_back(entry.at("name"),
                           entry.contains("onnx_type") ? from_bits(saved, entry["onnx_type"]) : saved);
    }
    return tensors;
  }

  FolderReader folder;
  Origin origin;
  Options options;
  std::string engine;
  std::string predictor;  ///< Empty for a baseline of tensors.
  vision::Task task = vision::Task::Auto;
  std::shared_ptr<const vision::Labels> labels;
  std::vector<StoredImage> images;
  NamedTensors inputs;
  NamedTensors outputs;
};

[[noreturn]] void refuse_baseline(const Baseline& baseline, std::string_view cause) {
  fail(ErrorCode::InvalidArgument, "the baseline '{}' {}", to_utf8(baseline.folder.path()), cause);
}

Result start_check(const Baseline& baseline, const Engine& candidate) {
  Result result{baseline.origin, origin_of(candidate)};
  result.changes = changes_between(result.reference, result.candidate);
  const EngineOptions before = with_stored_options(EngineOptions(), baseline.engine);
  const EngineOptions& now = candidate.source().options;
  if (before.ranges != now.ranges) result.changes.emplace_back("The calibrated ranges changed.");
  if (before.layer_precisions != now.layer_precisions)
    result.changes.emplace_back("The layers' precisions changed.");
  if (!baseline.predictor.empty() &&
      nlohmann::json::parse(candidate.source().vision) != nlohmann::json::parse(baseline.predictor))
    result.changes.emplace_back("The predictor's options changed.");
  if (!now.ranges.empty() && before.ranges == now.ranges &&
      result.reference.model_hash != result.candidate.model_hash) {
    result.notes.emplace_back("The INT8 ranges are those of the old model. Calibrate to find new ones.");
  }
  if (result.changes.empty())
    result.notes.emplace_back(
        "The model, its options, the device, the driver and Kiln's version are as recorded.");
  return result;
}

Result check_tensors(const Baseline& baseline, const Engine& candidate) {
  if (!baseline.predictor.empty()) refuse_baseline(baseline, "is of images, so it needs a predictor");
  Result result = start_check(baseline, candidate);
  try {
    candidate.signature().bind(inputs_from(baseline.inputs));
  } catch (const Error& error) {
    refuse_baseline(baseline, fmt::format("does not fit this model: {}", error.what()));
  }
  result.samples.push_back(
      {"inputs", compare_outputs(baseline.outputs, outputs_of(candidate, baseline.inputs), result)});
  add_measures(baseline.options.limits, result);
  return result;
}

Result check_pictures(const Baseline& baseline, const vision::Predictor& candidate) {
  if (baseline.predictor.empty()) refuse_baseline(baseline, "is of tensors, so it needs an engine");
  if (baseline.task != candidate.task()) refuse_baseline(baseline, "is for another task than this model's");
  Result result = start_check(baseline, candidate.engine());
  if (*baseline.labels != candidate.labels()) result.changes.emplace_back("The labels changed.");

  const FolderReader& folder = baseline.folder;
  PictureSet pictures{.load = [&](size_t index) {
    const std::string& file = baseline.images[index].file;
    vision::Image picture;
    folder.reading([&] { picture = vision::decode_image(folder.read(file).data, file); });
    return picture;
  }};
  for (const Baseline::StoredImage& image : baseline.images) pictures.names.push_back(image.name);
  const auto recall = [&](size_t first, std::span<const vision::Image> batch) {
    std::vector<vision::Prediction> stored;
    folder.reading([&] {
      for (size_t i = 0; i < batch.size(); ++i) {
        stored.push_back(
            read_prediction(folder, baseline.images[first + i].result, baseline.task, batch[i].size()));
        stored.back().labels = baseline.labels;
      }
    });
    return stored;
  };
  compare_pictures(pictures, recall, candidate, baseline.options, result);
  add_measures(baseline.options.limits, result);
  return result;
}

void use_recorded_device(const Baseline& baseline, EngineOptions& options) {
  if (options.device != DeviceKind::Auto) return;
  const std::string& device = baseline.origin.device;
  options.device = device == "cpu" ? DeviceKind::Cpu : DeviceKind::Cuda;
  std::from_chars(device.data() + (device.find(':') + 1), device.data() + device.size(), options.device_index);
}

/// The baseline stands in for a plan, so only the caller's own overrides must match the model's layers.
Source open_as_recorded(const Path& model, const EngineOptions& given, const Baseline& baseline) {
  const bool is_plan = vision::model_kind(model) != vision::ModelKind::Onnx;
  EngineOptions options = is_plan ? given : with_stored_options(given, baseline.engine);
  use_recorded_device(baseline, options);
  options.calibrate = nullptr;
  Source source = Source::open(model, options);
  if (source.vision.empty()) source.vision = baseline.predictor;
  if (given.calibrate) given.calibrate(source, given);
  return source;
}

/// Another model's options cause errors that would puzzle a caller who never gave them.
template <class Load>
auto load_for(const Baseline& baseline, const Source& source, const Load& load) {
  try {
    return load();
  } catch (const Error& error) {
    const bool is_misfit = error.code() == ErrorCode::InvalidArgument || error.code() == ErrorCode::Unsupported;
    if (!is_misfit || model_hash(source) == baseline.origin.model_hash) throw;
    refuse_baseline(baseline,
                    fmt::format("was recorded from another model, '{}', whose options may not fit this one: {}",
                                baseline.origin.model, error.what()));
  }
}

}  // namespace

Result check_baseline(const Engine& candidate, const Options& options) {
  return check_tensors(Baseline(options), candidate);
}

Result check_baseline(const vision::Predictor& candidate, const Options& options) {
  return check_pictures(Baseline(options), candidate);
}

Result check_baseline(const Path& model, const vision::PredictorOptions& given, const Options& options) {
  if (!options.baseline) fail(ErrorCode::InvalidArgument, "the option baseline must name a folder");
  validate(options, true);
  vision::validate(given);
  const Baseline baseline(options);
  const Source source = open_as_recorded(model, given.engine, baseline);
  if (baseline.predictor.empty())
    return check_tensors(baseline, *load_for(baseline, source, [&] { return Engine::load(source); }));
  return check_pictures(baseline,
                        *load_for(baseline, source, [&] { return vision::Predictor::load(source, given); }));
}

}  // namespace kiln::verify
