#include "train/model_comparison.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "runtime/engine.h"

namespace kiln::train {
namespace {

std::vector<Tensor> results_on_cpu(const Bytes& model, const std::vector<Tensor>& inputs) {
  const auto engine = Engine::load_bytes(model.data, {.device = DeviceKind::Cpu});
  std::vector<NamedInput> named;
  named.reserve(inputs.size());
  for (const Tensor& x : inputs)
    named.push_back(
        {engine->signature().inputs.at(named.size()).name, x.dtype(), x.shape(), x.data(), x.byte_size()});
  return engine->run(named);
}

bool is_near(const Tensor& found, const Tensor& expected) {
  if (found.shape() != expected.shape()) return false;
  const std::vector<double> left = found.to_reals(), right = expected.to_reals();
  double error = 0, largest = 0;
  for (size_t i = 0; i < left.size(); ++i) {
    if (!std::isfinite(right[i])) continue;
    if (std::isnan(left[i])) return false;
    error = std::max(error, std::abs(left[i] - right[i]));
    largest = std::max(largest, std::abs(right[i]));
  }
  return error <= largest * (size_of(found.dtype()) == 2 ? 1e-2 : 1e-4);
}

}  // namespace

Tensor input_like(const Tensor& example, const Extents& shape) {
  std::vector<double> values(element_count(shape));
  const std::vector<double> given = example.to_reals();
  for (size_t i = 0; i < values.size(); ++i)
    values[i] =
        is_float(example.dtype()) ? std::sin(static_cast<double>(i + 1)) + 0.5 : given[i % given.size()];
  return Tensor::from_reals(example.dtype(), shape, values);
}

bool gives_same_results(const Bytes& model, const Bytes& reference, const std::vector<Tensor>& inputs) {
  const std::vector<Tensor> expected = results_on_cpu(reference, inputs);
  try {
    return std::ranges::equal(results_on_cpu(model, inputs), expected, is_near);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::OutOfMemory) throw;
    return false;
  }
}

}  // namespace kiln::train
