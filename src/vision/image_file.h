// Reading and writing picture files.
#pragma once

#include "core/files.h"
#include "vision/image.h"

namespace kiln::vision {

/// Decodes JPEG, PNG, BMP or TIFF, told apart by content, and turns it upright. `source` names it in errors.
/// Throws InvalidArgument for a file that is damaged, cut short or past kMostPixels, and Unsupported for a
/// sound one of a kind that Kiln does not read. Alpha is dropped.
Image decode_image(std::span<const std::byte> file, std::string_view source);
Image load_image(const Path& path);

enum class FileEncoding { Png = 1, Jpeg = 2 };

/// The bytes that save_image() writes.
std::string encode_image(const ImageView& view, FileEncoding encoding);

/// Writes the view's region as PNG or JPEG, by the path's extension, whole or not at all. In a PNG, Mono8 and
/// Mono16 with no window keep their values, and all else becomes 8-bit RGB.
void save_image(const ImageView& view, const Path& path);

}  // namespace kiln::vision
