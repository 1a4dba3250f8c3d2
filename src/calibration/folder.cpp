#include "calibration/folder.h"

#include <algorithm>

#include "core/error.h"

namespace kiln::calibration {
namespace {

struct Entries {
  std::vector<Path> images;
  std::vector<Path> tensors;
  std::vector<Path> folders;
};

bool has_extension(const Path& path, std::initializer_list<std::string_view> extensions) {
  std::string own = to_utf8(path.extension());
  for (char& letter : own) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return std::ranges::count(extensions, own) > 0;
}

/// As `kiln run` and ONNX's test data name them.
bool is_saved_output(const Path& path) {
  constexpr std::string_view kStart = "output_";
  const std::string stem = to_utf8(path.stem());
  return stem.starts_with(kStart) && stem.find_first_not_of("0123456789", kStart.size()) == std::string::npos;
}

Entries entries_of(const Path& folder) {
  Entries entries;
  std::error_code error;
  std::error_code ignored;
  for (std::filesystem::directory_iterator entry(folder, error); !error && entry != end(entry);
       entry.increment(error)) {
    const Path& path = entry->path();
    if (to_utf8(path.filename()).starts_with('.')) continue;
    if (entry->is_directory(ignored)) {
      entries.folders.push_back(path);
    } else if (has_extension(path, {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff"})) {
      entries.images.push_back(path);
    } else if (has_extension(path, {".npy", ".pb"}) && !is_saved_output(path)) {
      entries.tensors.push_back(path);
    }
  }
  if (error)
    fail(ErrorCode::File, "cannot read the calibration folder '{}': {}", to_utf8(folder), error.message());
  for (std::vector<Path>* list : {&entries.images, &entries.tensors, &entries.folders})
    std::ranges::sort(*list);
  return entries;
}

TensorFiles sample_in(const Path& folder, const std::vector<Path>& files, const std::vector<Port>& inputs) {
  const auto find = [&](const std::string& stem) {
    return std::ranges::find(files, stem, [](const Path& path) { return to_utf8(path.stem()); });
  };
  TensorFiles sample{folder};
  for (const Port& input : inputs) {
    const std::string numbered = fmt::format("input_{}", sample.files.size());
    const auto file = find(input.name) == files.end() ? find(numbered) : find(input.name);
    if (file == files.end()) {
      fail(ErrorCode::InvalidArgument,
           "the calibration sample '{}' has no file for the input '{}'; give each sample a folder, with "
           "NAME.npy or "
           "{}.npy in it",
           to_utf8(folder), input.name, numbered);
    }
    sample.files.push_back(*file);
  }
  return sample;
}

}  // namespace

Listing list_samples(const Path& folder, const std::vector<Port>& inputs) {
  const auto [images, tensors, folders] = entries_of(folder);
  if (!images.empty() && !tensors.empty()) {
    fail(ErrorCode::InvalidArgument,
         "the calibration folder '{}' holds both images and tensors; keep one kind in it", to_utf8(folder));
  }
  Listing listing{images};
  if (inputs.size() == 1) {
    for (const Path& file : tensors) listing.samples.push_back({file, {file}});
  } else if (!tensors.empty()) {
    listing.samples.push_back(sample_in(folder, tensors, inputs));
  }
  if (!images.empty() || !tensors.empty()) return listing;
  for (const Path& inner : folders) {
    const Entries entries = entries_of(inner);
    if (!entries.tensors.empty()) listing.samples.push_back(sample_in(inner, entries.tensors, inputs));
    listing.images.insert(listing.images.end(), entries.images.begin(), entries.images.end());
  }
  if (!listing.samples.empty()) {
    listing.images.clear();
  } else if (listing.images.empty()) {
    fail(ErrorCode::File,
         "the calibration folder '{}' holds no images (.jpg, .jpeg, .png, .bmp, .tif, .tiff) and no tensors "
         "(.npy, .pb){}",
         to_utf8(folder), folders.empty() ? "" : ", nor do the folders directly in it");
  }
  return listing;
}

}  // namespace kiln::calibration
