#include "calibration/picture_feed.h"

#include "core/error.h"
#include "core/log.h"
#include "core/thread_pool.h"
#include "vision/metadata.h"

namespace kiln::calibration {
namespace {

using vision::Description;
using vision::Task;

/// Like a semantic model, one that cannot be decoded is shown the whole picture.
Description undecoded(const vision::Metadata& metadata, vision::Preset preset) {
  if (preset == vision::Preset::Auto && metadata.from_ultralytics) preset = vision::Preset::Ultralytics;
  return {.task = Task::Semantic, .preset = preset, .size = metadata.size, .stride = metadata.stride};
}

/// A plain engine's caller makes its inputs, and ranges that were found on another scale would clip them.
void warn_if_scale_is_assumed(const vision::PictureInput& input, const Description& description,
                              const vision::PreprocessOptions& options) {
  if (description.preset != vision::Preset::Auto || options.scale || options.mean || options.deviation ||
      input.type.dtype == DType::U8)
    return;
  log(LogLevel::Warning,
      "calibration assumes that input '{}' takes pixels from 0 to 1; give the preset, or the scale, mean and "
      "std, "
      "that your program uses",
      input.name);
}

}  // namespace

PictureFeed::PictureFeed(const Graph& model, const vision::PredictorOptions& options, bool is_for_predictor)
    : sampler_{vision::PictureInput(model, options.preprocess)} {
  const vision::Metadata metadata = vision::read_metadata(model.metadata, options);
  const bool must_decode = is_for_predictor || options.task != Task::Auto;
  Description description;
  try {
    description = describe(model, sampler_.input.likely_bindings(model, options.preprocess.size), options);
    // An embedding looks like a classifier's scores, and a restored picture like a semantic model's.
    if (must_decode || metadata.task != Task::Auto || description.head != vision::Head::Auto)
      predictor_ = options;
  } catch (const Error& error) {
    if (must_decode || error.code() != ErrorCode::InvalidArgument) throw;
    description = undecoded(metadata, options.preprocess.preset);
  }
  sampler_.preprocessing = settle_preprocessing(model, sampler_.input, description, options.preprocess);
  if (!is_for_predictor) warn_if_scale_is_assumed(sampler_.input, description, options.preprocess);

  const vision::Fitting& fitting = sampler_.preprocessing.fitting;
  const vision::Placement typical = fitting.place(fitting.usual_picture());
  const Tensor parameters = sampler_.prepare({}, {&typical, 1}).parameters;
  const Graph graph = sampler_.alone(model);
  sampling_ =
      std::make_unique<Engine>(graph, EngineOptions{.device = DeviceKind::Cpu, .threads = thread_count()},
                               EngineSetup{bindings_of(graph.symbols, {&parameters, 1})});
}

Tensor PictureFeed::input_for(const vision::ImageView& picture) const {
  validate(picture);
  const vision::Placement placement = sampler_.preprocessing.fitting.place(picture.region.size());
  const vision::SamplerInput input = sampler_.prepare({&picture, 1}, {&placement, 1});
  const ContextPool::Loan context = sampling_->borrow();
  const Tensor& one = context->run_reusing({&input.parameters, 1}, input.attachments, {})[0];
  Extents shape = one.shape();
  if (sampler_.input.batch().is_constant()) shape[0] = sampler_.input.batch().constant();
  Tensor batch(one.dtype(), shape);
  copy(one.view().broadcast_to(shape), batch.view());
  return batch;
}

}  // namespace kiln::calibration
