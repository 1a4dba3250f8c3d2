#include "files.h"

#include <fmt/ranges.h>

#include <cerrno>
#include <fstream>
#include <random>
#include <system_error>

#include "path_rules.h"

namespace kiln::cli {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void refuse(std::string_view action, const std::string& path, std::string_view cause) {
  throw Error(ErrorCode::File, fmt::format("cannot {} '{}': {}", action, path, cause));
}

std::error_code last_stream_error() { return {errno != 0 ? errno : EIO, std::generic_category()}; }

std::error_code write_in_place(const fs::path& path, std::string_view text) {
  errno = 0;
  std::ofstream stream(path, std::ios::binary);
  stream << text;
  stream.close();
  return stream ? std::error_code() : last_stream_error();
}

std::error_code replace_file(const fs::path& path, std::string_view text) {
  const fs::path temporary = path.parent_path() / fmt::format(".kiln-{:08x}", std::random_device()());
  std::error_code error = write_in_place(temporary, text), ignored;
  if (!error) fs::rename(temporary, path, error);
  if (error) fs::remove(temporary, ignored);
  return error;
}

}  // namespace

std::filesystem::path to_path(std::string_view utf8) { return std::u8string(utf8.begin(), utf8.end()); }

std::string to_utf8(const std::filesystem::path& path) {
  const std::u8string text = path.u8string();
  return {text.begin(), text.end()};
}

bool is_in_folder(const fs::path& file, const fs::path& folder) {
  std::error_code ignored;
  // The dots serve for an empty path, and for Windows, which finds no folder whose path ends in a separator.
  return fs::equivalent(file.parent_path() / ".", folder / ".", ignored);
}

bool is_same_file(const fs::path& a, const fs::path& b) {
  std::error_code ignored;
  return fs::equivalent(a, b, ignored) ||
         (is_same_name(a.filename(), b.filename()) && is_in_folder(a, b.parent_path()));
}

void create_folder(const std::string& directory) {
  std::error_code error;
  std::filesystem::create_directories(to_path(directory), error);
  if (error) {
    throw Error(ErrorCode::File, fmt::format("cannot create the folder '{}': {}", directory, error.message()));
  }
}

void check_output_path(const std::string& path) {
  const fs::path file = to_path(path);
  std::error_code ignored;
  if (path.empty()) refuse("write", path, "the path is empty");
  if (fs::is_directory(file, ignored)) refuse("write", path, "it is a folder");
  if (file.has_parent_path() && !fs::is_directory(file.parent_path(), ignored))
    refuse("write", path, "its folder does not exist");
}

void write_text(const std::string& path, std::string_view text) {
  const fs::path file = to_path(path);
  const std::error_code error = is_special(file) ? write_in_place(file, text) : replace_file(file, text);
  if (error) refuse("write", path, error.message());
}

Tensor read_raw_input(const std::string& path, const TensorInfo& input, const Shape& shape) {
  std::error_code error;
  const uintmax_t size = fs::file_size(to_path(path), error);
  if (error) refuse("read", path, error.message());
  Tensor tensor(input.dtype, shape);
  if (size != tensor.bytes().size()) {
    throw Error(ErrorCode::InvalidArgument,
                fmt::format("'{}' has {} bytes, but input '{}' is {} {}, which needs {}", path, size,
                            input.name, name_of(input.dtype), fmt::join(shape, "x"), tensor.bytes().size()));
  }
  errno = 0;
  // The tensor is new, and so its bytes are ours to write.
  char* const elements = reinterpret_cast<char*>(const_cast<std::byte*>(tensor.bytes().data()));
  if (!std::ifstream(to_path(path), std::ios::binary).read(elements, static_cast<std::streamsize>(size)))
    refuse("read", path, last_stream_error().message());
  return tensor;
}

std::vector<Input> read_inputs(const std::vector<std::string>& arguments) {
  std::vector<Input> inputs;
  for (const std::string& argument : arguments) {
    const size_t equals = argument.find('=');
    std::error_code ignored;
    if (equals == std::string::npos || std::filesystem::exists(to_path(argument), ignored)) {
      inputs.emplace_back(Tensor::load(to_path(argument)));
    } else {
      inputs.emplace_back(argument.substr(0, equals), Tensor::load(to_path(argument.substr(equals + 1))));
    }
  }
  return inputs;
}

std::string save_numbered(const Tensor& tensor, const std::string& directory, std::string_view stem,
                          size_t index) {
  create_folder(directory);
  const std::filesystem::path path = to_path(directory) / fmt::format("{}_{}.npy", stem, index);
  tensor.save(path);
  return to_utf8(path);
}

}  // namespace kiln::cli
