#pragma once

#include "train/variable.h"

namespace kiln::train {

/// Its type, shape and device, and then its elements in nested brackets. A large tensor shows each axis's ends.
std::string printed(const Variable& variable);

}  // namespace kiln::train
