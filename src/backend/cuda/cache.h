#pragma once

#include <optional>

#include "core/files.h"

namespace kiln::cuda {

/// A 128-bit hash, in hexadecimal.
std::string digest(std::string_view bytes);

/// Compiled kernels and timings on disk, a file to an entry, safe to share between processes. It only
/// saves time: an entry that is damaged is a miss, and one that cannot be written is dropped.
class DiskCache {
 public:
  /// With no folder, nothing is kept.
  explicit DiskCache(std::optional<Path> folder) : folder_(std::move(folder)) {}

  /// `kind` names a subfolder, and `key` is any text.
  std::optional<std::string> find(std::string_view kind, std::string_view key) const;
  void store(std::string_view kind, std::string_view key, std::string_view value) const;

 private:
  std::optional<Path> folder_;
};

}  // namespace kiln::cuda
