#include "backend/cpu/weights.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "ops/evaluate.h"
#include "ops/host.h"
#include "ops/matmul.h"
#include "ops/window.h"

namespace kiln::cpu {
namespace {

bool is_denormal(float x) { return (std::bit_cast<uint32_t>(x) & 0x7fffffff) - 1 < 0x007fffff; }

/// It has no early exit, and goes in blocks, so that the compiler vectorises it.
bool has_denormal(std::span<const float> values) {
  constexpr size_t kBlock = 64;
  int found = 0;
  for (; values.size() >= kBlock; values = values.subspan(kBlock)) {
    for (size_t i = 0; i < kBlock; ++i) found |= is_denormal(values[i]) ? 1 : 0;
  }
  return found != 0 || std::ranges::any_of(values, is_denormal);
}

/// The weights that one result sums: how many they are, and how far apart.
struct SummedWeights {
  int64_t count;
  int64_t stride;
};

std::optional<SummedWeights> summed_weights(const Step& step, const Extents& shape) {
  if (step.as<MatMul>()) return SummedWeights{shape.end()[-2], shape.back()};
  const auto* conv = step.as<Conv>();
  if (!conv) return std::nullopt;
  const int64_t inner = host::count_between(shape, 1, std::ssize(shape));
  return conv->transposed ? SummedWeights{shape[0] / conv->groups, inner} : SummedWeights{inner, 1};
}

void drop_outweighed(float* first, const SummedWeights& sum) {
  constexpr float kOutweighs = 0x1p-62F;
  float largest = 0;
  for (int64_t i = 0; i < sum.count; ++i) largest = std::max(largest, std::abs(first[i * sum.stride]));
  for (int64_t i = 0; largest >= kOutweighs && i < sum.count; ++i) {
    if (is_denormal(first[i * sum.stride])) first[i * sum.stride] = 0;
  }
}

}  // namespace

Tensor weights_to_pack(const Step& step, const Value& constant) {
  Tensor weights = evaluate_constant(constant);
  const std::optional<SummedWeights> sum = summed_weights(step, weights.shape());
  if (!sum || weights.dtype() != DType::F32 || !has_denormal(weights.elements<float>())) return weights;

  // The graph may share the original.
  Tensor result(DType::F32, weights.shape());
  copy(weights.view(), result.view());
  for (int64_t block = 0; block < result.size(); block += sum->count * sum->stride) {
    for (int64_t i = 0; i < sum->stride; ++i) drop_outweighed(&result.elements<float>()[block + i], *sum);
  }
  return result;
}

}  // namespace kiln::cpu
