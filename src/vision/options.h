// What a caller may say about a model and a prediction. Whatever is unset comes from the model's metadata,
// and then from the preset. The enumerations are numbered as in the C ABI.
#pragma once

#include <array>

#include "runtime/options.h"
#include "vision/image.h"

namespace kiln::vision {

enum class Task { Auto, Classify, Detect, Segment, Pose, Obb, Semantic };
enum class Preset { Auto, Imagenet, Ultralytics, Yolox };
enum class ResizeKind { Auto, Stretch, Letterbox, Crop };
enum class Interpolation { Auto, Nearest, Bilinear, Cubic, AntialiasedBilinear, AntialiasedCubic };
enum class ColorOrder { Auto, Rgb, Bgr, Gray };
enum class Layout { Auto, Nchw, Nhwc };
/// How a detector lays out its output. Yolov8 also serves 11 and 12, and Yolov5 serves 7. Ssd has two
/// outputs: scores, of which the first is the background's, and corners as fractions of the input.
enum class Head { Auto, Yolov5, Yolov8, EndToEnd, Yolox, RtDetr, Ssd };
/// What the values of a classifier's or a semantic model's output are.
enum class Scores { Auto, Logits, Probabilities };

/// The model is given (pixel * scale - mean) / deviation, where a pixel runs from 0 to 255.
struct PreprocessOptions {
  Preset preset = Preset::Auto;
  ResizeKind resize = ResizeKind::Auto;
  Interpolation interpolation = Interpolation::Auto;
  ColorOrder color = ColorOrder::Auto;
  Layout layout = Layout::Auto;
  std::optional<Size> size;
  std::optional<float> scale;
  std::optional<std::array<float, 3>> mean;  ///< In the model's colour order, as `deviation` is.
  std::optional<std::array<float, 3>> deviation;
  std::optional<float> fill;           ///< A letterbox's padding, as a pixel.
  std::optional<int> size_multiple;    ///< A model with a dynamic size is padded only to a multiple of this.
  std::optional<float> crop_fraction;  ///< The part of the shorter side that a centre crop keeps.
};

struct PredictorOptions {
  EngineOptions engine;
  Task task = Task::Auto;
  PreprocessOptions preprocess;
  Head head = Head::Auto;
  Layout output_layout = Layout::Auto;  ///< Of a semantic model's output.
  Scores scores = Scores::Auto;
  std::vector<std::string> labels;
  std::optional<Path> labels_file;
  std::optional<int> max_detections;
  int batch = 0;                   ///< Pictures in one run. 0 is the model's fixed batch, or else 1.
  std::optional<Size> frame_size;  ///< The size of picture to tune a model with a dynamic size for.

  int most_detections() const { return max_detections.value_or(300); }
};

/// These may change from call to call at no cost.
struct PredictOptions {
  std::optional<float> confidence;  ///< The least score of a detection, or of a one-channel mask's pixel.
  std::optional<float> iou;
  bool class_agnostic = false;  ///< A box also suppresses those of other classes.
  int top_k = 5;
  bool tiled = false;
  std::optional<Size> tile_size;    ///< In the picture's pixels; without one, the model's input size.
  std::optional<int> tile_overlap;  ///< Likewise; without one, a fifth of the tile's shorter side.
};

}  // namespace kiln::vision
