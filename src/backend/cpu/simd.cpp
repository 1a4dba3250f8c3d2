#include "backend/cpu/simd_loops.h"

namespace kiln::cpu {

const Simd& portable_simd() {
  static constexpr Simd kTable = SimdLoops<xsimd::default_arch>::table("portable");
  return kTable;
}

#ifdef __x86_64__
extern const Simd kAvx2Simd;

const Simd* avx2_simd() {
  const bool able =
      __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("f16c");
  return able ? &kAvx2Simd : nullptr;
}
#else
const Simd* avx2_simd() { return nullptr; }
#endif

}  // namespace kiln::cpu
