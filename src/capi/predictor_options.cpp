#include "capi/predictor_options.h"

#include "capi/image.h"
#include "capi/options.h"
#include "capi/sized.h"

namespace kiln::capi {
namespace {

using namespace vision;
using capi::if_set;

constexpr StructName kPredictorName{"kiln_predictor_options", "kiln_predictor_options_init"};
constexpr kiln_predictor_options kPredictorDefaults{.struct_size = sizeof(kiln_predictor_options),
                                                    .max_detections = -1};

constexpr StructName kPredictName{"kiln_predict_options", "kiln_predict_options_init"};
constexpr kiln_predict_options kPredictDefaults{.struct_size = sizeof(kiln_predict_options), .top_k = 5};

template <class Enum>
Enum choice(int32_t number, Enum last, std::string_view option) {
  if (number < 0 || number > static_cast<int32_t>(last)) {
    fail(ErrorCode::InvalidArgument, "the option {} must be from 0 to {}, but is {}", option,
         static_cast<int32_t>(last), number);
  }
  return static_cast<Enum>(number);
}

std::optional<int> if_set(kiln_optional_int given) {
  return given.is_set ? std::optional(given.value) : std::nullopt;
}

std::optional<Size> if_set(kiln_optional_size given) {
  return given.is_set ? std::optional(from_c(given.value)) : std::nullopt;
}

std::optional<std::array<float, 3>> per_channel(const float* first, size_t count, std::string_view option) {
  if (count == 0) return std::nullopt;
  if (count != 1 && count != 3) {
    fail(ErrorCode::InvalidArgument, "the option {} must have one value or three, but has {}", option, count);
  }
  const std::span<const float> values = required(first, count, option);
  return std::array{values.front(), values[count / 2], values.back()};
}

PreprocessOptions preprocess_from_c(const kiln_predictor_options& given) {
  return {.preset = choice(given.preset, Preset::Yolox, "preset"),
          .resize = choice(given.resize, ResizeKind::Crop, "resize"),
          .interpolation = choice(given.interpolation, Interpolation::AntialiasedCubic, "interpolation"),
          .color = choice(given.color, ColorOrder::Gray, "color"),
          .layout = choice(given.input_layout, Layout::Nhwc, "input_layout"),
          .size = if_set(given.input_size),
          .scale = if_set(given.scale),
          .mean = per_channel(given.mean, given.mean_count, "mean"),
          .deviation = per_channel(given.std, given.std_count, "std"),
          .fill = if_set(given.fill),
          .size_multiple = if_set(given.size_multiple),
          .crop_fraction = if_set(given.crop_fraction)};
}

}  // namespace

PredictorOptions vision_options_from_c(const kiln_predictor_options* options) {
  const auto given = options ? widened(options, kPredictorName, kPredictorDefaults) : kPredictorDefaults;
  PredictorOptions result{.task = choice(given.task, Task::Semantic, "task"),
                          .preprocess = preprocess_from_c(given),
                          .head = choice(given.head, Head::Ssd, "head"),
                          .output_layout = choice(given.output_layout, Layout::Nhwc, "output_layout"),
                          .scores = choice(given.scores, Scores::Probabilities, "scores"),
                          .batch = given.batch_size,
                          .frame_size = if_set(given.frame_size)};
  if (given.max_detections != -1) result.max_detections = given.max_detections;
  for (const kiln_string label : required(given.labels, given.label_count, "the option labels")) {
    result.labels.push_back(from_c(label, "a label"));
  }
  if (given.labels_file.size > 0) result.labels_file = path_from_c(given.labels_file, "the option labels_file");
  return result;
}

PredictorOptions options_from_c(const kiln_predictor_options* options) {
  PredictorOptions result = vision_options_from_c(options);
  result.engine = options_from_c(options ? widened(options, kPredictorName).engine : nullptr, &result);
  return result;
}

PredictOptions options_from_c(const kiln_predict_options* options) {
  const auto given = options ? widened(options, kPredictName, kPredictDefaults) : kPredictDefaults;
  return {.confidence = if_set(given.confidence),
          .iou = if_set(given.iou),
          .class_agnostic = given.class_agnostic != 0,
          .top_k = given.top_k,
          .tiled = given.tiled != 0,
          .tile_size = if_set(given.tile_size),
          .tile_overlap = if_set(given.tile_overlap)};
}

}  // namespace kiln::capi

using namespace kiln::capi;

kiln_status kiln_predictor_options_init(kiln_predictor_options* options, size_t struct_size) {
  return guarded([&] { initialize(options, struct_size, kPredictorDefaults, kPredictorName); });
}

kiln_status kiln_predict_options_init(kiln_predict_options* options, size_t struct_size) {
  return guarded([&] { initialize(options, struct_size, kPredictDefaults, kPredictName); });
}
