// What TorchSharp's Module.save() writes: a count, and for each tensor its name, type, shape and elements.
#pragma once

#include "train/archive.h"

namespace kiln::train {

/// Whether it is likely to be such a file, though perhaps a damaged one.
bool starts_as_torchsharp(std::string_view file);

Archive parse_torchsharp(const Bytes& file);

}  // namespace kiln::train
