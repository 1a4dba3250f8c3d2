// QuantizeLinear and DequantizeLinear, as the importer spells them.
#pragma once

#include "graph/graph.h"

namespace kiln {

/// `x` rounded to the nearest value that bytes of this type can stand for.
Value fake_quantised(const Value& x, double scale, DType bytes = DType::I8, int zero = 0);

/// The same for weights, with a scale for each channel along `axis`.
Value fake_quantised_weights(const Value& weights, int axis);

}  // namespace kiln
