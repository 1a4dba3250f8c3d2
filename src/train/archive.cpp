#include "train/archive.h"

#include <algorithm>

#include "core/error.h"
#include "train/safetensors.h"
#include "train/torchsharp.h"

namespace kiln::train {
namespace {

/// torch.save() writes a zip file, or before PyTorch 1.6 a pickle that starts with a long integer.
bool is_pickled(std::string_view file) {
  if (file.starts_with("PK\3\4")) return true;
  return file.starts_with('\x80') && file.substr(0, 16).find("\x8a\x0a\x6c\xfc") != std::string_view::npos;
}

Archive parse_any(const Bytes& file) {
  const std::string_view text = file.text();
  if (text.empty()) fail(ErrorCode::InvalidModel, "it is empty");
  if (has_safetensors_header(text)) return parse_safetensors(file);
  // TorchSharp's format has no magic number, so a file in it may start as any other does.
  try {
    return parse_torchsharp(file);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::OutOfMemory) throw;
    if (is_pickled(text)) {
      fail(ErrorCode::Unsupported,
           "it is a zip file or a pickle, as PyTorch's torch.save() writes, and only Python can read that; "
           "convert it with safetensors.torch.save_file(torch.load(path), 'model.safetensors')");
    }
    if (starts_as_safetensors(text)) return parse_safetensors(file);
    if (starts_as_torchsharp(text)) throw;
    fail(ErrorCode::InvalidModel, "it is neither a safetensors file nor one from TorchSharp's save()");
  }
}

}  // namespace

Archive parse_archive(const Bytes& file, std::string_view source) {
  try {
    return parse_any(file);
  } catch (const Error& error) {
    fail(error.code(), "cannot read the checkpoint '{}': {}", source, error.what());
  }
}

std::string quoted_name(std::string_view name) {
  constexpr size_t kLongest = 200;
  return fmt::format("'{}{}'", name.substr(0, kLongest), name.size() > kLongest ? "..." : "");
}

size_t stored_size(std::string_view name, DType dtype, const Extents& shape) {
  // An empty tensor has strides too, which must not overflow.
  double span = 1;
  for (const int64_t size : shape) span *= std::max(static_cast<double>(size), 1.0);
  if (span > 0x1p56)
    fail(ErrorCode::InvalidModel, "{} has the shape {}, which is too large", quoted_name(name), to_text(shape));
  return static_cast<size_t>(element_count(shape)) * size_of(dtype);
}

Tensor stored_tensor(std::string_view name, DType dtype, Extents shape, std::string_view data,
                     const Bytes& file) {
  if (dtype == DType::Bool && std::ranges::any_of(data, [](char byte) { return byte != 0 && byte != 1; }))
    fail(ErrorCode::InvalidModel, "{} is bool, but has an element that is neither 0 nor 1", quoted_name(name));
  return {dtype, std::move(shape), data.data(), file.owner};
}

}  // namespace kiln::train
