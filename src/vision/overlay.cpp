#include "vision/overlay.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "core/error.h"
#include "core/thread_pool.h"
#include "vision/drawing/captions.h"
#include "vision/drawing/font.h"
#include "vision/regions.h"

namespace kiln::vision {
namespace {

constexpr int kShortestOverlay = 160;
constexpr float kTint = 0.45F;
constexpr float kVisibleKeypoint = 0.5F;
/// More labels than this would hide the objects.
constexpr size_t kMostLabels = 40;

/// The limbs between COCO's 17 keypoints.
constexpr int kLimbs[][2] = {{0, 1},  {0, 2},  {1, 3},  {2, 4},   {5, 6},   {5, 7},   {7, 9},   {6, 8},
                             {8, 10}, {5, 11}, {6, 12}, {11, 12}, {11, 13}, {13, 15}, {12, 14}, {14, 16}};

int quotient_up(int a, int b) { return (a + b - 1) / b; }

/// The first classes have colours that are easily told apart. Later ones lie the golden angle apart in hue.
Rgb color_of(int class_id) {
  constexpr Rgb kFirst[] = {{30, 230, 90},  {255, 40, 60},  {0, 200, 255},   {255, 225, 0},
                            {235, 50, 235}, {255, 140, 0},  {60, 80, 255},   {255, 170, 200},
                            {0, 135, 120},  {140, 60, 210}, {190, 255, 130}, {150, 85, 30}};
  if (static_cast<size_t>(class_id) < std::size(kFirst)) return kFirst[class_id];
  const double hue = 6 * std::fmod(0.618034 * static_cast<unsigned>(class_id), 1.0);
  const double brightness = class_id / 4 % 2 == 0 ? 255 : 190;
  const auto level = [&](double phase) {
    const double k = std::fmod(phase + hue, 6.0);
    return static_cast<uint8_t>(brightness * (1 - 0.9 * std::clamp(std::min(k, 4 - k), 0.0, 1.0)));
  };
  return {level(5), level(3), level(1)};
}

/// How the overlay's pixels relate to the picture's. At least one factor is 1.
struct Zoom {
  int enlarge;
  int shrink;

  double factor() const { return static_cast<double>(enlarge) / shrink; }
  /// The picture's pixels that lie under the overlay's pixel `i` start here, and there are `shrink` of them.
  int source(int i) const { return i / enlarge * shrink; }
  int floor(int position) const { return position * enlarge / shrink; }
  int ceil(int position) const { return quotient_up(position * enlarge, shrink); }
};

Image zoomed_copy(const ImageView& picture, Zoom zoom) {
  const auto [width, height] = picture.region.size();
  const Image copy({zoom.ceil(width), zoom.ceil(height)}, PixelFormat::Rgb8);
  parallel_for(copy.size().height, 64, [&](int64_t begin, int64_t end) {
    std::vector<uint8_t> row(3 * width);
    std::vector<int> sums(row.size());
    for (int y = static_cast<int>(begin); y < end; ++y) {
      auto* to = reinterpret_cast<uint8_t*>(copy.row(y));
      if (zoom.enlarge == zoom.shrink) {
        read_rgb_row(picture, y, to);
        continue;
      }
      const int rows = std::min(zoom.shrink, height - zoom.source(y));
      std::ranges::fill(sums, 0);
      for (int i = 0; i < rows; ++i) {
        read_rgb_row(picture, zoom.source(y) + i, row.data());
        std::ranges::transform(sums, row, sums.begin(), std::plus());
      }
      for (int x = 0; x < copy.size().width; ++x) {
        const int left = zoom.source(x);
        const int columns = std::min(zoom.shrink, width - left);
        for (int c = 0; c < 3; ++c) {
          int sum = rows * columns / 2;
          for (int i = 0; i < columns; ++i) sum += sums[3 * (left + i) + c];
          *to++ = static_cast<uint8_t>(sum / (rows * columns));
        }
      }
    }
  });
  return copy;
}

void check_prediction(Size size, const Prediction& prediction) {
  if (prediction.size != size) {
    fail(ErrorCode::InvalidArgument, "the prediction is for a picture of {}x{}, but this one is {}x{}",
         prediction.size.width, prediction.size.height, size.width, size.height);
  }
  const Extents& shape = prediction.class_map.shape();
  if (prediction.class_map.size() > 0 && shape != Extents{size.height, size.width}) {
    fail(ErrorCode::InvalidArgument, "the class map is [{}], but the picture's height and width are [{}, {}]",
         fmt::join(shape, ", "), size.height, size.width);
  }
  for (const Detection& detection : prediction.detections) {
    if (!detection.mask) continue;
    const auto [x, y, width, height] = detection.mask->bounds;
    if (std::min({x, y, width, height}) < 0 || width > size.width - x || height > size.height - y ||
        std::ssize(detection.mask->pixels) != int64_t{width} * height) {
      fail(ErrorCode::InvalidArgument,
           "a mask has {} pixels and bounds of {}x{} at ({}, {}); it must fill them, inside the picture of "
           "{}x{}",
           detection.mask->pixels.size(), width, height, x, y, size.width, size.height);
    }
  }
}

class Painter {
 public:
  Painter(const ImageView& picture, const Prediction& prediction, Zoom zoom)
      : prediction_(prediction),
        zoom_(zoom),
        canvas_(zoomed_copy(picture, zoom)),
        text_size_(std::max(kSmallestText, std::sqrt(canvas_.size().width * canvas_.size().height) / 48)),
        captions_(canvas_, text_size_) {}

  Image paint() && {
    if (prediction_.class_map.size() > 0) {
      paint_class_map();
    } else if (!prediction_.classes.empty()) {
      std::vector<Caption> best;
      for (const auto [id, score] : prediction_.classes)
        best.push_back(caption(id, fmt::format("{:.2f}", score)));
      captions_.list(best);
    } else {
      paint_detections();
    }
    return canvas_.image();
  }

 private:
  Point at(double x, double y) const { return Point{x, y} * zoom_.factor(); }

  Caption caption(int class_id, std::string_view value) const {
    const auto& labels = prediction_.labels;
    std::u32string name;
    if (labels && static_cast<size_t>(class_id) < labels->size()) name = code_points((*labels)[class_id]);
    if (name.empty() || name == code_points(std::to_string(class_id)) || !can_draw(name)) {
      name = code_points(fmt::format("class {}", class_id));
    }
    return {name, code_points(value), color_of(class_id)};
  }

  /// Tints and outlines wherever `values`, which cover `bounds`, are not zero. In a shrunk overlay a pixel
  /// takes the highest value under it, so that a thin defect stays visible.
  template <class T>
  void tint(const T* values, Rect bounds, std::span<const Rgb> colors) {
    if (bounds.width == 0) return;
    const int left = zoom_.floor(bounds.x);
    const int width = zoom_.ceil(bounds.x + bounds.width) - left;
    // The rows above, at and below the one being drawn, with a zero at each end.
    std::array<std::vector<T>, 3> rows;
    rows.fill(std::vector<T>(width + 2));
    const auto advance_to = [&](int y) {
      std::ranges::rotate(rows, rows.begin() + 1);
      std::ranges::fill(rows[2], 0);
      const int top = zoom_.source(y) - bounds.y;
      for (int64_t i = std::max(top, 0); i < std::min(top + zoom_.shrink, bounds.height); ++i) {
        for (int x = 0; x < width; ++x) {
          const int first = zoom_.source(left + x) - bounds.x;
          for (int j = std::max(first, 0); j < std::min(first + zoom_.shrink, bounds.width); ++j) {
            rows[2][x + 1] = std::max(rows[2][x + 1], values[i * bounds.width + j]);
          }
        }
      }
    };
    advance_to(zoom_.floor(bounds.y));
    for (int y = zoom_.floor(bounds.y); y < zoom_.ceil(bounds.y + bounds.height); ++y) {
      advance_to(y + 1);
      const auto& [above, row, below] = rows;
      for (int x = 1; x <= width; ++x) {
        const T value = row[x];
        if (value == 0) continue;
        const bool inner = row[x - 1] == value && row[x + 1] == value && above[x] == value && below[x] == value;
        blend(canvas_.pixel(left + x - 1, y), colors[value], inner ? kTint : 1);
      }
    }
  }

  void paint_class_map() {
    const Tensor& map = prediction_.class_map;
    const bool wide = map.dtype() == DType::U16;
    const std::vector<int64_t> areas = class_areas(map, wide ? 1 << 16 : 1 << 8);
    std::vector<Rgb> colors(areas.size());
    std::vector<int> present;
    for (int id = 1; id < std::ssize(areas); ++id) {
      if (areas[id] == 0) continue;
      colors[id] = color_of(id);
      present.push_back(id);
    }
    const Rect whole{0, 0, prediction_.size.width, prediction_.size.height};
    wide ? tint(map.elements<uint16_t>().data(), whole, colors)
         : tint(map.elements<uint8_t>().data(), whole, colors);

    std::ranges::stable_sort(present, {}, [&](int id) { return -areas[id]; });
    std::vector<Caption> legend;
    for (const int id : present) {
      const double percent = 100.0 * static_cast<double>(areas[id]) / static_cast<double>(map.size());
      legend.push_back(
          caption(id, percent < 0.1 ? fmt::format("{} px", areas[id]) : fmt::format("{:.1f}%", percent)));
    }
    captions_.list(legend);
  }

  /// The whole pixels of the overlay that a box covers.
  Rect bounds_of(const Box& box) const {
    const auto snap = [&](float position, int most) {
      return position > 0 ? static_cast<int>(std::round(std::min<double>(position * zoom_.factor(), most))) : 0;
    };
    const auto [width, height] = canvas_.size();
    const int x = snap(box.x1, width - 1);
    const int y = snap(box.y1, height - 1);
    return {x, y, std::max(snap(box.x2, width) - x, 1), std::max(snap(box.y2, height) - y, 1)};
  }

  void outline(const Detection& detection, Rect bounds, int thickness) {
    const Rgb color = color_of(detection.class_id);
    if (const auto& box = detection.rotated) {
      const Point center = at(box->center_x, box->center_y);
      const Point along = at(std::cos(box->angle), std::sin(box->angle)) * (box->width / 2);
      const Point across = at(-std::sin(box->angle), std::cos(box->angle)) * (box->height / 2);
      const Point corners[] = {center - along - across, center + along - across, center + along + across,
                               center - along + across};
      for (int i = 0; i < 4; ++i) canvas_.line(corners[i], corners[(i + 1) % 4], thickness, color);
      return;
    }
    const auto [x, y, width, height] = bounds;
    for (const int top : {y, y + height - thickness}) canvas_.fill(Rect{x, top, width, thickness}, color);
    for (const int left : {x, x + width - thickness}) canvas_.fill(Rect{left, y, thickness, height}, color);
  }

  void paint_keypoints(std::span<const Keypoint> points, int thickness) {
    const auto visible = [&](int i) { return points[i].score >= kVisibleKeypoint; };
    const auto place = [&](int i) { return at(points[i].x, points[i].y); };
    for (const auto& [from, to] : kLimbs) {
      if (points.size() != 17 || !visible(from) || !visible(to)) continue;
      canvas_.line(place(from), place(to), thickness, {255, 255, 255});
    }
    for (int i = 0; i < std::ssize(points); ++i) {
      if (!visible(i)) continue;
      canvas_.disc(place(i), 1.5 * thickness + 1.5, {0, 0, 0});
      canvas_.disc(place(i), 1.5 * thickness + 0.5, color_of(i + 1));
    }
  }

  void paint_detections() {
    const std::vector<Detection>& detections = prediction_.detections;
    std::vector<Rect> bounds;
    std::vector<Caption> labels;
    std::map<int, int> counts;
    for (const Detection& detection : detections) {
      bounds.push_back(bounds_of(detection.box));
      labels.push_back(caption(detection.class_id, fmt::format("{:.2f}", detection.score)));
      ++counts[detection.class_id];
      if (const auto& mask = detection.mask) {
        tint(mask->pixels.data(), mask->bounds, std::vector<Rgb>(256, color_of(detection.class_id)));
      }
    }
    // The best is drawn last, and so on top.
    for (size_t i = detections.size(); i-- > 0;) {
      const int usual = std::max(2, static_cast<int>(std::lround(text_size_ / 7)));
      const int thickness = std::clamp(std::min(bounds[i].width, bounds[i].height) / 16, usual / 2, usual);
      outline(detections[i], bounds[i], thickness);
      paint_keypoints(detections[i].keypoints, thickness);
    }

    const bool crowded = detections.size() > kMostLabels;
    if (!crowded && captions_.label(labels, bounds, true)) return;
    std::vector<std::pair<int, int>> ranked(counts.begin(), counts.end());
    std::ranges::stable_sort(ranked, std::greater(), &std::pair<int, int>::second);
    std::vector<Caption> legend;
    for (const auto& [id, count] : ranked) legend.push_back(caption(id, fmt::format("\u00d7{}", count)));
    captions_.list(legend);
    if (!crowded) captions_.label(labels, bounds, false);
  }

  const Prediction& prediction_;
  Zoom zoom_;
  Canvas canvas_;
  double text_size_;
  Captions captions_;
};

}  // namespace

Image draw_overlay(const ImageView& picture, const Prediction& prediction, int longest_side) {
  validate(picture);
  check_prediction(picture.region.size(), prediction);
  const int longer = std::max(picture.region.width, picture.region.height);
  return Painter(picture, prediction,
                 {quotient_up(kShortestOverlay, longer), quotient_up(longer, longest_side)})
      .paint();
}

}  // namespace kiln::vision
