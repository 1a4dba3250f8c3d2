#pragma once

#include "runtime/engine.h"

namespace kiln::report {

struct Timings {
  std::span<const double> layers;  ///< A time for each of the engine's layers, for one run after another.
  std::span<const double> runs;    ///< Of whole runs. It may be empty.
  std::string caption;
};

/// Throws InvalidArgument unless the times, in milliseconds, fit the engine.
std::string timing_page(const Engine& engine, const Timings& timings);

}  // namespace kiln::report
