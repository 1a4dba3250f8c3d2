// How the operating system reads a path.
#pragma once

#include <filesystem>

namespace kiln::cli {

/// Whether two names in one folder are the same file's. Windows ignores their case.
bool is_same_name(const std::filesystem::path& a, const std::filesystem::path& b);

/// Whether this is a link, a device or a pipe, which renaming would replace with a plain file.
bool is_special(const std::filesystem::path& path);

}  // namespace kiln::cli
