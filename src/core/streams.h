// Files that are read or written a piece at a time. Each failure throws File, naming the path and the cause.
#pragma once

#include <fstream>
#include <functional>
#include <system_error>

#include "core/files.h"

namespace kiln {

/// A regular file, open for reading.
class InputFile {
 public:
  explicit InputFile(Path path);

  uint64_t size() const { return size_; }
  void read(uint64_t offset, void* to, size_t count);

 private:
  [[noreturn]] void refuse(const std::string& cause) const;

  Path path_;
  std::ifstream stream_;
  uint64_t size_ = 0;
};

/// Renames a file or a folder, and replaces any file at `to`.
std::error_code move_into_place(const Path& from, const Path& to);

/// Lets `write` fill the file. Readers see the old file or the whole new one, even if `write` throws.
void write_stream(const Path& path, const std::function<void(std::ostream&)>& write);

}  // namespace kiln
