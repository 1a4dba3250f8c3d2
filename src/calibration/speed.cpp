// INT8 can lose to FP16 where layers are too small or too narrow to gain, and conversions between them add
// kernels.
#include "calibration/speed.h"

#include "core/log.h"
#include "onnx/quantization.h"
#include "runtime/engine.h"

namespace kiln::calibration {
namespace {

/// Timings of one kernel differ by about this factor.
constexpr double kTimingNoise = 1.02;

double total_of(const LayerTimes& times) {
  double total = 0;
  for (const auto& [layer, microseconds] : times) total += microseconds;
  return total;
}

/// The INT8 layers that the caller did not ask for by name.
std::vector<std::string> raisable_layers(const Source& source) {
  const LayerPrecisions& overrides = source.options.layer_precisions;
  std::vector<std::string> names;
  for (const auto& layer : onnx::survey_quantization(source.model, source.reading, overrides).layers) {
    if (layer.choice == onnx::WeightedLayer::Int8 && precision_of(layer.label, overrides) != Precision::Int8)
      names.push_back(layer.label);
  }
  return names;
}

Source raised_for_speed(Source source, const std::vector<std::string>& layers, const std::string& reason) {
  for (const std::string& layer : layers)
    raise_layer(source.options, {layer, Precision::Fp16, RaiseCause::Speed, reason});
  return source;
}

/// A predictor chooses its own shapes: a batch of inputs like those of the samples.
std::vector<NamedShape> predictor_shapes(const Source& source, const Options& options, const Samples& samples) {
  std::vector<NamedShape> shapes;
  samples.with_inputs(0, [&](std::span<const NamedInput> inputs) {
    for (const NamedInput& input : inputs) shapes.push_back({input.name, input.shape});
  });
  if (!source.import().inputs.at(0).value.dim(0).is_constant())
    shapes.at(0).shape.at(0) = std::max(options.vision.batch, 1);
  return shapes;
}

}  // namespace

void raise_slow_layers(Source& source, const LayerTimer& time) {
  std::vector<std::string> layers = raisable_layers(source);
  if (layers.empty()) return;
  const Source floats = raised_for_speed(source, layers, "the whole model is as fast in FP16 on this GPU");
  LayerTimes in_int8 = time(source), in_fp16 = time(floats);
  double least = total_of(in_int8);

  const size_t count = layers.size();
  std::erase_if(layers,
                [&](const std::string& layer) { return in_int8[layer] <= kTimingNoise * in_fp16[layer]; });
  if (!layers.empty() && layers.size() < count) {
    Source mixed = raised_for_speed(source, layers, "it is faster in FP16 on this GPU");
    if (const double total = total_of(time(mixed)); total < least) {
      least = total;
      source = std::move(mixed);
    }
  }
  if (total_of(in_fp16) >= kTimingNoise * least) return;
  source = floats;
  log(LogLevel::Warning, "INT8 would not make '{}' faster on this GPU, so its layers run in FP16",
      source.reading.source);
}

LayerTimer gpu_timer(const Source& source, const Options& options, const Samples* samples) {
  const EngineOptions& given = source.options;
  if (given.precision != Precision::Int8 || given.level() == 0 || given.deterministic ||
      choose_device(given.device, given.device_index).info.kind != DeviceKind::Cuda)
    return {};
  std::optional<std::vector<NamedShape>> shapes;
  if (options.is_for_predictor && samples != nullptr) shapes = predictor_shapes(source, options, *samples);
  return [shapes](Source trial) {
    trial.packs.clear();
    trial.options.targets.clear();
    trial.options.warmup_runs = 0;
    trial.options.workspace_limit = 0;
    if (shapes) {
      trial.options.shapes = *shapes;
      trial.options.profiles.clear();
    }
    const auto engine = Engine::load(trial);
    const ExecutableReport report = engine->executable().report();
    LayerTimes times;
    for (size_t i = 0; i < report.kernels.size(); ++i)
      times[engine->layers().at(i).name] += report.kernels[i].microseconds.value_or(0);
    return times;
  };
}

}  // namespace kiln::calibration
