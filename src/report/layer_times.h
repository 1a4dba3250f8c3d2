#pragma once

#include <span>

#include "report/html.h"

namespace kiln::report {

struct TimedLayer {
  std::string name;
  std::string op;
  std::string kernel;
  std::string type;  ///< Of its result.
  double milliseconds = 0;
};

/// The time of each layer, and of each kind of layer.
Html time_section(std::span<const TimedLayer> layers);

/// With fewer decimals as it grows, and no exponent.
std::string milliseconds_text(double milliseconds);

}  // namespace kiln::report
