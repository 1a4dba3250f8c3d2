#pragma once

#include "passes/program.h"

namespace kiln::cpu {

/// The value of a step's constant weights. Training can leave denormal ones for the channels that it gave up,
/// and Intel's processors multiply those many times more slowly. So in a convolution or a matrix product they
/// become zeros, if another weight of the same sum is over 2^64 times as large.
Tensor weights_to_pack(const Step& step, const Value& constant);

}  // namespace kiln::cpu
