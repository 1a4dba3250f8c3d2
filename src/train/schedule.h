#pragma once

#include <cstdint>

namespace kiln::train {

/// How the learning rate changes with the number of steps taken. As kiln_schedule.
struct Schedule {
  enum Kind : int { Constant, Step, Linear, Cosine };

  Kind kind = Constant;
  int64_t warmup_steps = 0;
  int64_t steps = 0;
  double factor = 0;

  /// Throws InvalidArgument.
  void check() const;
  /// What the rate is multiplied by.
  double at(int64_t step) const;
};

}  // namespace kiln::train
