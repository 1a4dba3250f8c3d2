#include "train/torchsharp.h"

#include <algorithm>

#include "core/error.h"

namespace kiln::train {
namespace {

class StateReader {
 public:
  explicit StateReader(std::string_view file) : rest_(file) {}

  size_t left() const { return rest_.size(); }

  std::string_view take(uint64_t count, std::string_view what) {
    if (count > rest_.size()) {
      fail(ErrorCode::InvalidModel, "it is cut short: {} takes {} bytes, and only {} are left", what, count,
           rest_.size());
    }
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  /// Unsigned LEB128, of up to 63 bits.
  int64_t number(std::string_view what) {
    int64_t value = 0;
    for (int shift = 0; shift < 63; shift += 7) {
      const auto byte = static_cast<uint8_t>(take(1, what)[0]);
      value |= int64_t{byte & 0x7f} << shift;
      if (byte < 0x80) return value;
    }
    fail(ErrorCode::InvalidModel, "{} is too large", what);
  }

  std::string_view name() { return take(number("the length of a name"), "a name"); }

 private:
  std::string_view rest_;
};

DType torch_type(int64_t number, std::string_view name) {
  using enum DType;
  static const std::map<int64_t, DType> kTypes{{0, U8},  {1, I8},  {2, I16}, {3, I32},   {4, I64},
                                               {5, F16}, {6, F32}, {7, F64}, {11, Bool}, {15, BF16}};
  if (!kTypes.contains(number))
    fail(ErrorCode::Unsupported, "{} has PyTorch's type {}, which Kiln lacks", quoted_name(name), number);
  return kTypes.at(number);
}

Tensor torch_tensor(StateReader& reader, std::string_view name, const Bytes& file) {
  const std::string subject = quoted_name(name);
  const DType dtype = torch_type(reader.number("the type of " + subject), name);
  const auto rank = static_cast<size_t>(reader.number("the rank of " + subject));
  if (rank > kMostStoredAxes) fail(ErrorCode::InvalidModel, "{} has {} axes", subject, rank);
  Extents shape(rank);
  for (int64_t& size : shape) size = reader.number("a size of " + subject);
  const std::string_view data = reader.take(stored_size(name, dtype, shape), "the data of " + subject);
  return stored_tensor(name, dtype, shape, data, file);
}

}  // namespace

bool starts_as_torchsharp(std::string_view file) {
  constexpr int64_t kLastType = 15;
  try {
    StateReader reader(file);
    if (reader.number("") == 0) return false;
    const std::string_view name = reader.name();
    return !name.empty() && std::ranges::none_of(name, [](uint8_t letter) { return letter < ' '; }) &&
           reader.number("") <= kLastType;
  } catch (const Error&) {
    return false;
  }
}

Archive parse_torchsharp(const Bytes& file) {
  StateReader reader(file.text());
  Archive archive;
  for (int64_t count = reader.number("the number of tensors"); count > 0; --count) {
    const std::string_view name = reader.name();
    if (!archive.tensors.emplace(name, torch_tensor(reader, name, file)).second)
      fail(ErrorCode::InvalidModel, "it has {} twice", quoted_name(name));
  }
  if (reader.left() > 0) fail(ErrorCode::InvalidModel, "{} bytes follow its last tensor", reader.left());
  return archive;
}

}  // namespace kiln::train
