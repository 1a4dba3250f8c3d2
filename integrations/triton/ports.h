// How a model's inputs and outputs appear in Triton.
#pragma once

#include <cstddef>
#include <cstdint>
#include <kiln/engine.hpp>
#include <span>
#include <string>
#include <vector>

namespace kiln::triton {

/// An input or output that the configuration lists.
struct Port {
  std::string name;
  size_t index = 0;  ///< Among the model's inputs or outputs.
  DType dtype = DType::Float32;
  Shape shape;             ///< As configured, after any reshape and with the batch. -1 is any size.
  bool is_scalar = false;  ///< In the model. Triton has no scalars, so there its shape is [1].
};

/// What a checked configuration serves.
struct Interface {
  int64_t max_batch_size = 0;
  std::vector<Port> inputs;  ///< All of the model's, in its order.
  std::vector<Port> outputs;
};

/// The type's name in Triton's protocol, such as "FP32". It is null if Triton has no such type.
const char* triton_name_of(DType dtype);

/// Whether the ranks agree, and every size that both fix.
bool shapes_agree(std::span<const int64_t> a, std::span<const int64_t> b);

}  // namespace kiln::triton
