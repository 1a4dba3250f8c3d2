// The history of variables, and the walk back through it. A gradient has no history of its own.
#pragma once

#include "train/variable.h"

namespace kiln::train {

/// The gradient of `result` for each of `sources`, or null where it does not depend on one. `seed` has the
/// result's shape, and may be null if that has one element. The history is freed unless it is kept.
Variables gradients(const Variable& result, const Variables& sources, const Variable& seed = {},
                    bool keep_history = false);

/// Adds those gradients to the grad() of every variable that requires one and has no history.
void backward(const Variable& result, const Variable& seed = {}, bool keep_history = false);

}  // namespace kiln::train
