// What a kernel case is built with.
#pragma once

#include <cmath>
#include <map>

#include "ops/ops.h"
#include "support/data.h"
#include "support/kernel_cases.h"

namespace kiln::sketching {

class Sketch {
 public:
  /// A dynamic size with this value.
  Dim size(int64_t value) {
    const int number = static_cast<int>(result.bindings.size());
    result.bindings.push_back(value);
    result.graph.symbols.push_back({"s" + std::to_string(number)});
    return Dim::symbol(number, result.graph.symbols.back().name);
  }

  Value input(const Shape& shape, DType dtype = DType::F32) {
    const int index = static_cast<int>(result.inputs.size());
    result.inputs.push_back(random_tensor(dtype, evaluate(shape, result.bindings), ++seed_));
    result.graph.inputs.push_back({"in" + std::to_string(index), ops::input(index, dtype, shape)});
    return result.graph.inputs.back().value;
  }

  Value weights(const Extents& shape, double scale = 1) {
    std::vector<double> values = random_tensor(DType::F32, shape, ++seed_).to_reals();
    for (double& value : values) value *= scale;
    return ops::constant(Tensor::from_reals(DType::F32, shape, values));
  }

  /// An image that lies channels-last.
  Value image(const Shape& shape, DType dtype = DType::F32) {
    Shape stored = shape;
    std::rotate(stored.begin() + 1, stored.begin() + 2, stored.end());
    std::vector<int> order{0, static_cast<int>(shape.size()) - 1};
    for (int axis = 1; axis + 1 < std::ssize(shape); ++axis) order.push_back(axis);
    return ops::transpose(input(stored, dtype), order);
  }

  Value conv(const Value& x, int64_t outputs, const Window& window, int64_t groups = 1,
             bool transposed = false) {
    const int64_t inputs = x.dim(1).constant();
    Extents shape = transposed ? Extents{inputs, outputs / groups} : Extents{outputs, inputs / groups};
    Extents bias{outputs};
    for (const WindowAxis& axis : window) {
      shape.push_back(axis.size);
      bias.push_back(1);
    }
    const Value w =
        weights(shape, 2 / std::sqrt(static_cast<double>(element_count(shape)) / static_cast<double>(outputs)));
    return (transposed ? ops::conv_transpose(x, w, window, groups) : ops::conv(x, w, window, groups)) +
           weights(bias);
  }

  KernelCase result;

 private:
  unsigned seed_ = 0;
};

inline Window square(int64_t size, int64_t stride = 1) {
  return Window(2, {size, stride, 1, size / 2, size / 2});
}
inline Value call(Fn fn, const Value& x) { return ops::call(fn, {x}); }
inline Value channels_last(const Value& x) { return ops::transpose(x, {0, 2, 3, 1}); }

inline Value heads(const Value& x, int64_t count) {
  return ops::transpose(ops::reshape(x, {x.dim(0), x.dim(1), count, floor_div(x.dim(2), count)}), {0, 2, 1, 3});
}

using Recipe = Values (*)(Sketch&);
using Recipes = std::map<std::string, Recipe>;

/// Quantised layers, in level_cases.cpp.
Recipes quantised_layers();
/// Those in training_cases.cpp.
Recipes gradient_layers();

}  // namespace kiln::sketching
