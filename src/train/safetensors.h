// The safetensors format: the length of a JSON header, the header, and then each tensor's elements.
#pragma once

#include "train/archive.h"

namespace kiln::train {

/// Whether the file has room for the header that it announces.
bool has_safetensors_header(std::string_view file);
/// Whether it is such a file, though perhaps a damaged one.
bool starts_as_safetensors(std::string_view file);

Archive parse_safetensors(const Bytes& file);
/// Writes the file whole or not at all.
void write_safetensors(const Path& path, const Archive& archive);

}  // namespace kiln::train
