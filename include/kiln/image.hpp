#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "kiln/abi.hpp"
#include "kiln/tensor.hpp"
#include "kiln/vision.h"

namespace kiln {
inline namespace v1 {

enum class ImageEncoding : kiln_image_encoding {
  Png = KILN_IMAGE_ENCODING_PNG,
  Jpeg = KILN_IMAGE_ENCODING_JPEG
};

/// A 10- or 12-bit sample fills the low bits of 16. A Bayer format is named after the first two pixels of the
/// buffer's top row. Nv12's chroma rows follow its luma rows, with the same stride.
enum class PixelFormat : kiln_pixel_format {
  Mono8 = KILN_PIXEL_MONO8,
  Mono10 = KILN_PIXEL_MONO10,
  Mono12 = KILN_PIXEL_MONO12,
  Mono16 = KILN_PIXEL_MONO16,
  MonoSigned16 = KILN_PIXEL_MONO_SIGNED16,
  MonoFloat = KILN_PIXEL_MONO_FLOAT,
  Rgb8 = KILN_PIXEL_RGB8,
  Bgr8 = KILN_PIXEL_BGR8,
  Rgba8 = KILN_PIXEL_RGBA8,
  Bgra8 = KILN_PIXEL_BGRA8,
  Rgb16 = KILN_PIXEL_RGB16,
  Nv12 = KILN_PIXEL_NV12,
  BayerRg8 = KILN_PIXEL_BAYER_RG8,
  BayerGr8 = KILN_PIXEL_BAYER_GR8,
  BayerGb8 = KILN_PIXEL_BAYER_GB8,
  BayerBg8 = KILN_PIXEL_BAYER_BG8,
  BayerRg16 = KILN_PIXEL_BAYER_RG16,
  BayerGr16 = KILN_PIXEL_BAYER_GR16,
  BayerGb16 = KILN_PIXEL_BAYER_GB16,
  BayerBg16 = KILN_PIXEL_BAYER_BG16,
};

struct Size {
  int width = 0;
  int height = 0;

  bool operator==(const Size&) const = default;
};

struct Rect {
  int x = 0;
  int y = 0;
  int width = 0;
  int height = 0;

  bool operator==(const Rect&) const = default;
};

/// A picture in host memory. Copies, regions and windows share its pixels.
class Image {
 public:
  /// Views the caller's memory, which must outlive the picture. `buffer` starts at its lowest address. `stride`
  /// is the bytes from a row to the one below it: negative if bottom-up, or 0 for rows with no padding.
  static Image wrap(std::span<const std::byte> buffer, Size size, int64_t stride, PixelFormat format) {
    Image image;
    image.view_.data = buffer.data();
    image.view_.byte_size = buffer.size();
    image.view_.stride = stride;
    image.view_.format = static_cast<kiln_pixel_format>(format);
    image.view_.size = {size.width, size.height};
    return image.checked();
  }

  /// Reads a JPEG, PNG, BMP or TIFF, told apart by content, and turns it upright.
  static Image load(const std::filesystem::path& path) {
    const std::string text = abi::utf8(path);
    kiln_image* handle = nullptr;
    abi::check(kiln_image_load(text.data(), text.size(), &handle));
    return adopt(handle);
  }

  /// The same from a file's bytes, which are not needed after the call.
  static Image decode(std::span<const std::byte> file) {
    kiln_image* handle = nullptr;
    abi::check(kiln_image_decode(file.data(), file.size(), &handle));
    return adopt(handle);
  }

  Size size() const noexcept {
    if (view_.has_region) return {view_.region.width, view_.region.height};
    return {view_.size.width, view_.size.height};
  }
  PixelFormat format() const noexcept { return static_cast<PixelFormat>(view_.format); }
  /// The buffer, its stride and the region, as the C ABI has them.
  const kiln_image_view& view() const noexcept { return view_; }

  /// A part of this picture. Results for it are relative to its corner.
  [[nodiscard]] Image region(Rect part) const {
    if (part.x < 0 || part.y < 0 || part.width < 1 || part.height < 1 || part.width > size().width - part.x ||
        part.height > size().height - part.y) {
      using std::to_string;
      throw Error(ErrorCode::InvalidArgument, "the region of " + to_string(part.width) + "x" +
                                                  to_string(part.height) + " at (" + to_string(part.x) + ", " +
                                                  to_string(part.y) + ") is empty or leaves the picture of " +
                                                  to_string(size().width) + "x" + to_string(size().height));
    }
    Image result = *this;
    result.view_.has_region = 1;
    result.view_.region = {view_.region.x + part.x, view_.region.y + part.y, part.width, part.height};
    return result;
  }

  /// This picture with the sample values that become black and white. Those outside are clamped.
  [[nodiscard]] Image window(float low, float high) const {
    Image result = *this;
    result.view_.has_window = 1;
    result.view_.window_low = low;
    result.view_.window_high = high;
    return result.checked();
  }

  /// Writes a PNG or JPEG, by the path's extension, whole or not at all. In a PNG, Mono8 and Mono16 with no
  /// window keep their values, and any other format becomes 8-bit RGB.
  void save(const std::filesystem::path& path) const {
    const std::string text = abi::utf8(path);
    abi::check(kiln_image_save(&view_, text.data(), text.size()));
  }

  /// The same into memory.
  std::vector<std::byte> encode(ImageEncoding encoding) const {
    kiln_tensor* handle = nullptr;
    abi::check(kiln_image_encode(&view_, static_cast<kiln_image_encoding>(encoding), &handle));
    const Tensor file = Tensor::adopt({handle, kiln_tensor_release});
    return {file.bytes().begin(), file.bytes().end()};
  }

  /// Writes the colours that a model would be shown as Rgb8, Bgr8, Rgba8 or Bgra8, laid out as for wrap().
  void copy_to(std::span<std::byte> buffer, int64_t stride, PixelFormat format) const {
    abi::check(
        kiln_image_copy(&view_, buffer.data(), buffer.size(), stride, static_cast<kiln_pixel_format>(format)));
  }

 private:
  friend struct Prediction;

  Image() { view_.struct_size = sizeof(view_); }

  static Image adopt(kiln_image* handle) {
    Image image;
    image.owner_.reset(handle, kiln_image_release);
    abi::check(kiln_image_get(handle, &image.view_));
    return image;
  }

  Image checked() const {
    abi::check(kiln_image_check(&view_));
    return *this;
  }

  kiln_image_view view_{};
  std::shared_ptr<const void> owner_;
};

}  // namespace v1
}  // namespace kiln
