// The named functions on variables. include/kiln/train.h lists them, with their arguments.
#pragma once

#include "train/variable.h"

namespace kiln::train {

Variable call(std::string_view function, const Variables& operands, const Extents& integers = {},
              const std::vector<double>& reals = {});

Variable filled(Site& site, DType dtype, const Extents& shape, double value);

/// What BatchNorm holds. The statistics are assigned in training.
struct BatchNormTensors {
  Variable scale;
  Variable shift;
  Variable mean;
  Variable variance;
};

/// `momentum` is the share of the batch's statistics in the new ones, as in PyTorch.
Variable batch_norm(const Variable& x, const BatchNormTensors& tensors, bool training, double momentum,
                    double epsilon);

}  // namespace kiln::train
