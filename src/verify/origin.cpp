#include "verify/origin.h"

#include <fmt/format.h>
#include <xxhash.h>

#include "backend/cuda/driver_release.h"

namespace kiln::verify {

std::string model_hash(const Source& source) {
  onnx::ExternalFiles& external = *source.reading.external_files;
  const std::scoped_lock lock(external.mutex);
  std::string hashes = hash_of(source.model.data);
  if (external.by_location.empty()) return hashes;
  for (const auto& [location, file] : external.by_location) hashes += hash_of(file.data);
  return hash_of(std::as_bytes(std::span(hashes)));
}

std::string hash_of(std::span<const std::byte> bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("xxh3-128:{:016x}{:016x}", hash.high64, hash.low64);
}

Origin origin_of(const Engine& engine) {
  const DeviceInfo& device = engine.device();
  return {.title = fmt::format("{} {}", device.text(), name_of(engine.precision())),
          .model = engine.source().reading.source,
          .model_hash = model_hash(engine.source()),
          .device = device.text(),
          .device_name = device.name,
          .precision = std::string(name_of(engine.precision())),
          .driver = device.kind == DeviceKind::Cuda ? cuda::driver_release() : "",
          .version = KILN_VERSION};
}

std::vector<std::string> changes_between(const Origin& before, const Origin& now) {
  std::vector<std::string> changes;
  const auto compare = [&](std::string_view what, const std::string& was, const std::string& is) {
    if (was == is) return;
    changes.push_back(fmt::format("The {} changed from {} to {}.", what, was.empty() ? "none" : was,
                                  is.empty() ? "none" : is));
  };
  const auto device = [](const Origin& of) { return fmt::format("{} ({})", of.device, of.device_name); };
  compare("model", before.model_hash, now.model_hash);
  compare("device", device(before), device(now));
  compare("precision", before.precision, now.precision);
  compare("driver", before.driver, now.driver);
  compare("version of Kiln", before.version, now.version);
  return changes;
}

}  // namespace kiln::verify
