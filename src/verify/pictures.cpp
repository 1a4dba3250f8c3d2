#include "verify/pictures.h"

#include "core/error.h"
#include "vision/image_file.h"
#include "vision/tiling.h"

namespace kiln::verify {
namespace {

using vision::Image;
using vision::ImageView;
using vision::Prediction;

constexpr size_t kWorstKept = 4;

ImageView windowed(const Image& picture, const Options& options) {
  ImageView view = picture.view();
  view.window = options.window;
  return view;
}

float confidence_for(const vision::Predictor& predictor, const Options& options) {
  return options.predict.confidence.value_or(predictor.usual_confidence());
}

void keep_if_bad(WorstPicture picture, float confidence, Result& result) {
  for (Prediction* side : {&picture.reference, &picture.candidate})
    std::erase_if(side->detections, [&](const vision::Detection& each) { return each.score < confidence; });
  result.worst.push_back(std::move(picture));
  std::ranges::stable_sort(result.worst, {}, [&](const WorstPicture& each) {
    const vision::Agreement agreement = result.samples[each.sample].agreement.value_or(vision::Agreement());
    return std::pair(agreement.score(), -agreement.largest_score_difference);
  });
  if (result.worst.size() > kWorstKept) result.worst.pop_back();
}

}  // namespace

PictureSet pictures_at(const std::vector<Path>& files) {
  PictureSet pictures{.load = [files](size_t index) { return vision::load_image(files[index]); }};
  for (const Path& file : files) pictures.names.push_back(to_utf8(file));
  return pictures;
}

std::vector<Prediction> predict_leniently(const vision::Predictor& predictor, std::span<const Image> pictures,
                                          const Options& options) {
  vision::PredictOptions lenient = options.predict;
  if (predictor.usual_confidence() > 0)
    lenient.confidence = vision::lenient_confidence(confidence_for(predictor, options));
  // The reference's best class may be the candidate's second.
  lenient.top_k = std::max(lenient.top_k, vision::PredictOptions().top_k);
  std::vector<ImageView> views;
  for (const Image& picture : pictures) views.push_back(windowed(picture, options));
  return predictor.predict(views, lenient);
}

void for_each_batch(const PictureSet& pictures, int batch, const Options& options,
                    const std::function<void(size_t first, std::span<const Image>)>& visit) {
  const size_t count = pictures.names.size();
  const size_t step = options.predict.tiled ? 1 : batch;
  for (size_t first = 0; first < count; first += step) {
    options.report("images", first, count);
    std::vector<Image> loaded;
    for (size_t i = first; i < std::min(first + step, count); ++i) loaded.push_back(pictures.load(i));
    visit(first, loaded);
  }
}

void compare_pictures(const PictureSet& pictures, const PictureReference& reference,
                      const vision::Predictor& candidate, const Options& options, Result& result) {
  vision::MatchOptions matching{confidence_for(candidate, options)};
  matching.iou = options.match_iou.value_or(matching.iou);
  for_each_batch(pictures, candidate.batch(), options, [&](size_t first, std::span<const Image> batch) {
    std::vector<Prediction> wanted = reference(first, batch);
    std::vector<Prediction> got = predict_leniently(candidate, batch, options);
    for (size_t i = 0; i < batch.size(); ++i) {
      result.samples.push_back(
          {.name = pictures.names[first + i], .agreement = agreement_between(wanted[i], got[i], matching)});
      keep_if_bad({first + i, batch[i], options.window, std::move(wanted[i]), std::move(got[i])},
                  matching.confidence, result);
    }
  });
}

NamedTensors model_input(const vision::Predictor& predictor, const Image& picture, const Options& options) {
  ImageView view = windowed(picture, options);
  if (options.predict.tiled) {
    const vision::TileGrid grid(picture.size(), options.predict.tile_size.value_or(predictor.input_size()), 0);
    view = cropped(view, grid.tile(grid.count() / 2));
  }
  const Tensor one = predictor.preprocess(view);
  Extents shape = one.shape();
  shape[0] = predictor.batch();
  const Tensor batch(one.dtype(), shape);
  copy(one.view().broadcast_to(shape), batch.view());
  return {{"", batch}};
}

}  // namespace kiln::verify
