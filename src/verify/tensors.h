// Runs on tensors, and the comparison of their outputs.
#pragma once

#include "runtime/engine.h"
#include "verify/result.h"

namespace kiln::verify {

using NamedTensors = std::vector<std::pair<std::string, Tensor>>;

/// They borrow the tensors' elements.
std::vector<NamedInput> inputs_from(const NamedTensors& tensors);

/// Each of the model's inputs, in order. Those that `given` leaves out are random, and a note says so. They are
/// the same on every platform: floats in (0, 1], bytes in [1, 127], and other integers 0 or 1.
NamedTensors complete_inputs(const Engine& engine, std::span<const NamedInput> given,
                             std::vector<std::string>& notes);

/// The caller's tensors, by the names of the outputs that they stand for.
NamedTensors saved_outputs(const Engine& engine, std::span<const NamedInput> given);

NamedTensors outputs_of(const Engine& engine, const NamedTensors& inputs);

/// Adds each of the reference's outputs to Result::outputs, and returns the largest relative error.
double compare_outputs(const NamedTensors& reference, const NamedTensors& candidate, Result& result);

/// The least time of each step in a few runs.
std::vector<LayerTime> layer_times(const Engine& engine, const NamedTensors& inputs);

}  // namespace kiln::verify
