// The JSON that results and baselines share.
#pragma once

#include <nlohmann/json.hpp>

#include "verify/result.h"

namespace kiln::verify {

using Json = nlohmann::ordered_json;

/// Bytes that are not UTF-8 are replaced.
inline std::string text_of(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

/// Baselines store these keys, so none may change.
constexpr std::pair<const char*, std::string Origin::*> kOriginFields[] = {
    {"model", &Origin::model},         {"model_hash", &Origin::model_hash},
    {"device", &Origin::device},       {"device_name", &Origin::device_name},
    {"precision", &Origin::precision}, {"driver", &Origin::driver},
    {"version", &Origin::version}};

inline Json json_of(const Origin& origin) {
  Json json;
  for (const auto& [key, field] : kOriginFields) json[key] = origin.*field;
  return json;
}

}  // namespace kiln::verify
