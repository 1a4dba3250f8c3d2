#ifdef __x86_64__

#include "backend/cpu/simd_loops.h"

namespace kiln::cpu {

// Constant data, so that none of this file's code runs before the processor has been checked.
extern constexpr Simd kAvx2Simd = SimdLoops<xsimd::fma3<xsimd::avx2>>::table("avx2");
extern constexpr Simd kAvx2VnniSimd = SimdLoops<xsimd::fma3<xsimd::avx2>>::vnni_table("avx2_vnni");

}  // namespace kiln::cpu

#endif
