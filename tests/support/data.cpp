#include "support/data.h"

#include <cmath>
#include <random>

namespace kiln {

Tensor random_tensor(DType dtype, const Extents& shape, unsigned seed) {
  std::mt19937 engine(seed);
  std::vector<double> values(element_count(shape));
  for (double& value : values) {
    value = is_float(dtype) ? (static_cast<double>(engine() % 65536) - 32767.5) / 32768
                            : static_cast<double>(engine() % (dtype == DType::Bool ? 2 : 5));
  }
  return Tensor::from_reals(dtype, shape, values);
}

double relative_error(const Tensor& actual, const Tensor& expected) {
  if (actual.shape() != expected.shape()) return INFINITY;
  const std::vector<double> got = actual.to_reals();
  const std::vector<double> wanted = expected.to_reals();
  double difference = 0;
  double norm = 0;
  for (size_t i = 0; i < got.size(); ++i) {
    if (!std::isfinite(got[i]) || !std::isfinite(wanted[i])) {
      if (got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i]))) continue;
      return INFINITY;
    }
    difference += (got[i] - wanted[i]) * (got[i] - wanted[i]);
    norm += wanted[i] * wanted[i];
  }
  return difference == 0 ? 0 : std::sqrt(difference / norm);
}

}  // namespace kiln
