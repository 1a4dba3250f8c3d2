#include "report/pictures.h"

#include <fmt/ranges.h>

#include <map>
#include <sstream>

#include "vision/codecs/codecs.h"
#include "vision/overlay.h"

namespace kiln::report {
namespace {

using vision::Prediction;

constexpr int kLongestPicture = 800;
constexpr size_t kMostNamed = 8;

std::string base64(std::string_view bytes) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (size_t first = 0; first < bytes.size(); first += 3) {
    const std::string_view group = bytes.substr(first, 3);
    uint32_t bits = 0;
    for (size_t i = 0; i < 3; ++i) bits = bits << 8 | (i < group.size() ? static_cast<uint8_t>(group[i]) : 0);
    for (size_t i = 0; i < 4; ++i) text += i <= group.size() ? kDigits[bits >> (18 - 6 * i) & 63] : '=';
  }
  return text;
}

std::string label_of(const Prediction& prediction, int class_id) {
  const auto& labels = prediction.labels;
  const std::string number = std::to_string(class_id);
  const bool is_named =
      labels && static_cast<size_t>(class_id) < labels->size() && (*labels)[class_id] != number;
  return is_named ? (*labels)[class_id] : "class " + number;
}

/// In words, because an overlay's font lacks many scripts.
std::string found_in(const Prediction& prediction) {
  std::vector<std::string> parts;
  for (const auto [id, score] : prediction.classes)
    parts.push_back(fmt::format("{} {:.3f}", label_of(prediction, id), score));
  std::map<int, int> counts;
  for (const vision::Detection& detection : prediction.detections) ++counts[detection.class_id];
  for (const auto& [id, count] : counts)
    parts.push_back(fmt::format("{} \u00d7{}", label_of(prediction, id), count));
  if (parts.empty() && prediction.class_map.size() == 0) return "Nothing found";
  if (parts.size() > kMostNamed) {
    const size_t rest = parts.size() - kMostNamed;
    parts.resize(kMostNamed);
    parts.push_back(fmt::format("and {} more", rest));
  }
  return fmt::to_string(fmt::join(parts, ", "));
}

Html figure_of(const vision::ImageView& picture, const Prediction& prediction, std::string_view side) {
  std::ostringstream jpeg;
  vision::encode_jpeg(vision::draw_overlay(picture, prediction, kLongestPicture).view(), jpeg);
  return html(R"(<figure><img alt="{0}" src="data:image/jpeg;base64,{1}">
<figcaption>{0}<small>{2}</small></figcaption></figure>
)",
              side, Html{base64(jpeg.view())}, found_in(prediction));
}

/// Class 1 wherever the two maps differ.
Prediction differences_of(const Prediction& reference, const Prediction& candidate) {
  const auto labels =
      std::make_shared<const std::vector<std::string>>(std::vector<std::string>{"same", "differs"});
  Prediction result{.task = reference.task,
                    .size = reference.size,
                    .labels = labels,
                    .class_map = Tensor(DType::U8, reference.class_map.shape())};
  const auto class_at = [](const Tensor& map, int64_t i) -> int {
    return map.dtype() == DType::U16 ? static_cast<const uint16_t*>(map.data())[i]
                                     : static_cast<const uint8_t*>(map.data())[i];
  };
  auto* const differs = static_cast<uint8_t*>(result.class_map.data());
  const int64_t count = result.class_map.size();
  for (int64_t i = 0; i < count; ++i)
    differs[i] = class_at(reference.class_map, i) != class_at(candidate.class_map, i) ? 1 : 0;
  return result;
}

}  // namespace

Html side_by_side(const verify::WorstPicture& worst) {
  Html figures = figure_of(worst.view(), worst.reference, "Reference");
  figures += figure_of(worst.view(), worst.candidate, "Candidate");
  const Tensor& map = worst.reference.class_map;
  if (map.size() > 0 && map.shape() == worst.candidate.class_map.shape())
    figures += figure_of(worst.view(), differences_of(worst.reference, worst.candidate), "Differences");
  return html("<div class=\"sides\">\n{}</div>\n", figures);
}

}  // namespace kiln::report
