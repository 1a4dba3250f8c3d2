// Turns an operation's graph into its results.
#pragma once

#include "train/variable.h"

namespace kiln::train {

/// Computes `roots` on the device, or adds them to this thread's trace. Their Input nodes stand for `operands`.
std::vector<Content> realize(Site& site, const Values& roots, std::span<const Content> operands);

/// An Input node that stands for operand number `index`.
Value stand_in(int index, const Content& content);

/// `roots` with each chain of Maps as one formula.
Values fused(const Values& roots);

/// `roots`, rebuilt with some of the nodes that they need replaced.
Values substituted(const Values& roots, const std::unordered_map<Value, Value>& replacements);

/// False in a trace.
bool holds_nan(Site& site, const Content& content);

}  // namespace kiln::train
