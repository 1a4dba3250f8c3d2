#include <fmt/ranges.h>

#include <algorithm>
#include <array>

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
  static constexpr std::array<std::string_view, 5> kNarrowestFirst{"portable", "avx2", "avx2_vnni", "avx512",
                                                                   "avx512_vnni"};
  const auto rank = [](std::string_view name) { return std::ranges::find(kNarrowestFirst, name); };
  std::vector<const Simd*> tables = supported_simds();
  const std::optional<std::string> widest = os::environment("KILN_SIMD");
  if (!widest) return tables;
  if (rank(*widest) == kNarrowestFirst.end()) {
    fail(ErrorCode::InvalidArgument, "KILN_SIMD is '{}', but must be one of: {}", *widest,
         fmt::join(kNarrowestFirst, ", "));
  }
  std::erase_if(tables, [&](const Simd* table) { return rank(table->name) > rank(*widest); });
  return tables;
}

}  // namespace kiln::cpu
