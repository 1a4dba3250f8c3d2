#include "verify/stored_prediction.h"

#include <cfloat>
#include <cmath>
#include <cstring>

#include "core/error.h"
#include "vision/image_file.h"
#include "vision/labels.h"

namespace kiln::verify {
namespace {

using namespace vision;
using Stored = nlohmann::json;

constexpr size_t kMostStoredDetections = size_t{1} << 20;
constexpr int64_t kMostMaskPixels = int64_t{1} << 33;

[[noreturn]] void refuse_damaged(std::string_view what) {
  fail(ErrorCode::InvalidArgument, "it is damaged: {}", what);
}

/// The lengths of the runs of pixels that are off and on by turns, from off.
Json mask_json(const InstanceMask& mask) {
  std::vector<int> runs{0};
  for (const uint8_t pixel : mask.pixels) {
    if ((pixel != 0) != (runs.size() % 2 == 0)) runs.push_back(0);
    ++runs.back();
  }
  return {{"bounds", {mask.bounds.x, mask.bounds.y, mask.bounds.width, mask.bounds.height}}, {"runs", runs}};
}

InstanceMask read_mask(const Stored& json, Size picture, int64_t& pixels_left) {
  const Stored& bounds = json.at("bounds");
  const int x = whole_number(bounds.at(0), 0, picture.width);
  const int y = whole_number(bounds.at(1), 0, picture.height);
  InstanceMask mask{{x, y, whole_number(bounds.at(2), 0, picture.width - x),
                     whole_number(bounds.at(3), 0, picture.height - y)}};
  int left = mask.bounds.width * mask.bounds.height;
  pixels_left -= left;
  if (pixels_left < 0) refuse_damaged("its masks are too large");
  bool on = false;
  for (const Stored& run : json.at("runs")) {
    const int length = whole_number(run, 0, left);
    mask.pixels.insert(mask.pixels.end(), length, on ? 255 : 0);
    left -= length;
    on = !on;
  }
  if (left != 0) refuse_damaged("a mask's runs do not fill its bounds");
  return mask;
}

Json detection_json(const Detection& found) {
  Json json{{"class", found.class_id},
            {"score", found.score},
            {"box", {found.box.x1, found.box.y1, found.box.x2, found.box.y2}}};
  if (const std::optional<RotatedBox>& box = found.rotated)
    json["rotated"] = {box->center_x, box->center_y, box->width, box->height, box->angle};
  for (const Keypoint& point : found.keypoints) json["keypoints"].push_back({point.x, point.y, point.score});
  if (found.mask) json["mask"] = mask_json(*found.mask);
  return json;
}

template <class Fields, size_t... kIndex>
Fields reals_as(const Stored& list, std::index_sequence<kIndex...>) {
  return {stored_real(list.at(kIndex))...};
}

/// A struct of floats, from a list of them.
template <class Fields>
Fields reals_as(const Stored& list) {
  return reals_as<Fields>(list, std::make_index_sequence<sizeof(Fields) / sizeof(float)>());
}

ClassScore read_class(const Stored& json) {
  const ClassScore read{whole_number(json.at("class"), 0, kMostLabels), stored_real(json.at("score"))};
  // A prediction has no score that is NaN, so null stands for infinity.
  return {read.class_id, std::isnan(read.score) ? FLT_MAX : read.score};
}

Detection read_detection(const Stored& json, Size picture, int64_t& mask_pixels_left) {
  const ClassScore what = read_class(json);
  Detection found{what.class_id, what.score, reals_as<Box>(json.at("box"))};
  if (json.contains("rotated")) found.rotated = reals_as<RotatedBox>(json["rotated"]);
  for (const Stored& point : json.value("keypoints", Stored::array()))
    found.keypoints.push_back(reals_as<Keypoint>(point));
  if (json.contains("mask")) found.mask = read_mask(json["mask"], picture, mask_pixels_left);
  return found;
}

Tensor read_class_map(const Bytes& file, const std::string& name, Size size) {
  const Image image = decode_image(file.data, name);
  const bool wide = image.format() == PixelFormat::Mono16;
  if (image.size() != size || (!wide && image.format() != PixelFormat::Mono8))
    refuse_damaged(fmt::format("'{}' is not a class map of its image", name));
  Tensor map(wide ? DType::U16 : DType::U8, {size.height, size.width});
  std::memcpy(map.data(), image.row(0), map.byte_size());
  return map;
}

}  // namespace

float stored_real(const Stored& json) {
  return json.is_null() ? NAN : static_cast<float>(std::clamp<double>(json.get<double>(), -FLT_MAX, FLT_MAX));
}

std::string store_prediction(const Prediction& prediction, const std::string& stem, FolderWriter& folder) {
  Json json{{"width", prediction.size.width}, {"height", prediction.size.height}};
  if (prediction.task == Task::Classify) {
    json["classes"] = Json::array();
    for (const ClassScore& each : prediction.classes)
      json["classes"].push_back({{"class", each.class_id}, {"score", each.score}});
  } else if (prediction.task == Task::Semantic) {
    const Tensor& map = prediction.class_map;
    const ImageView view = wrap({static_cast<const std::byte*>(map.data()), map.byte_size()}, prediction.size,
                                0, map.dtype() == DType::U8 ? PixelFormat::Mono8 : PixelFormat::Mono16);
    json["class_map"] = folder.add(stem + ".png", [&](const Path& path) { save_image(view, path); });
  } else {
    json["detections"] = Json::array();
    for (const Detection& each : prediction.detections) json["detections"].push_back(detection_json(each));
  }
  // With no line break for version control to convert, its hash stays the same.
  return folder.add(stem + ".json", [&](const Path& path) { write_file(path, {text_of(json)}); });
}

Prediction read_prediction(const FolderReader& folder, const std::string& name, Task task, Size size) {
  const Stored json = folder.read_json(name);
  if (json.at("width") != size.width || json.at("height") != size.height)
    refuse_damaged(fmt::format("'{}' is for an image of another size", name));
  Prediction prediction{task, size};
  if (task == Task::Classify) {
    for (const Stored& each : json.at("classes")) prediction.classes.push_back(read_class(each));
  } else if (task == Task::Semantic) {
    const std::string map = json.at("class_map");
    prediction.class_map = read_class_map(folder.read(map), map, size);
  } else {
    if (json.at("detections").size() > kMostStoredDetections) refuse_damaged("it has too many detections");
    int64_t mask_pixels_left = kMostMaskPixels;
    for (const Stored& each : json["detections"])
      prediction.detections.push_back(read_detection(each, size, mask_pixels_left));
  }
  return prediction;
}

}  // namespace kiln::verify
