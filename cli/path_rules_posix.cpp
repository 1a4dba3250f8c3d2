#include "path_rules.h"

namespace kiln::cli {

bool is_same_name(const std::filesystem::path& a, const std::filesystem::path& b) { return a == b; }

bool is_special(const std::filesystem::path& path) {
  std::error_code ignored;
  const std::filesystem::file_status status = std::filesystem::symlink_status(path, ignored);
  return is_other(status) || is_symlink(status);
}

}  // namespace kiln::cli
