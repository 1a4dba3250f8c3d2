#include "core/files.h"

#include <cerrno>
#include <fstream>
#include <random>
#include <system_error>

#include "core/error.h"
#include "core/memory.h"

namespace kiln {
namespace {

namespace fs = std::filesystem;

/// Why a stream failed, given that errno was cleared beforehand.
std::error_code stream_error() { return {errno != 0 ? errno : EIO, std::generic_category()}; }

std::error_code write_parts(const Path& path, std::initializer_list<std::string_view> parts) {
  errno = 0;
  std::ofstream stream(path, std::ios::binary);
  if (!stream) return stream_error();
  for (const std::string_view part : parts)
    stream.write(part.data(), static_cast<std::streamsize>(part.size()));
  stream.close();
  return stream ? std::error_code() : stream_error();
}

std::error_code replace_file(const Path& path, std::initializer_list<std::string_view> parts) {
  std::random_device random;
  const Path temporary = path.parent_path() / fmt::format(".kiln-{:08x}{:08x}.tmp", random(), random());
  std::error_code error = write_parts(temporary, parts);
  if (!error) fs::rename(temporary, path, error);
  std::error_code ignored;
  if (error) fs::remove(temporary, ignored);
  return error;
}

}  // namespace

Path path_from_utf8(std::string_view text) {
  if constexpr (sizeof(Path::value_type) == 1) return {text};
  try {
    return {std::u8string(text.begin(), text.end())};
  } catch (const std::system_error&) {
    fail(ErrorCode::InvalidArgument, "the path '{}' is not valid UTF-8", text);
  }
}

std::string to_utf8(const Path& path) {
  const std::u8string text = path.u8string();
  return {text.begin(), text.end()};
}

Bytes read_file(const Path& path) {
  const auto refuse = [&](const std::string& cause) {
    fail(ErrorCode::File, "cannot read '{}': {}", to_utf8(path), cause);
  };
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (error) refuse(error.message());
  if (fs::is_directory(status)) refuse("it is a folder");
  if (!fs::is_regular_file(status)) refuse("it is not a regular file");

  errno = 0;
  std::ifstream stream(path, std::ios::binary | std::ios::ate);
  const std::streamoff size = stream.tellg();
  if (size < 0) refuse(stream_error().message());
  const std::shared_ptr<std::byte> memory = allocate_aligned(static_cast<size_t>(size));
  if (!stream.seekg(0).read(reinterpret_cast<char*>(memory.get()), size)) refuse(stream_error().message());
  return {{memory.get(), static_cast<size_t>(size)}, memory};
}

void write_file(const Path& path, std::initializer_list<std::string_view> parts) {
  std::error_code error;
  // Renaming would replace a device or a pipe with a plain file.
  const bool special = fs::is_other(fs::status(path, error));
  error = special ? write_parts(path, parts) : replace_file(path, parts);
  if (error) fail(ErrorCode::File, "cannot write '{}': {}", to_utf8(path), error.message());
}

}  // namespace kiln
