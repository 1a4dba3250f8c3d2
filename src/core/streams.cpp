#include "core/streams.h"

#include <cerrno>
#include <chrono>
#include <random>
#include <system_error>
#include <thread>

#include "core/error.h"
#include "core/os.h"

namespace kiln {
namespace {

namespace fs = std::filesystem;
using Writer = std::function<void(std::ostream&)>;

/// Why a stream failed, given that errno was cleared beforehand.
std::error_code stream_error() { return {errno != 0 ? errno : EIO, std::generic_category()}; }

/// Windows refuses to rename a file that is open, or to open one that is being renamed. Another Kiln or a virus
/// scanner holds a file only for a moment, so a refused attempt is repeated for two seconds.
std::error_code once_free(const std::function<std::error_code()>& attempt) {
  constexpr int kMostAttempts = 100;
  constexpr std::chrono::milliseconds kPause{20};
  for (int made = 1;; ++made) {
    const std::error_code error = attempt();
    if (!os::kWindows || error != std::errc::permission_denied || made == kMostAttempts) return error;
    std::this_thread::sleep_for(kPause);
  }
}

std::error_code write_in_place(const Path& path, const Writer& write) {
  errno = 0;
  std::ofstream stream(path, std::ios::binary);
  if (!stream) return stream_error();
  write(stream);
  stream.close();
  return stream ? std::error_code() : stream_error();
}

std::error_code replace_file(const Path& path, const Writer& write) {
  std::random_device random;
  const Path temporary = path.parent_path() / fmt::format(".kiln-{:08x}{:08x}.tmp", random(), random());
  std::error_code error;
  std::error_code ignored;
  try {
    error = write_in_place(temporary, write);
  } catch (...) {
    fs::remove(temporary, ignored);
    throw;
  }
  if (!error) error = move_into_place(temporary, path);
  if (error) fs::remove(temporary, ignored);
  return error;
}

}  // namespace

InputFile::InputFile(Path path) : path_(std::move(path)) {
  std::error_code error;
  const fs::file_status status = fs::status(path_, error);
  if (error) refuse(error.message());
  if (fs::is_directory(status)) refuse("it is a folder");
  if (!fs::is_regular_file(status)) refuse("it is not a regular file");

  error = once_free([&] {
    errno = 0;
    stream_.open(path_, std::ios::binary | std::ios::ate);
    return stream_.is_open() ? std::error_code() : stream_error();
  });
  if (error) refuse(error.message());
  const std::streamoff size = stream_.tellg();
  if (size < 0) refuse(stream_error().message());
  size_ = static_cast<uint64_t>(size);
}

void InputFile::read(uint64_t offset, void* to, size_t count) {
  errno = 0;
  stream_.seekg(static_cast<std::streamoff>(offset));
  if (!stream_.read(static_cast<char*>(to), static_cast<std::streamsize>(count))) {
    refuse(stream_error().message());
  }
}

void InputFile::refuse(const std::string& cause) const {
  fail(ErrorCode::File, "cannot read '{}': {}", to_utf8(path_), cause);
}

std::error_code move_into_place(const Path& from, const Path& to) {
  return once_free([&] { return os::rename(from, to); });
}

void write_stream(const Path& path, const Writer& write) {
  // Renaming would replace a device or a pipe with a plain file.
  const std::error_code error = os::is_device(path) ? write_in_place(path, write) : replace_file(path, write);
  if (error) fail(ErrorCode::File, "cannot write '{}': {}", to_utf8(path), error.message());
}

}  // namespace kiln
