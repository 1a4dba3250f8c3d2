#ifdef __x86_64__

#include "backend/cpu/simd_loops.h"

namespace kiln::cpu {

extern constexpr Simd kAvx512Simd = SimdLoops<xsimd::avx512bw>::table("avx512");
extern constexpr Simd kAvx512VnniSimd = SimdLoops<xsimd::avx512bw>::vnni_table("avx512_vnni");

}  // namespace kiln::cpu

#endif
