#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace kiln {

using Path = std::filesystem::path;

Path path_from_utf8(std::string_view text);
std::string to_utf8(const Path& path);

/// Bytes, and whatever keeps them alive.
struct Bytes {
  std::span<const std::byte> data;
  std::shared_ptr<const void> owner;

  std::string_view text() const { return {reinterpret_cast<const char*>(data.data()), data.size()}; }
};

/// Reads a whole regular file into 64-byte-aligned memory. Throws File, naming the path and the cause.
Bytes read_file(const Path& path);

/// Writes `parts` one after another. Readers see the old file or the whole new one.
void write_file(const Path& path, std::initializer_list<std::string_view> parts);

}  // namespace kiln
