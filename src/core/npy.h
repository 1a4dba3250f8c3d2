#pragma once

#include "core/files.h"
#include "core/tensor.h"

namespace kiln {

bool is_npy(const Bytes& file);
/// `source` names the file in errors.
Tensor parse_npy(const Bytes& file, std::string_view source);
void save_npy(const Tensor& tensor, const Path& path);

}  // namespace kiln
