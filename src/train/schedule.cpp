#include "train/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "train/call.h"

namespace kiln::train {

void Schedule::check() const {
  insist(kind >= Constant && kind <= Cosine, "there is no schedule {}", static_cast<int>(kind));
  insist(warmup_steps >= 0, "a warm-up cannot have {} steps", warmup_steps);
  if (kind == Constant) return;
  const int64_t fewest = kind == Step ? 1 : warmup_steps + 1;
  insist(steps >= fewest, "the schedule needs at least {} steps, but has {}", fewest, steps);
  insist(factor >= 0 && std::isfinite(factor), "a schedule's factor cannot be {}", factor);
}

double Schedule::at(int64_t step) const {
  if (step < warmup_steps) return static_cast<double>(step + 1) / static_cast<double>(warmup_steps);
  if (kind == Constant) return 1;
  const int64_t taken = step - warmup_steps, periods = taken / steps;
  if (kind == Step) return std::pow(factor, static_cast<double>(periods));
  const double done = std::min(static_cast<double>(taken) / static_cast<double>(steps - warmup_steps), 1.0);
  return std::lerp(1.0, factor, kind == Linear ? done : (1 - std::cos(std::numbers::pi * done)) / 2);
}

}  // namespace kiln::train
