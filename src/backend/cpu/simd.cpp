#include <fmt/ranges.h>

#include "backend/cpu/simd_loops.h"
#include "core/error.h"
#include "core/os.h"

namespace kiln::cpu {

#ifdef __x86_64__
extern const Simd kAvx2Simd;
extern const Simd kAvx2VnniSimd;
extern const Simd kAvx512Simd;
extern const Simd kAvx512VnniSimd;
#endif

namespace {

std::vector<const Simd*> supported_simds() {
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

}  // namespace

std::vector<const Simd*> usable_simds() {
  const std::optional<std::string> widest = os::environment("KILN_SIMD");
  std::vector<const Simd*> tables;
  std::vector<std::string_view> names;
  for (const Simd* table : supported_simds()) {
    tables.push_back(table);
    names.emplace_back(table->name);
    if (widest == names.back()) return tables;
  }
  if (widest) {
    fail(ErrorCode::InvalidArgument, "KILN_SIMD is '{}', but this processor's kernels are: {}", *widest,
         fmt::join(names, ", "));
  }
  return tables;
}

}  // namespace kiln::cpu
