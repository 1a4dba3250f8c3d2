// Detections, with their masks, keypoints or angles, in the picture's pixels.
#include <atomic>
#include <bit>
#include <cmath>
#include <cstring>

#include "core/error.h"
#include "ops/decode.h"
#include "ops/view.h"
#include "vision/box_graph.h"

namespace kiln::vision {
namespace {

using namespace decoding;

constexpr int kMostDetections = 30000;
constexpr int64_t kMostMaskWords = int64_t{1} << 28;

/// How many masks as large as the picture a run has room for. All of that is downloaded, so the number follows
/// what recent pictures needed.
class MaskRoom {
 public:
  int room(std::span<const Placement> pictures) const {
    return room_for(std::min(whole_mask(pictures) * masks_.load(), kMostMaskWords));
  }

  void note(int64_t words, std::span<const Placement> pictures) {
    if (words > kMostMaskWords) {
      fail(
          ErrorCode::InvalidArgument,
          "this picture's masks cover more than {} pixels; raise the option confidence or lower max_detections",
          kMostMaskWords * kMaskWordBits);
    }
    const auto needed =
        static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(words / whole_mask(pictures) + 1)));
    int64_t masks = masks_.load();
    while (needed > masks && !masks_.compare_exchange_weak(masks, needed)) {
    }
    if (needed * 4 > masks || masks <= kFewestMasks) {
      roomy_runs_ = 0;
    } else if (++roomy_runs_ == kRunsBeforeShrinking) {
      masks_.compare_exchange_strong(masks, masks / 2);
      roomy_runs_ = 0;
    }
  }

 private:
  static constexpr int64_t kFewestMasks = 2;
  static constexpr int kRunsBeforeShrinking = 100;

  static int64_t whole_mask(std::span<const Placement> pictures) {
    int words = 1;
    for (const Placement& picture : pictures) {
      words = std::max(words, MaskBounds{0, 0, picture.source.width, picture.source.height}.words());
    }
    return words;
  }

  std::atomic<int64_t> masks_ = kFewestMasks;
  std::atomic<int> roomy_runs_ = 0;
};

InstanceMask unpack(const MaskBounds& bounds, const uint32_t* words) {
  static constexpr auto kPixels = [] {
    std::array<std::array<uint8_t, 8>, 256> pixels{};
    for (int bits = 0; bits < 256; ++bits) {
      for (int bit = 0; bit < 8; ++bit) pixels[bits][bit] = (bits >> bit & 1) != 0 ? 255 : 0;
    }
    return pixels;
  }();
  // Each store may run into the next row, which is written later, or into these spare bytes.
  const size_t area = static_cast<size_t>(bounds.width) * bounds.height;
  InstanceMask mask{{bounds.x, bounds.y, bounds.width, bounds.height}, std::vector<uint8_t>(area + 8)};
  for (size_t start = 0; start < area; start += bounds.width, words += bounds.row_words()) {
    for (int x = 0; x < bounds.width; x += 8) {
      std::memcpy(&mask.pixels[start + x], kPixels[words[x / kMaskWordBits] >> x % kMaskWordBits & 255].data(),
                  8);
    }
  }
  mask.pixels.resize(area);
  return mask;
}

float in_picture(const Axis& axis, float position) {
  return clipped(to_source(axis, position), static_cast<float>(axis.source));
}

/// A stretch that differs between the axes turns the box, and changes each side by its own factor.
void set_rotated(Detection& detection, const Parameters& picture, const float* row) {
  const auto factor = [](const Axis& axis) {
    return static_cast<float>(axis.source) / static_cast<float>(axis.length);
  };
  const float across = factor(picture.x), down = factor(picture.y);
  const float c = std::cos(row[kFirstExtraColumn]), s = std::sin(row[kFirstExtraColumn]);
  const RotatedBox box{to_source(picture.x, row[0]), to_source(picture.y, row[1]),
                       row[2] * std::hypot(c * across, s * down), row[3] * std::hypot(s * across, c * down),
                       std::atan2(s * down, c * across)};
  const float cosine = std::abs(std::cos(box.angle)), sine = std::abs(std::sin(box.angle));
  const Corners around = corners_of(box.center_x, box.center_y, box.width * cosine + box.height * sine,
                                    box.width * sine + box.height * cosine, true);
  const auto width = static_cast<float>(picture.x.source), height = static_cast<float>(picture.y.source);
  detection.rotated = box;
  detection.box = {clipped(around.x1, width), clipped(around.y1, height), clipped(around.x2, width),
                   clipped(around.y2, height)};
}

class BoxDecoder final : public Decoder {
 public:
  explicit BoxDecoder(const DecoderSite& site)
      : model_(site.description), labels_(std::make_shared<const std::vector<std::string>>(model_.labels)) {
    if (site.options.most_detections() < 1 || site.options.most_detections() > kMostDetections) {
      fail(ErrorCode::InvalidArgument, "the option max_detections must be from 1 to {}, but is {}",
           kMostDetections, site.options.most_detections());
    }
    if (model_.task != Task::Detect && gives_fractions(model_.head)) {
      fail(ErrorCode::InvalidArgument, "an rt-detr head gives only boxes; check the options head and task");
    }
    const Value parameters = site.add_parameters();
    const Value detections = select_detections(site, parameters);
    if (model_.task == Task::Segment) {
      // As the first operand of the first output, the prototypes are made before any decoding.
      site.add_output("masks", ops::instance_masks(ops::transpose(site.second_output(), {0, 2, 3, 1}),
                                                   detections, parameters, site.add_room() * kRoomUnit));
    }
    site.add_output("detections", detections);
  }

  std::vector<Tensor> inputs(std::span<const Placement> pictures,
                             const PredictOptions& options) const override {
    const bool ssd = model_.head == Head::Ssd;
    return {parameters_for(pictures,
                           {.threshold = options.confidence.value_or(model_.usual_confidence()),
                            .iou = options.iou.value_or(ssd || model_.preset == Preset::Yolox ? 0.45F : 0.7F),
                            .agnostic = options.class_agnostic ? 1 : 0,
                            .room = model_.task == Task::Segment ? mask_room_.room(pictures) : 0})};
  }

  std::optional<std::vector<Prediction>> read(std::span<const Tensor> outputs,
                                              std::span<const Placement> pictures,
                                              const PredictOptions&) const override {
    if (model_.task == Task::Segment && !masks_fit(outputs, pictures)) return std::nullopt;
    std::vector<Prediction> predictions;
    for (size_t i = 0; i < pictures.size(); ++i) {
      Prediction& prediction = predictions.emplace_back(Prediction{model_.task, pictures[i].source, labels_});
      const Parameters picture = placed(pictures[i]);
      const uint32_t* words = nullptr;
      if (model_.task == Task::Segment) words = &outputs[0].elements<uint32_t>()[i * outputs[0].shape()[1]];
      for (const float* row : rows_of(outputs.back(), i)) {
        if (model_.task == Task::Obb && !is_finite(row[kFirstExtraColumn])) continue;
        Detection detection = detection_of(row, picture);
        if (words != nullptr) {
          const MaskBounds bounds = bounds_of(row, picture);
          const std::span own(std::exchange(words, words + bounds.words()), bounds.words());
          if (std::ranges::all_of(own, [](uint32_t word) { return word == 0; })) continue;
          detection.mask = unpack(bounds, own.data());
        }
        prediction.detections.push_back(std::move(detection));
      }
      name_every_class(prediction);
    }
    return predictions;
  }

 private:
  static std::vector<const float*> rows_of(const Tensor& table, size_t picture) {
    const int64_t capacity = table.shape()[1], columns = table.shape()[2];
    std::vector<const float*> rows;
    for (const float* row = &table.elements<float>()[picture * capacity * columns];
         std::ssize(rows) < capacity && row[kClassColumn] >= 0; row += columns) {
      rows.push_back(row);
    }
    return rows;
  }

  static MaskBounds bounds_of(const float* row, const Parameters& picture) {
    return mask_bounds(picture, {row[0], row[1], row[2], row[3]});
  }

  static void name_every_class(Prediction& prediction) {
    size_t count = 0;
    for (const Detection& detection : prediction.detections)
      count = std::max<size_t>(count, detection.class_id + 1);
    if (count <= prediction.labels->size()) return;
    std::vector<std::string> labels = *prediction.labels;
    while (labels.size() < count) labels.push_back(std::to_string(labels.size()));
    prediction.labels = std::make_shared<const std::vector<std::string>>(std::move(labels));
  }

  bool masks_fit(std::span<const Tensor> outputs, std::span<const Placement> pictures) const {
    int64_t most = 0;
    for (size_t i = 0; i < pictures.size(); ++i) {
      int64_t words = 0;
      for (const float* row : rows_of(outputs.back(), i)) words += bounds_of(row, placed(pictures[i])).words();
      most = std::max(most, words);
    }
    mask_room_.note(most, pictures);
    return most <= outputs[0].shape()[1];
  }

  Detection detection_of(const float* row, const Parameters& picture) const {
    const auto at = [&](const Axis& axis, float position) {
      return in_picture(axis,
                        gives_fractions(model_.head) ? position * static_cast<float>(axis.input) : position);
    };
    Detection detection{
        static_cast<int>(row[kClassColumn]) + (model_.head == Head::Ssd ? 1 : 0),
        row[kScoreColumn],
        {at(picture.x, row[0]), at(picture.y, row[1]), at(picture.x, row[2]), at(picture.y, row[3])}};
    if (model_.task == Task::Obb) set_rotated(detection, picture, row);
    detection.keypoints.reserve(model_.keypoints);
    for (int i = 0; i < model_.keypoints; ++i) {
      const float* point = row + kFirstExtraColumn + i * model_.keypoint_values;
      detection.keypoints.push_back(
          {at(picture.x, point[0]), at(picture.y, point[1]), model_.keypoint_values == 3 ? point[2] : 1});
    }
    return detection;
  }

  Description model_;
  SharedLabels labels_;
  mutable MaskRoom mask_room_;
};

}  // namespace

std::unique_ptr<Decoder> make_box_decoder(const DecoderSite& site) {
  return std::make_unique<BoxDecoder>(site);
}

}  // namespace kiln::vision
