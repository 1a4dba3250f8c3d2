#include "vision/predictor.h"

#include <algorithm>
#include <chrono>
#include <cstring>

#include "ops/picture.h"
#include "runtime/opt_shape.h"
#include "vision/decoder.h"
#include "vision/option_checks.h"
#include "vision/plan.h"
#include "vision/sampler.h"
#include "vision/tiling.h"

namespace kiln::vision {
namespace {

using Clock = std::chrono::steady_clock;

double milliseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

void check(const PredictOptions& options) {
  check_range("confidence", options.confidence, 0.0F, 1.0F);
  check_range("iou", options.iou, 0.0F, 1.0F);
  check_range("top_k", options.top_k, 1, INT32_MAX);
}

int batch_size(const PictureInput& input, int option, bool deterministic) {
  if (deterministic && option > 1 && !input.batch().is_constant()) {
    fail(ErrorCode::InvalidArgument,
         "a deterministic predictor runs one picture at a time, so the option batch must be 1, not {}", option);
  }
  if (!input.batch().is_constant()) return std::max(option, 1);
  if (option != 0 && input.batch() != option) {
    fail(
        ErrorCode::InvalidArgument,
        "the option batch is {}, but input '{}' has a fixed batch of {}; export the model with a dynamic batch",
        option, input.name, input.batch());
  }
  return static_cast<int>(input.batch().constant());
}

/// Before the model's first step, and before the decoder's.
std::vector<size_t> stage_cuts(const Program& program) {
  const std::vector<Step>& steps = program.steps;
  const auto sampling = std::ranges::find_if(steps, [](const Step& step) { return step.as<SamplePictures>(); });
  const auto model = sampling == steps.end() ? steps.begin() : sampling + 1;
  const auto decoding = std::find_if(model, steps.end(), starts_postprocessing);
  return {static_cast<size_t>(model - steps.begin()), static_cast<size_t>(decoding - steps.begin())};
}

Tensor copy_of(const Tensor& tensor) {
  Tensor result(tensor.dtype(), tensor.shape());
  std::memcpy(result.data(), tensor.data(), tensor.byte_size());
  return result;
}

bool lies_in(const Tensor& tensor, std::span<const Tensor> outputs) {
  const auto address = [](const Tensor& each) { return reinterpret_cast<uintptr_t>(each.data()); };
  return std::ranges::any_of(
      outputs, [&](const Tensor& output) { return address(tensor) - address(output) < output.byte_size(); });
}

class EnginePredictor final : public Predictor {
 public:
  EnginePredictor(const Source& source, const PredictorOptions& options)
      : EnginePredictor(source, source.import(), options) {}

  EnginePredictor(const Source& source, Graph model, const PredictorOptions& options)
      : sampler_{PictureInput(model, options.preprocess)},
        batch_(batch_size(sampler_.input, options.batch, source.options.deterministic)),
        description_(describe(model, sampler_.input.likely_bindings(model, options.preprocess.size), options)) {
    const PictureInput& input = sampler_.input;
    sampler_.preprocessing = settle_preprocessing(model, input, description_, options.preprocess);
    typical_ = fitting().place(options.frame_size.value_or(fitting().usual_picture()));
    if (!input.bindings_for(model, batch_, typical_.input)) refuse_size(model);
    sampling_ = sampler_.alone(model);

    decoder_ = make_decoder(model, input.batch(), {input.height(), input.width()}, description_, options);
    const Graph graph = sampler_.put_before(model);
    const std::vector<Placement> placements(batch_, typical_);
    const Bindings opt =
        bindings_of(graph.symbols, inputs_for(sampler_.prepare({}, placements), placements, {}));
    check_sizes(graph, opt);
    engine_ = std::make_unique<Engine>(keeping(source, options, description_, batch_), graph,
                                       EngineSetup{opt, stage_cuts});
    // The CPU may build a plan for GPUs from custom operators that it cannot run.
    if (engine_->device().kind != DeviceKind::Cpu || source.options.targets.empty())
      warm_up(options.frame_size.value_or(fitting().usual_picture()), source.options.warmup_runs);

    sampling_options_ = engine_->source().options;
    sampling_options_.optimization_level = 0;
    sampling_options_.warmup_runs = 0;
  }

  std::vector<Prediction> predict(std::span<const ImageView> pictures,
                                  const PredictOptions& options) const override {
    check(options);
    for (const ImageView& picture : pictures) validate(picture);
    std::vector<Prediction> predictions;
    predictions.reserve(pictures.size());
    if (options.tiled) {
      for (const ImageView& picture : pictures) predictions.push_back(predict_tiled(picture, options));
    } else {
      while (predictions.size() < pictures.size())
        run_batch(pictures.subspan(predictions.size()), options, predictions);
    }
    return predictions;
  }

  Tensor preprocess(const ImageView& picture) const override {
    validate(picture);
    const Placement placement = fitting().place(picture.region.size());
    const SamplerInput input = sampler_.prepare({&picture, 1}, {&placement, 1});
    const ContextPool::Loan context = sampling_engine().borrow();
    return copy_of(context->run_reusing({&input.parameters, 1}, input.attachments, {})[0]);
  }

  Task task() const override { return description_.task; }
  const std::vector<std::string>& labels() const override { return description_.labels; }
  Size input_size() const override { return fitting().size; }
  int batch() const override { return batch_; }
  float usual_confidence() const override { return description_.usual_confidence(); }
  const Engine& engine() const override { return *engine_; }

 private:
  const Fitting& fitting() const { return sampler_.preprocessing.fitting; }

  /// On a black picture, so that the first real one of this size finds everything ready.
  void warm_up(Size size, int runs) const {
    if (runs == 0) return;
    const Image black(size, PixelFormat::Rgb8);
    std::memset(black.row(0), 0, black.stride() * size.height);
    const std::vector<ImageView> pictures(batch_, black.view());
    for (int i = 0; i < runs; ++i) predict(pictures, {});
  }

  [[noreturn]] void refuse_size(const Graph& model) const {
    const std::array shape = sampler_.input.shape_for(batch_, typical_.input);
    const Extents extents(shape.begin(), shape.end());
    std::string cause = "the model cannot run";
    try {
      choose_opt_bindings(model, std::array{NamedShape{sampler_.input.name, extents}});
    } catch (const Error& error) {
      cause = error.what();
    }
    fail(ErrorCode::InvalidArgument,
         "{}; the input would be {}, so set the option input_size, size_multiple or batch", cause,
         to_text(extents));
  }

  std::vector<Tensor> inputs_for(const SamplerInput& pictures, std::span<const Placement> placements,
                                 const PredictOptions& options) const {
    std::vector<Tensor> inputs = decoder_->inputs(placements, options);
    inputs.insert(inputs.begin(), pictures.parameters);
    return inputs;
  }

  /// For as many of the first pictures as share a run. Only those that need the same input size do, so that a
  /// picture's results do not depend on its neighbours. Their last bits still may, unless it runs alone.
  std::vector<Placement> place_batch(std::span<const ImageView> pictures) const {
    const size_t most = engine_->source().options.deterministic ? 1 : batch_;
    std::vector<Placement> placements;
    for (const ImageView& picture : pictures.first(std::min(pictures.size(), most))) {
      const Placement placement = fitting().place(picture.region.size());
      if (!placements.empty() && placement.input != placements[0].input) break;
      placements.push_back(placement);
    }
    return placements;
  }

  /// Appends the predictions for one or more of the first pictures.
  void run_batch(std::span<const ImageView> pictures, const PredictOptions& options,
                 std::vector<Prediction>& results) const {
    const Clock::time_point start = Clock::now();
    std::vector<Placement> placements = place_batch(pictures);
    const size_t count = placements.size();
    if (sampler_.input.batch().is_constant()) placements.resize(batch_, placements.back());
    const SamplerInput input = sampler_.prepare(pictures.first(count), placements);

    const ContextPool::Loan context = engine_->borrow();
    Timing timing;
    std::optional<std::vector<Prediction>> predictions;
    while (!predictions) {
      std::array<double, 3> stages{};
      const auto outputs =
          context->run_reusing(inputs_for(input, placements, options), input.attachments, stages);
      const Clock::time_point reading = Clock::now();
      predictions = decoder_->read(outputs, placements, options);
      for (size_t i = 0; predictions && i < count; ++i) {
        Tensor& class_map = (*predictions)[i].class_map;
        if (lies_in(class_map, outputs)) class_map = copy_of(class_map);
      }
      timing.preprocess += stages[0];
      timing.inference += stages[1];
      timing.postprocess += stages[2] + milliseconds_since(reading);
    }
    const double share = 1.0 / static_cast<double>(count);
    timing = {timing.preprocess * share, timing.inference * share, timing.postprocess * share,
              milliseconds_since(start) * share};
    for (size_t i = 0; i < count; ++i) results.emplace_back(std::move((*predictions)[i])).timing = timing;
  }

  Prediction predict_tiled(const ImageView& picture, const PredictOptions& options) const {
    if (task() == Task::Classify) {
      fail(ErrorCode::InvalidArgument,
           "a classifier gives one answer for a picture, so the option tiled must be off");
    }
    const Clock::time_point start = Clock::now();
    const TileGrid grid(picture.region.size(), options.tile_size.value_or(fitting().usual_picture()),
                        options.tile_overlap);
    TileMerger merger(grid, options.class_agnostic);
    for (int done = 0; done < grid.count();) {
      std::vector<ImageView> tiles;
      for (int i = done; i < std::min(done + batch_, grid.count()); ++i)
        tiles.push_back(cropped(picture, grid.tile(i)));
      std::vector<Prediction> parts;
      run_batch(tiles, options, parts);
      for (Prediction& part : parts) merger.add(done++, std::move(part));
    }
    const Clock::time_point merging = Clock::now();
    Prediction prediction = std::move(merger).finish();
    prediction.timing.postprocess += milliseconds_since(merging);
    prediction.timing.total = milliseconds_since(start);
    return prediction;
  }

  /// Few callers want the input itself, so its engine is built on first use.
  const Engine& sampling_engine() const {
    const std::lock_guard lock(sampling_mutex_);
    if (!sampling_engine_) {
      const Tensor parameters = sampler_.prepare({}, {&typical_, 1}).parameters;
      const EngineSetup setup{bindings_of(sampling_.symbols, {&parameters, 1})};
      sampling_engine_ = std::make_unique<Engine>(sampling_, sampling_options_, setup);
    }
    return *sampling_engine_;
  }

  Sampler sampler_;
  int batch_;
  Description description_;
  Placement typical_;
  std::unique_ptr<Decoder> decoder_;
  std::unique_ptr<const Engine> engine_;

  Graph sampling_;
  EngineOptions sampling_options_;
  mutable std::mutex sampling_mutex_;
  mutable std::unique_ptr<const Engine> sampling_engine_;
};

}  // namespace

std::shared_ptr<const Predictor> Predictor::load(const Source& source, const PredictorOptions& options) {
  return std::make_shared<const EnginePredictor>(without_engine_shapes(source), options_for(source, options));
}

std::shared_ptr<const Predictor> Predictor::load(const Path& path, const PredictorOptions& options) {
  validate(options);
  return load(Source::open(path, options.engine), options);
}

std::shared_ptr<const Predictor> Predictor::load_bytes(std::span<const std::byte> model,
                                                       const PredictorOptions& options) {
  validate(options);
  return load(Source::open(model, options.engine), options);
}

}  // namespace kiln::vision
