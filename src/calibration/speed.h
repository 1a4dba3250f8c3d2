#pragma once

#include "calibration/samples.h"

namespace kiln::calibration {

/// The tuner's time for each layer, in microseconds. A kernel that only converts may have a name of its own.
using LayerTimes = std::map<std::string, double>;
using LayerTimer = std::function<LayerTimes(const Source&)>;

/// Raises to FP16 the INT8 layers that are slower as they are, or all of them, if the whole is then faster.
void raise_slow_layers(Source& source, const LayerTimer& time);

/// Times at the shapes that the engine will be tuned for. It is empty where the build times nothing.
LayerTimer gpu_timer(const Source& source, const Options& options, const Samples* samples);

}  // namespace kiln::calibration
