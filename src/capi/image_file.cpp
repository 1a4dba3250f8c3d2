#include "vision/image_file.h"

#include "capi/image.h"

using namespace kiln;
using namespace kiln::capi;

kiln_status kiln_image_load(const char* path, size_t path_size, kiln_image** image) {
  return guarded([&] {
    kiln_image*& result = cleared(image, "image");
    result = new kiln_image{vision::load_image(path_from_c({path, path_size}, "the picture's path"))};
  });
}

kiln_status kiln_image_decode(const void* file, size_t file_size, kiln_image** image) {
  return guarded([&] {
    kiln_image*& result = cleared(image, "image");
    const auto bytes = required(static_cast<const std::byte*>(file), file_size, "file");
    result = new kiln_image{vision::decode_image(bytes, "the picture in memory")};
  });
}

kiln_status kiln_image_save(const kiln_image_view* image, const char* path, size_t path_size) {
  return guarded(
      [&] { vision::save_image(image_from_c(image), path_from_c({path, path_size}, "the picture's path")); });
}

kiln_status kiln_image_encode(const kiln_image_view* image, kiln_image_encoding encoding, kiln_tensor** file) {
  return guarded([&] {
    kiln_tensor*& result = cleared(file, "file");
    if (encoding != KILN_IMAGE_ENCODING_PNG && encoding != KILN_IMAGE_ENCODING_JPEG)
      fail(ErrorCode::InvalidArgument, "an encoding must be PNG (1) or JPEG (2), but is {}", encoding);
    const auto bytes = std::make_shared<const std::string>(
        vision::encode_image(image_from_c(image), static_cast<vision::FileEncoding>(encoding)));
    result = new kiln_tensor{Tensor(DType::U8, {std::ssize(*bytes)}, bytes->data(), bytes)};
  });
}
