#pragma once

#include <map>

#include "core/files.h"
#include "core/tensor.h"

namespace kiln::train {

/// What a file of named tensors holds.
struct Archive {
  using Tensors = std::map<std::string, Tensor, std::less<>>;
  using Metadata = std::map<std::string, std::string, std::less<>>;

  Tensors tensors;
  Metadata metadata;
};

/// Reads safetensors or TorchSharp's format, told apart by content. The tensors may share the file's memory.
/// Throws InvalidModel or Unsupported, naming `source` and the cause.
Archive parse_archive(const Bytes& file, std::string_view source);

// For the two readers.

constexpr size_t kMostStoredAxes = 32;

/// A name from a file, in quotes, and cut short if it is long.
std::string quoted_name(std::string_view name);
/// Throws InvalidModel if the shape is too large.
size_t stored_size(std::string_view name, DType dtype, const Extents& shape);
/// `data` lies in `file`, and is of that size.
Tensor stored_tensor(std::string_view name, DType dtype, Extents shape, std::string_view data,
                     const Bytes& file);

}  // namespace kiln::train
