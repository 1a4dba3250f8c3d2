// What a caller may say about a vision model and a prediction. Whatever is Auto or unset comes from the plan,
// then from the model's metadata, and then from the preset.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kiln/engine_options.hpp"
#include "kiln/image.hpp"

namespace kiln {
inline namespace v1 {

enum class Task : kiln_task {
  Auto = KILN_TASK_AUTO,
  Classify = KILN_TASK_CLASSIFY,
  Detect = KILN_TASK_DETECT,
  Segment = KILN_TASK_SEGMENT,    ///< Detections with masks.
  Pose = KILN_TASK_POSE,          ///< Detections with keypoints.
  Obb = KILN_TASK_OBB,            ///< Detections with rotated boxes.
  Semantic = KILN_TASK_SEMANTIC,  ///< A class for each pixel.
};

constexpr std::string_view name_of(Task task) {
  switch (task) {
    case Task::Auto: return "auto";
    case Task::Classify: return "classify";
    case Task::Detect: return "detect";
    case Task::Segment: return "segment";
    case Task::Pose: return "pose";
    case Task::Obb: return "obb";
    case Task::Semantic: return "semantic";
  }
  return "unknown";
}

enum class Preset : kiln_preset {
  Auto = KILN_PRESET_AUTO,
  Imagenet = KILN_PRESET_IMAGENET,
  Ultralytics = KILN_PRESET_ULTRALYTICS,
  Yolox = KILN_PRESET_YOLOX,
};

enum class ResizeKind : kiln_resize_kind {
  Auto = KILN_RESIZE_AUTO,
  Stretch = KILN_RESIZE_STRETCH,
  Letterbox = KILN_RESIZE_LETTERBOX,
  Crop = KILN_RESIZE_CROP,
};

enum class Interpolation : kiln_interpolation {
  Auto = KILN_INTERPOLATION_AUTO,
  Nearest = KILN_INTERPOLATION_NEAREST,
  Bilinear = KILN_INTERPOLATION_BILINEAR,
  Cubic = KILN_INTERPOLATION_CUBIC,
  AntialiasedBilinear = KILN_INTERPOLATION_ANTIALIASED_BILINEAR,
  AntialiasedCubic = KILN_INTERPOLATION_ANTIALIASED_CUBIC,
};

enum class ColorOrder : kiln_color_order {
  Auto = KILN_COLOR_AUTO,
  Rgb = KILN_COLOR_RGB,
  Bgr = KILN_COLOR_BGR,
  Gray = KILN_COLOR_GRAY,
};

enum class Layout : kiln_layout {
  Auto = KILN_LAYOUT_AUTO,
  Nchw = KILN_LAYOUT_NCHW,
  Nhwc = KILN_LAYOUT_NHWC,
};

/// How a detector lays out its output.
enum class Head : kiln_head {
  Auto = KILN_HEAD_AUTO,
  Yolov5 = KILN_HEAD_YOLOV5,  ///< Also YOLOv7.
  Yolov8 = KILN_HEAD_YOLOV8,  ///< Also YOLO11 and 12.
  EndToEnd = KILN_HEAD_END_TO_END,
  Yolox = KILN_HEAD_YOLOX,
  RtDetr = KILN_HEAD_RT_DETR,
  Ssd = KILN_HEAD_SSD,  ///< Two outputs: scores, the background's first, and corners as fractions of the input.
};

/// What the values of a classifier's or a semantic model's output are.
enum class ScoreKind : kiln_score_kind {
  Auto = KILN_SCORES_AUTO,
  Logits = KILN_SCORES_LOGITS,
  Probabilities = KILN_SCORES_PROBABILITIES,
};

/// The model is given (pixel * scale - mean) / std, where a pixel runs from 0 to 255.
struct PredictorOptions {
  EngineOptions engine = {};
  Task task = Task::Auto;
  std::vector<std::string> labels = {};  ///< One for each class.
  std::filesystem::path labels_file = {};

  Preset preset = Preset::Auto;
  ResizeKind resize = ResizeKind::Auto;
  Interpolation interpolation = Interpolation::Auto;
  ColorOrder color = ColorOrder::Auto;
  Layout input_layout = Layout::Auto;
  std::optional<Size> input_size = {};
  std::optional<float> scale = {};
  std::vector<float> mean = {};  ///< One value or three, in the model's colour order, as `std` is.
  std::vector<float> std = {};
  std::optional<float> fill = {};         ///< A letterbox's padding, as a pixel.
  std::optional<int> size_multiple = {};  ///< A model with a dynamic size is padded only to a multiple of this.
  std::optional<float> crop_fraction = {};  ///< The part of the shorter side that a centre crop keeps.

  Head head = Head::Auto;
  Layout output_layout = Layout::Auto;  ///< Of a semantic model.
  ScoreKind scores = ScoreKind::Auto;
  std::optional<int> max_detections = {};  ///< 300 if nothing sets it.
  int batch_size = 0;                      ///< Pictures in one run. 0 is the model's fixed batch, or else 1.
  std::optional<Size> frame_size = {};     ///< The size of picture to tune a model with a dynamic size for.
};

/// These may change from call to call at no cost.
struct PredictOptions {
  std::optional<float> confidence = {};  ///< The least score of a detection, or of a one-channel mask's pixel.
  std::optional<float> iou = {};         ///< The overlap past which the better box suppresses the other.
  bool class_agnostic = false;           ///< A box also suppresses those of other classes.
  int top_k = 5;                         ///< How many classes a classifier gives.
  bool tiled = false;                    ///< Cuts the picture into tiles, and merges their results.
  std::optional<Size> tile_size = {};    ///< In the picture's pixels; without one, the model's input size.
  std::optional<int> tile_overlap = {};  ///< Likewise; without one, a fifth of the tile's shorter side.
};

}  // namespace v1
}  // namespace kiln
