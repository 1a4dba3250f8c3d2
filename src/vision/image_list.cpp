#include "vision/image_list.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/error.h"

namespace kiln::vision {
namespace {

constexpr std::string_view kImageExtensions[] = {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff"};

bool is_named_as_image(const Path& path) {
  std::string extension = to_utf8(path.extension());
  for (char& letter : extension) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return std::ranges::count(kImageExtensions, extension) > 0 && !to_utf8(path.filename()).starts_with('.');
}

std::vector<Path> images_in(const Path& folder) {
  std::vector<Path> files;
  std::error_code error;
  std::error_code ignored;
  for (std::filesystem::directory_iterator at(folder, error); !error && at != end(at); at.increment(error)) {
    if (is_named_as_image(at->path()) && !at->is_directory(ignored)) files.push_back(at->path());
  }
  if (error) fail(ErrorCode::File, "cannot read the folder '{}': {}", to_utf8(folder), error.message());
  if (files.empty())
    fail(ErrorCode::File, "the folder '{}' holds no image ({})", to_utf8(folder),
         fmt::join(kImageExtensions, ", "));
  std::ranges::sort(files);
  return files;
}

}  // namespace

std::vector<Path> list_images(std::span<const Path> paths) {
  std::vector<Path> files;
  for (const Path& path : paths) {
    std::error_code error;
    const bool is_folder = std::filesystem::is_directory(std::filesystem::status(path, error));
    if (error) fail(ErrorCode::File, "cannot read '{}': {}", to_utf8(path), error.message());
    for (const Path& file : is_folder ? images_in(path) : std::vector{path}) files.push_back(file);
  }
  return files;
}

}  // namespace kiln::vision
