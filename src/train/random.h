// The process's random numbers. They follow from the seed and the number of draws, on every device alike.
#pragma once

#include "train/variable.h"

namespace kiln::train {

struct RandomState {
  uint64_t seed = 0;
  uint64_t draws = 0;  ///< One for each tensor.
};

RandomState random_state();
void set_random_state(RandomState state);

/// In a compiled step, each run draws again.
Variable uniform(Site& site, DType dtype, const Extents& shape, double low, double high);
Variable normal(Site& site, DType dtype, const Extents& shape, double mean, double deviation);
/// One draw, as the I64 that ops::uniform_draws() takes.
Variable random_key(Site& site);

}  // namespace kiln::train
