#include "image_list.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "files.h"

namespace kiln::cli {
namespace {

namespace fs = std::filesystem;

/// For Latin, Greek and Cyrillic letters.
int lower_case(int letter) {
  const auto within = [&](int first, int last) { return letter >= first && letter <= last; };
  if (within('A', 'Z') || within(0xc0, 0xde) || within(0x391, 0x3ab) || within(0x410, 0x42f))
    return letter + 0x20;
  if (within(0x400, 0x40f)) return letter + 0x50;
  if (within(0x100, 0x137) || within(0x14a, 0x177)) return letter | 1;
  if (within(0x139, 0x148) || within(0x179, 0x17e)) return letter + letter % 2;
  return letter;
}

/// The same for all names that a file system which ignores letter case takes for one.
std::string folded(std::string name) {
  for (size_t i = 0; i < name.size(); ++i) {
    if ((name[i] & 0x80) == 0) {
      name[i] = static_cast<char>(lower_case(name[i]));
    } else if ((name[i] & 0xe0) == 0xc0 && i + 1 < name.size()) {
      const int letter = lower_case((name[i] & 0x1f) << 6 | (name[i + 1] & 0x3f));
      name[i] = static_cast<char>(0xc0 | letter >> 6);
      name[++i] = static_cast<char>(0x80 | (letter & 0x3f));
    }
  }
  return name;
}

bool is_image(const fs::directory_entry& entry) {
  constexpr std::string_view kExtensions[] = {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff"};
  std::error_code ignored;
  return std::ranges::count(kExtensions, folded(to_utf8(entry.path().extension()))) > 0 &&
         !to_utf8(entry.path().filename()).starts_with('.') && !entry.is_directory(ignored);
}

void list_folder(const fs::path& folder, std::vector<ListedImage>& images) {
  std::vector<fs::path> found;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != end(entry); entry.increment(error)) {
    if (is_image(*entry)) found.push_back(entry->path());
  }
  if (error || found.empty()) {
    const std::string cause =
        error ? error.message() : "it holds no .jpg, .jpeg, .png, .bmp, .tif or .tiff file";
    images.push_back(
        {folder, "",
         Error(ErrorCode::File, fmt::format("cannot read the folder '{}': {}", to_utf8(folder), cause))});
    return;
  }
  std::ranges::sort(found, {}, &fs::path::native);
  for (fs::path& path : found) images.push_back({std::move(path)});
}

/// The stems whose results would replace one of the images.
std::set<std::string> forbidden_stems(const std::vector<ListedImage>& images, const fs::path& output_dir) {
  std::set<std::string> stems;
  std::error_code ignored;
  for (const ListedImage& image : images) {
    for (const fs::path& path : {image.path, fs::canonical(image.path, ignored)}) {
      const std::string name = folded(to_utf8(path.filename()));
      for (const std::string_view suffix : {kOverlaySuffix, kMaskSuffix, kInputSuffix}) {
        if (name.ends_with(suffix) && is_in_folder(path, output_dir)) {
          stems.insert(name.substr(0, name.size() - suffix.size()));
        }
      }
    }
  }
  return stems;
}

}  // namespace

std::vector<ListedImage> list_images(const std::vector<std::string>& arguments) {
  std::vector<ListedImage> images;
  for (const std::string& argument : arguments) {
    std::error_code ignored;
    if (fs::is_directory(to_path(argument), ignored)) {
      list_folder(to_path(argument), images);
    } else {
      images.push_back({to_path(argument)});
    }
  }
  return images;
}

void choose_stems(std::vector<ListedImage>& images, const fs::path& output_dir) {
  std::set<std::string> taken = forbidden_stems(images, output_dir);
  // Numbers are given last, so that "a-2.png" keeps its stem beside two images called "a".
  std::vector<ListedImage*> clashing;
  for (ListedImage& image : images) {
    image.stem = to_utf8(image.path.stem());
    if (!image.error && !taken.insert(folded(image.stem)).second) clashing.push_back(&image);
  }
  std::map<std::string, int> last_numbers;
  for (ListedImage* image : clashing) {
    const std::string stem = image->stem;
    int& number = last_numbers.emplace(folded(stem), 1).first->second;
    do {
      image->stem = fmt::format("{}-{}", stem, ++number);
    } while (!taken.insert(folded(image->stem)).second);
  }
}

}  // namespace kiln::cli
