#pragma once

#include "train/variable.h"

namespace kiln::train {

/// The L2 norm of one or more tensors together, as F32.
Variable joint_norm(const Variables& tensors);
/// What brings a norm down to `most`, or 1 if it is below.
Variable clipping_factor(const Variable& norm, double most);
/// Scales the gradients that the variables have, and returns their norm before.
double clip_gradients(const Variables& variables, double most);

}  // namespace kiln::train
