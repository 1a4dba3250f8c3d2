#include "verify/verify.h"

#include "core/error.h"
#include "onnx/quantization.h"
#include "verify/baseline.h"
#include "verify/findings.h"
#include "verify/layers.h"
#include "verify/measures.h"
#include "verify/origin.h"
#include "verify/pictures.h"
#include "vision/image_list.h"

namespace kiln::verify {
namespace {

Source reference_source(const Source& candidate, const Options& options) {
  Source source = candidate;
  if (options.reference_model) {
    const EngineOptions& own = candidate.options;
    source = Source::open(*options.reference_model, {.threads = own.threads,
                                                     .optimization_level = own.optimization_level,
                                                     .allow_external_links = own.allow_external_links,
                                                     .cache_folder = own.cache_folder,
                                                     .custom_operators = own.custom_operators});
    source.vision = candidate.vision;
  }
  EngineOptions& settings = source.options;
  const Precision precision =
      options.reference_precision == Precision::Default ? Precision::Fp32 : options.reference_precision;
  if (precision != settings.precision) settings.layer_precisions.clear();
  settings.calibration = {};
  settings.precision = precision;
  settings.device = options.reference_device;
  settings.device_index = options.reference_device_index;
  settings.workspace_limit = 0;
  settings.warmup_runs = 0;
  settings.progress = options.progress;
  source.packs.clear();
  return source;
}

/// The model without a predictor's steps, tuned for these inputs.
Source model_alone(Source source, const NamedTensors& inputs, const Options& options) {
  source.vision.clear();
  source.packs.clear();
  source.options.profiles.clear();
  source.options.shapes.clear();
  for (const auto& [name, tensor] : inputs) source.options.shapes.push_back({name, tensor.shape()});
  source.options.warmup_runs = 0;
  source.options.progress = options.progress;
  return source;
}

template <class Load>
auto load_reference(const Load& load) {
  try {
    return load();
  } catch (const Error& error) {
    if (error.code() == ErrorCode::Cancelled) throw;
    fail(error.code(), "cannot load the reference: {}", error.what());
  }
}

Result start_comparison(const Engine& reference, const Engine& candidate) {
  Result result{origin_of(reference), origin_of(candidate)};
  if (result.reference.model_hash != result.candidate.model_hash) return result;
  if (onnx::is_quantized(candidate.source().model, candidate.source().reading)) {
    result.notes.emplace_back(
        "The model is already quantised, so both sides round alike. To see what that loses, give "
        "--precision int8, and the float model as --reference-model.");
  } else if (result.reference.title == result.candidate.title) {
    result.notes.push_back(fmt::format(
        "Both sides are the same model on {}, so their results are bound to agree.", result.candidate.title));
  }
  return result;
}

/// The samples must already be in the result.
void compare_models(const Engine& reference, const Engine& candidate, const Feed& feed, const Options& options,
                    Result& result) {
  for (size_t i = 0; i < feed.count; ++i) {
    options.report("outputs", i, feed.count);
    const NamedTensors inputs = feed.inputs(i);
    const NamedTensors got = outputs_of(candidate, inputs);
    result.samples[i].error = compare_outputs(outputs_of(reference, inputs), got, result);
  }
  add_measures(options.limits, result);
  if (options.skip_layers) return;

  const NamedTensors first = feed.inputs(0);
  result.times = layer_times(candidate, first);
  const Source wanted = model_alone(reference.source(), first, options);
  const Source got = model_alone(candidate.source(), first, options);
  const std::vector<Probe> probes = shared_probes(wanted, got);
  result.layers = layer_errors(wanted, got, probes, feed, options);
  add_findings(got, probes, result);
}

Result against_saved_outputs(const Engine& candidate, const Options& options) {
  Result result{{.title = "saved outputs"}, origin_of(candidate)};
  if (options.inputs.size() < candidate.signature().inputs.size())
    fail(ErrorCode::InvalidArgument, "saved outputs need every input from which they were made");
  const NamedTensors inputs = complete_inputs(candidate, options.inputs, result.notes);
  const NamedTensors wanted = saved_outputs(candidate, options.reference_outputs);
  result.samples.push_back({"inputs", compare_outputs(wanted, outputs_of(candidate, inputs), result)});
  if (const size_t all = candidate.signature().outputs.size(); wanted.size() < all)
    result.notes.push_back(fmt::format("Only {} of the model's {} outputs were compared.", wanted.size(), all));
  add_measures(options.limits, result);
  if (!options.skip_layers) result.times = layer_times(candidate, inputs);
  return result;
}

}  // namespace

Result verify(const Engine& candidate, const Options& options) {
  validate(options, false);
  if (options.baseline) return check_baseline(candidate, options);
  if (!options.reference_outputs.empty()) return against_saved_outputs(candidate, options);

  std::vector<std::string> notes;
  const NamedTensors inputs = complete_inputs(candidate, options.inputs, notes);
  candidate.signature().bind(inputs_from(inputs));
  const auto reference = load_reference([&] {
    return Engine::load(model_alone(reference_source(candidate.source(), options), inputs, options));
  });
  Result result = start_comparison(*reference, candidate);
  result.notes.insert(result.notes.end(), notes.begin(), notes.end());
  result.samples.push_back({"inputs"});
  compare_models(*reference, candidate, {1, [&](size_t) { return NamedTensors(inputs); }}, options, result);
  return result;
}

Result verify(const vision::Predictor& candidate, const Options& options) {
  validate(options, true);
  if (options.baseline) return check_baseline(candidate, options);

  const PictureSet pictures = pictures_at(vision::list_images(options.images));
  const Source& source = candidate.engine().source();
  const auto reference =
      load_reference([&] { return vision::Predictor::load(reference_source(source, options), {}); });
  Result result = start_comparison(reference->engine(), candidate.engine());
  const auto predict = [&](size_t, std::span<const vision::Image> batch) {
    return predict_leniently(*reference, batch, options);
  };
  compare_pictures(pictures, predict, candidate, options, result);

  const Feed feed{pictures.names.size(),
                  [&](size_t index) { return model_input(*reference, pictures.load(index), options); }};
  if (options.predict.tiled) result.notes.emplace_back("Tensors were compared on one tile of each image.");
  const NamedTensors first = feed.inputs(0);
  compare_models(*Engine::load(model_alone(reference->engine().source(), first, options)),
                 *Engine::load(model_alone(source, first, options)), feed, options, result);
  return result;
}

}  // namespace kiln::verify
