#pragma once

#include <vector>

#include "core/files.h"

namespace kiln::vision {

/// Replaces each folder by the image files in it, in order of name, without hidden files or subfolders. Throws
/// File for a path that does not exist, and for a folder that cannot be read or gives no image.
std::vector<Path> list_images(std::span<const Path> paths);

}  // namespace kiln::vision
