// The parts of a model's description that both `build` and `inspect` print.
#pragma once

#include "print.h"

namespace kiln::cli {

/// Such as "the CPU, and GPUs of sm_86 and sm_89".
std::string served_without_nvrtc(const Json& targets);

/// The inputs, outputs and profiles of an engine, or the options of a predictor.
void print_plan_sections(const Json& report);

/// The overrides, and what calibration found.
void print_precision_sections(const Json& report);

/// Exporters store whole lists of labels in one value; --json has the full text.
std::string abbreviate(const std::string& text);

}  // namespace kiln::cli
