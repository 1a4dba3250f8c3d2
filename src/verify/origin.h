#pragma once

#include "runtime/engine.h"
#include "verify/result.h"

namespace kiln::verify {

/// Such as "xxh3-128:" and 32 hexadecimal digits.
std::string hash_of(std::span<const std::byte> bytes);

/// The hash is that of the ONNX model and its external data, and so the same for a plan as for its model.
std::string model_hash(const Source& source);
Origin origin_of(const Engine& engine);

/// A sentence for each thing that differs, but for the model's path.
std::vector<std::string> changes_between(const Origin& before, const Origin& now);

}  // namespace kiln::verify
