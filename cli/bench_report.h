#pragma once

#include "print.h"

namespace kiln::cli {

/// Prints as tables what `kiln bench --json` would give.
void print_bench_report(const Json& report);

/// The inputs and the way that they were run, in a line.
std::string conditions_of(const Json& report);

}  // namespace kiln::cli
