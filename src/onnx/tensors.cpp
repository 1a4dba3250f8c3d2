#include "onnx/tensors.h"

#include <algorithm>
#include <charconv>

#include "core/error.h"
#include "core/narrow.h"
#include "core/os.h"

namespace kiln::onnx {
namespace {

size_t byte_count(DType dtype, const Extents& dims) {
  if (dims.size() > kLargestRank) {
    fail(ErrorCode::Unsupported, "it has {} axes, and Kiln allows {}", dims.size(), kLargestRank);
  }
  // Zeros are left out of the overflow check, because strides multiply the other sizes.
  auto bytes = static_cast<int64_t>(size_of(dtype));
  for (const int64_t size : dims) {
    if (size < 0) fail(ErrorCode::InvalidModel, "its shape {} has a negative size", to_text(dims));
    if (__builtin_mul_overflow(bytes, std::max<int64_t>(size, 1), &bytes)) {
      fail(ErrorCode::InvalidModel, "the size of its shape {} overflows", to_text(dims));
    }
  }
  return std::ranges::count(dims, 0) > 0 ? 0 : packed_size(dtype, static_cast<size_t>(bytes) / size_of(dtype));
}

/// The field of TensorProto that holds a type's elements when they are not raw, and its encoding.
std::pair<uint32_t, WireType> typed_field(DType dtype) {
  switch (dtype) {
    case DType::F32: return {4, WireType::Fixed32};
    case DType::F64: return {10, WireType::Fixed64};
    case DType::I64: return {7, WireType::Varint};
    case DType::U32:
    case DType::U64: return {11, WireType::Varint};
    default: return {5, WireType::Varint};
  }
}

/// Whatever the field, an element's low bytes are its storage: small floats are held as their bits, and
/// elements of 4 or 2 bits as the bytes that they are packed into.
Bytes decode_typed_data(const TensorProto& proto, DType dtype) {
  const auto [number, encoding] = typed_field(dtype);
  const size_t width = size_of(dtype);
  auto storage = std::make_shared<std::vector<std::byte>>();
  for (const Field& field : proto.typed_data) {
    if (field.number != number) fail(ErrorCode::InvalidModel, "its data is not stored as {}", dtype);
    for (const uint64_t& bits : field.repeated(encoding)) {
      const auto* first = reinterpret_cast<const std::byte*>(&bits);
      storage->insert(storage->end(), first, first + width);
    }
  }
  return {*storage, storage};
}

uint64_t external_number(const TensorProto& proto, Name key, uint64_t fallback) {
  const auto entry = proto.external_data.find(key);
  if (entry == proto.external_data.end()) return fallback;
  const std::string_view text = entry->second;
  uint64_t value = 0;
  const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (problem != std::errc() || end != text.data() + text.size()) {
    fail(ErrorCode::InvalidModel, "its external data's {}, '{}', is not a byte count", key, text);
  }
  return value;
}

Path real_path(const Path& path) {
  std::error_code problem;
  Path real = os::real_path(path, problem);
  if (problem)
    fail(ErrorCode::File, "cannot open its external data '{}': {}", to_utf8(path), problem.message());
  return real;
}

bool leaves_folder(const Path& relative) {
  return relative.empty() || relative.has_root_path() || std::ranges::count(relative, Path("..")) > 0;
}

}  // namespace

DType element_type(int64_t number) {
  if (const auto dtype = dtype_from_onnx(number)) return *dtype;
  static const std::map<int64_t, Name> kOthers = {
      {8, "string"}, {14, "complex64"}, {15, "complex128"}, {27, "float6e2m3"}, {28, "float6e3m2"}};
  const auto other = kOthers.find(number);
  fail(ErrorCode::Unsupported, "the element type {} is not supported",
       other == kOthers.end() ? std::to_string(number) : std::string(other->second));
}

Tensor TensorLoader::load(const TensorProto& proto) {
  const DType dtype = element_type(proto.data_type);
  const size_t expected = byte_count(dtype, proto.dims);
  const Bytes bytes = data_of(proto, dtype, expected);
  if (bytes.data.size() != expected) {
    fail(ErrorCode::InvalidModel, "it holds {} bytes, but {} {} needs {}", bytes.data.size(), dtype,
         to_text(proto.dims), expected);
  }
  if (proto.external) count_external(element_count(proto.dims) * size_of(dtype));
  if (dtype == DType::Bool && std::ranges::any_of(bytes.data, [](std::byte b) { return b > std::byte{1}; })) {
    fail(ErrorCode::InvalidModel, "it holds a bool that is neither 0 nor 1");
  }
  return unpack(dtype, proto.dims, bytes);
}

size_t TensorLoader::stored_bytes() const {
  size_t total = file_.data.size();
  const std::scoped_lock lock(options_.external_files->mutex);
  for (const auto& [path, file] : options_.external_files->by_path) total += file.data.size();
  return total;
}

// Any number of tensors may name the same bytes, and each may be checked, unpacked or copied into a plan.
void TensorLoader::count_external(size_t bytes) {
  constexpr size_t kMebibyte = 1 << 20;
  external_bytes_ += bytes;
  if (external_bytes_ <= 512 * kMebibyte) return;
  const size_t stored = stored_bytes();
  if (external_bytes_ <= 512 * kMebibyte + 16 * stored) return;
  fail(ErrorCode::InvalidModel, "it brings the external tensors to {} MiB: too large for a model of {} bytes",
       external_bytes_ / kMebibyte, stored);
}

Bytes TensorLoader::data_of(const TensorProto& proto, DType dtype, size_t expected) {
  if (proto.external) return external_data(proto, expected);
  if (proto.raw_data) return {std::as_bytes(std::span(*proto.raw_data)), file_.owner};
  return decode_typed_data(proto, dtype);
}

Bytes TensorLoader::external_data(const TensorProto& proto, size_t expected) {
  const auto location = proto.external_data.find("location");
  if (location == proto.external_data.end()) fail(ErrorCode::InvalidModel, "its external data has no location");
  const uint64_t offset = external_number(proto, "offset", 0);
  const uint64_t length = external_number(proto, "length", expected);

  const Bytes file = external_file(location->second);
  if (offset > file.data.size() || length > file.data.size() - offset) {
    fail(ErrorCode::InvalidModel, "its {} bytes at offset {} run past the end of '{}', which has {}", length,
         offset, location->second, file.data.size());
  }
  return {file.data.subspan(offset, length), file.owner};
}

Bytes TensorLoader::external_file(std::string_view location) const {
  auto& [mutex, by_location, by_path] = *options_.external_files;
  const std::scoped_lock lock(mutex);
  if (const auto known = by_location.find(location); known != by_location.end()) return known->second;
  const Path path = resolve(location);
  if (!by_path.contains(path)) by_path.emplace(path, read_file(path));
  return by_location[std::string(location)] = by_path.at(path);
}

Path TensorLoader::resolve(std::string_view location) const {
  if (!options_.folder) {
    fail(ErrorCode::InvalidModel,
         "its data is in the file '{}'; load the model by its path, so that it has a folder", location);
  }
  if (location.find('\0') != std::string_view::npos || leaves_folder(path_from_utf8(location))) {
    fail(ErrorCode::InvalidModel, "its external data '{}' is not a path inside the model's folder", location);
  }
  const Path folder = real_path(options_.folder->empty() ? Path(".") : *options_.folder);
  Path path = real_path(folder / path_from_utf8(location));
  if (!options_.allow_external_links && leaves_folder(path.lexically_relative(folder))) {
    fail(ErrorCode::InvalidModel,
         "its external data '{}' is a link that leaves the model's folder; if you trust the model, pass "
         "--allow-external-links, or set the engine option of that name",
         location);
  }
  return path;
}

Tensor parse_tensor(const Bytes& file, std::string_view source) {
  try {
    return TensorLoader(file, {}).load(read_tensor(file.text()));
  } catch (const Error& error) {
    const ErrorCode code = error.code() == ErrorCode::InvalidModel ? ErrorCode::InvalidArgument : error.code();
    fail(code, "cannot read '{}' as an ONNX tensor: {}", source, error.what());
  }
}

}  // namespace kiln::onnx
