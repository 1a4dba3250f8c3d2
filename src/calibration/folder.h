// What a calibration folder holds.
#pragma once

#include "core/files.h"
#include "runtime/signature.h"

namespace kiln::calibration {

struct TensorFiles {
  Path place;               ///< The sample's file or folder.
  std::vector<Path> files;  ///< One for each input, in the model's order.
};

/// One of the two is empty, and the other is in order of name.
struct Listing {
  std::vector<Path> images;
  std::vector<TensorFiles> samples;
};

/// Throws File if the folder cannot be read or holds no sample, and InvalidArgument if one lacks an input.
Listing list_samples(const Path& folder, const std::vector<Port>& inputs);

}  // namespace kiln::calibration
