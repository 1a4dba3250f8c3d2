#include "verify/stored_settings.h"

#include "verify/stored_prediction.h"

namespace kiln::verify {
namespace {

/// The keys of the format, for those that are one number.
template <class AnyOptions, class Visit>
void for_each_number(AnyOptions& options, const Visit& visit) {
  visit("confidence", options.predict.confidence);
  visit("iou", options.predict.iou);
  visit("match_iou", options.match_iou);
  visit("max_error", options.limits.max_error);
  visit("min_agreement", options.limits.min_agreement);
  visit("max_score_difference", options.limits.max_score_difference);
}

}  // namespace

Json stored_settings(const Options& options) {
  const vision::PredictOptions& predict = options.predict;
  Json json = Json::object();
  for_each_number(options, [&](const char* key, std::optional<float> value) {
    if (value) json[key] = *value;
  });
  if (predict.class_agnostic) json["class_agnostic"] = true;
  if (predict.tiled) json["tiled"] = true;
  if (predict.tile_size) json["tile_size"] = {predict.tile_size->width, predict.tile_size->height};
  if (predict.tile_overlap) json["tile_overlap"] = *predict.tile_overlap;
  if (options.window) json["window"] = {options.window->low, options.window->high};
  return json;
}

Options with_stored_settings(Options given, const nlohmann::json& stored) {
  vision::PredictOptions& predict = given.predict;
  predict.class_agnostic = stored.value("class_agnostic", false);
  predict.tiled = stored.value("tiled", false);
  for_each_number(given, [&](const char* key, std::optional<float>& value) {
    if (!value && stored.contains(key)) value = stored_real(stored[key]);
  });
  const auto length = [](const nlohmann::json& json) { return whole_number(json, 0, vision::kLongestSide); };
  if (stored.contains("tile_size"))
    predict.tile_size = {length(stored["tile_size"].at(0)), length(stored["tile_size"].at(1))};
  if (stored.contains("tile_overlap")) predict.tile_overlap = length(stored["tile_overlap"]);
  if (stored.contains("window"))
    given.window = {stored_real(stored["window"].at(0)), stored_real(stored["window"].at(1))};
  check_ranges(given);
  return given;
}

}  // namespace kiln::verify
