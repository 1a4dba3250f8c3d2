#include "backend/cpu/simd_loops.h"

namespace kiln::cpu {

#ifdef __x86_64__
extern const Simd kAvx2Simd;
extern const Simd kAvx2VnniSimd;
extern const Simd kAvx512Simd;
extern const Simd kAvx512VnniSimd;
#endif

std::vector<const Simd*> usable_simds() {
  static constexpr Simd kPortable = SimdLoops<xsimd::default_arch>::table("portable");
  std::vector<const Simd*> tables{&kPortable};
#ifdef __x86_64__
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("f16c"))
    return tables;
  tables.push_back(&kAvx2Simd);
  if (__builtin_cpu_supports("avxvnni")) tables.push_back(&kAvx2VnniSimd);
  if (!__builtin_cpu_supports("avx512bw") || !__builtin_cpu_supports("avx512cd") ||
      !__builtin_cpu_supports("avx512dq") || !__builtin_cpu_supports("avx512vl"))
    return tables;
  tables.push_back(&kAvx512Simd);
  if (__builtin_cpu_supports("avx512vnni")) tables.push_back(&kAvx512VnniSimd);
#endif
  return tables;
}

}  // namespace kiln::cpu
