#include "vision_options.h"

#include <fmt/ranges.h>

#include <cmath>

#include "files.h"
#include "parse.h"

namespace kiln::cli {

constexpr const char* kInput = "Preprocessing, which gives (pixel * scale - mean) / std";
constexpr const char* kResults = "Results";

/// One option's text. Each way to read it rejects the option if the text does not fit.
struct OptionValue {
  const VisionOption& option;
  std::string_view text;

  [[noreturn]] void expected(std::string_view what) const { reject(option.name, text, what); }

  /// The option's value lists the choices in the enumeration's order, from the one after Auto.
  template <class Enum>
  void choose(Enum& choice) const {
    const std::vector<std::string_view> names = split(option.value, '|');
    const auto found = std::ranges::find(names, text);
    if (found == names.end()) expected(fmt::format("one of {}", fmt::join(names, ", ")));
    choice = static_cast<Enum>(found - names.begin() + 1);
  }

  int at_least(int least) const {
    const std::optional<int> value = parse_number<int>(text);
    if (value < least) expected(fmt::format("a whole number of at least {}", least));
    return *value;
  }

  /// What lies between the commas, without the spaces around it.
  std::vector<std::string_view> items() const {
    std::vector<std::string_view> parts = split(text, ',');
    for (std::string_view& part : parts) {
      while (part.starts_with(' ')) part.remove_prefix(1);
      while (part.ends_with(' ')) part.remove_suffix(1);
    }
    return parts;
  }

  /// Each may be a fraction.
  std::vector<float> numbers(std::initializer_list<size_t> counts, std::string_view what) const {
    std::vector<float> result;
    for (const std::string_view part : items()) {
      const size_t slash = part.find('/');
      const std::optional<double> above = parse_number<double>(part.substr(0, slash));
      const std::optional<double> below =
          slash == std::string_view::npos ? 1 : parse_number<double>(part.substr(slash + 1));
      if (!above || !below || !std::isfinite(static_cast<float>(*above / *below))) expected(what);
      result.push_back(static_cast<float>(*above / *below));
    }
    if (std::ranges::count(counts, result.size()) == 0) expected(what);
    return result;
  }

  float number() const { return numbers({1}, "a number, or a fraction such as 1/255")[0]; }
  std::vector<float> channels() const { return numbers({1, 3}, "one number, or three with commas between"); }

  float share() const {
    constexpr std::string_view kWhat = "a number from 0 to 1";
    const float value = numbers({1}, kWhat)[0];
    if (value < 0 || value > 1) expected(kWhat);
    return value;
  }

  std::pair<float, float> range() const {
    constexpr std::string_view kWhat = "a low value and a higher one, such as -160,240";
    const std::vector<float> ends = numbers({2}, kWhat);
    if (ends[0] >= ends[1]) expected(kWhat);
    return {ends[0], ends[1]};
  }

  Size size() const {
    const std::vector<std::string_view> parts = split(text, 'x');
    const std::optional<int> width = parse_number<int>(parts.front());
    const std::optional<int> height = parse_number<int>(parts.back());
    if (parts.size() > 2 || width < 1 || height < 1) expected("a width and a height, such as 640x480");
    return {*width, *height};
  }
};

const std::vector<VisionOption>& vision_options() {
  using V = const OptionValue&;
  using S = VisionSettings&;
  constexpr const char* kModel = "The model (by default, from its metadata)";
  static const std::vector<VisionOption> options{
      {kModel, "--task", "classify|detect|segment|pose|obb|semantic", "What the model does",
       [](V v, S s) { v.choose(s.predictor.task); }},
      {kModel, "--head", "yolov5|yolov8|end-to-end|yolox|rt-detr|ssd", "How a detector lays out its output",
       [](V v, S s) { v.choose(s.predictor.head); }},
      {kModel, "--output-layout", "nchw|nhwc", "Of a semantic model's output",
       [](V v, S s) { v.choose(s.predictor.output_layout); }},
      {kModel, "--scores", "logits|probabilities", "What a classifier or a semantic model gives",
       [](V v, S s) { v.choose(s.predictor.scores); }},
      {kModel, "--labels", "A,B,C", "The names of the classes",
       [](V v, S s) {
         for (const std::string_view label : v.items()) s.predictor.labels.emplace_back(label);
       }},
      {kModel, "--labels-file", "FILE", "The same, from a file",
       [](V v, S s) { s.predictor.labels_file = to_path(v.text); }},
      {kModel, "--batch", "N", "Images or tiles in one run",
       [](V v, S s) { s.predictor.batch_size = v.at_least(1); }},
      {kModel, "--frame-size", "WxH",
       "The image size to tune for; predict takes the first image's, or the plan's",
       [](V v, S s) { s.predictor.frame_size = v.size(); }},

      {kInput, "--preset", "imagenet|ultralytics|yolox", "That training pipeline's values for these options",
       [](V v, S s) { v.choose(s.predictor.preset); }},
      {kInput, "--resize", "stretch|letterbox|crop", "How an image is fitted to the model's input",
       [](V v, S s) { v.choose(s.predictor.resize); }},
      {kInput, "--interpolation", "nearest|bilinear|cubic|antialiased-bilinear|antialiased-cubic",
       "How it is resampled", [](V v, S s) { v.choose(s.predictor.interpolation); }},
      {kInput, "--size", "WxH", "The model's input size", [](V v, S s) { s.predictor.input_size = v.size(); }},
      {kInput, "--input-size", "WxH", "The same, as messages and the APIs name it",
       [](V v, S s) { s.predictor.input_size = v.size(); }},
      {kInput, "--color", "rgb|bgr|gray", "Of the model's input",
       [](V v, S s) { v.choose(s.predictor.color); }},
      {kInput, "--input-layout", "nchw|nhwc", "Of the model's input",
       [](V v, S s) { v.choose(s.predictor.input_layout); }},
      {kInput, "--scale", "S", "A number or a fraction, such as 1/255",
       [](V v, S s) { s.predictor.scale = v.number(); }},
      {kInput, "--mean", "A,B,C", "In the model's colour order",
       [](V v, S s) { s.predictor.mean = v.channels(); }},
      {kInput, "--std", "A,B,C", "Likewise", [](V v, S s) { s.predictor.std = v.channels(); }},
      {kInput, "--fill", "V", "A letterbox's padding, as a pixel",
       [](V v, S s) { s.predictor.fill = v.number(); }},
      {kInput, "--size-multiple", "N", "Pad a dynamic size only to a multiple of this",
       [](V v, S s) { s.predictor.size_multiple = v.at_least(1); }},
      {kInput, "--crop-fraction", "F", "The part of the shorter side that crop keeps",
       [](V v, S s) { s.predictor.crop_fraction = v.share(); }},
      {kInput, "--window", "LOW,HIGH", "The sample values that become 0 and 255",
       [](V v, S s) { s.window = v.range(); }},

      {kResults, "--confidence", "C", "The least score of a detection, or of a one-channel mask's pixel",
       [](V v, S s) { s.predict.confidence = v.share(); }},
      {kResults, "--iou", "I", "Drop a box that overlaps a better one by more than this",
       [](V v, S s) { s.predict.iou = v.share(); }},
      {kResults, "--class-agnostic", "", "Let a box suppress those of other classes",
       [](V, S s) { s.predict.class_agnostic = true; }},
      {kResults, "--max-detections", "N", "By default 300",
       [](V v, S s) { s.predictor.max_detections = v.at_least(1); }},
      {kResults, "--top-k", "N", "The classes that a classifier reports; by default 5",
       [](V v, S s) { s.predict.top_k = v.at_least(1); }},
      {kResults, "--min-area", "N", "The least pixels in a reported region; by default 1",
       [](V v, S s) { s.min_area = v.at_least(0); }},
      {kResults, "--tiled", "", "Run the model on overlapping tiles, and merge the results",
       [](V, S s) { s.predict.tiled = true; }},
      {kResults, "--tile-size", "WxH", "By default the model's input size",
       [](V v, S s) { s.predict.tile_size = v.size(); }},
      {kResults, "--tile-overlap", "N", "By default a fifth of the tile's shorter side",
       [](V v, S s) { s.predict.tile_overlap = v.at_least(0); }},
  };
  return options;
}

bool is_kept_in_plan(const VisionOption& option) {
  return option.group == kResults ? option.name == "--max-detections" : option.name != "--window";
}

bool is_preprocessing(const VisionOption& option) { return option.group == kInput; }

VisionSettings parse_vision_options(const VisionArguments& arguments) {
  VisionSettings settings;
  for (const VisionOption& option : vision_options()) {
    const auto given = arguments.find(option.name);
    if (given != arguments.end()) option.apply({option, given->second}, settings);
  }
  if (settings.predict.tile_size || settings.predict.tile_overlap) settings.predict.tiled = true;
  return settings;
}

}  // namespace kiln::cli
