#include "backend/cuda/cache.h"

#include <xxhash.h>

#include "core/error.h"

namespace kiln::cuda {
namespace {

// An entry's first line. It covers the key too, so that a file under the wrong name is a miss.
std::string seal(std::string_view key, std::string_view value) {
  return digest(digest(key) + digest(value)) + "\n";
}

}  // namespace

std::string digest(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

std::optional<std::string> DiskCache::find(std::string_view kind, std::string_view key) const {
  if (!folder_) return std::nullopt;
  try {
    const Bytes file = read_file(*folder_ / kind / digest(key));
    const size_t header = file.text().find('\n') + 1;
    const std::string_view value = file.text().substr(header);
    if (file.text().substr(0, header) == seal(key, value)) return std::string(value);
    return std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

void DiskCache::store(std::string_view kind, std::string_view key, std::string_view value) const {
  if (!folder_) return;
  std::error_code ignored;
  std::filesystem::create_directories(*folder_ / kind, ignored);
  try {
    write_file(*folder_ / kind / digest(key), {seal(key, value), value});
  } catch (const Error&) {
    return;
  }
}

}  // namespace kiln::cuda
