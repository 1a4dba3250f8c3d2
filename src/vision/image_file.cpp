#include "vision/image_file.h"

#include <algorithm>
#include <sstream>

#include "vision/codecs/codecs.h"

namespace kiln::vision {
namespace {

using namespace std::string_view_literals;

struct Signature {
  std::string_view start;
  Image (*decode)(ImageBytes&);
};

constexpr Signature kSignatures[] = {
    {"\xff\xd8\xff"sv, decode_jpeg},
    {"\x89PNG\r\n\x1a\n"sv, decode_png},
    {"BM"sv, decode_bmp},
    {"II*\0"sv, decode_tiff},
    {"MM\0*"sv, decode_tiff},
    {"II+\0"sv, decode_tiff},
    {"MM\0+"sv, decode_tiff},
};

/// A kind of file that is often taken for one of those above.
struct Stranger {
  size_t offset;
  std::string_view mark;
  std::string_view name;
};

constexpr Stranger kStrangers[] = {{0, "GIF8", "GIF"},      {8, "WEBP", "WebP"},      {4, "ftyphei", "HEIC"},
                                   {4, "ftypavif", "AVIF"}, {4, "jP  ", "JPEG 2000"}, {128, "DICM", "DICOM"}};

Image decode(ImageBytes& source) {
  if (source.size() == 0) source.refuse("it is empty");
  const std::vector<uint8_t> bytes = source.read(0, std::min<uint64_t>(source.size(), 132));
  const std::string_view head(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  for (const Signature& signature : kSignatures) {
    if (head.starts_with(signature.start)) return signature.decode(source);
    if (signature.start.starts_with(head)) source.cut_short();
  }
  for (const auto& [offset, mark, name] : kStrangers) {
    if (offset < head.size() && head.substr(offset).starts_with(mark)) {
      source.unsupported(fmt::format("{} files; use JPEG, PNG, BMP or TIFF", name));
    }
  }
  source.refuse("it is not a JPEG, PNG, BMP or TIFF");
}

void check_fits_jpeg(const ImageView& view, std::string_view action) {
  const auto [width, height] = view.region.size();
  if (std::max(width, height) > kLongestJpegSide) {
    fail(ErrorCode::InvalidArgument, "cannot {}: the picture is {}x{}, and a JPEG's limit is {} on a side",
         action, width, height, kLongestJpegSide);
  }
}

}  // namespace

Image decode_image(std::span<const std::byte> file, std::string_view source) {
  ImageBytes bytes({reinterpret_cast<const uint8_t*>(file.data()), file.size()}, std::string(source));
  return decode(bytes);
}

Image load_image(const Path& path) {
  ImageBytes file(path);
  return decode(file);
}

std::string encode_image(const ImageView& view, FileEncoding encoding) {
  validate(view);
  if (encoding == FileEncoding::Jpeg) check_fits_jpeg(view, "encode");
  std::ostringstream stream;
  stream.exceptions(std::ios::badbit);
  (encoding == FileEncoding::Jpeg ? encode_jpeg : encode_png)(view, stream);
  return std::move(stream).str();
}

void save_image(const ImageView& view, const Path& path) {
  validate(view);
  std::string extension = to_utf8(path.extension());
  for (char& letter : extension) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  const bool jpeg = extension == ".jpg" || extension == ".jpeg";
  if (!jpeg && extension != ".png") {
    fail(ErrorCode::InvalidArgument, "cannot write '{}': its name must end in .png, .jpg or .jpeg",
         to_utf8(path));
  }
  if (jpeg) check_fits_jpeg(view, fmt::format("write '{}'", to_utf8(path)));
  write_stream(path, [&](std::ostream& stream) { (jpeg ? encode_jpeg : encode_png)(view, stream); });
}

}  // namespace kiln::vision
