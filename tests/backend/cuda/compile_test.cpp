// What can be checked with NVRTC alone.
#include <gmock/gmock.h>

#include <map>
#include <set>

#include "backend/cuda/binaries.h"
#include "backend/cuda/embedded.h"
#include "backend/cuda/lowered_case.h"

namespace kiln::cuda {
namespace {

bool has_unsigned_levels(const Kernel& kernel) {
  return kernel.source.find("LeftElement = Level<unsigned") != std::string::npos;
}

// Kernels of one variant take the same paths through their file.
std::string variant_of(const Kernel& kernel) {
  if (kernel.function.starts_with("scatter"))
    return fmt::format("{} {}", kernel.name(), kernel.pointers.back().dtype);
  if (kernel.function == "pool") return fmt::format("{} {}", kernel.name(), kernel.pointers.back().dtype);
  if (kernel.function == "weight_gradient_mma") return kernel.function + kernel.tactic.substr(0, 4);
  if (!kernel.function.starts_with("gemm"))
    return kernel.function == "recurrence" ? kernel.name() : kernel.function;
  const bool windows = !kernel.maps.empty() && kernel.maps[0].windows;
  return kernel.function + " " + kernel.tactic.substr(0, 4) + (has_unsigned_levels(kernel) ? " unsigned" : "") +
         (kernel.tactic.ends_with("gather") ? " gather" : "") + (windows ? " windows" : "");
}

std::set<std::string> kernel_files(const Target& target) {
  std::set<std::string> stems;
  for (const EmbeddedFile& file : embedded_files()) {
    if (file.name.ends_with(".cu")) stems.emplace(file.name.substr(0, file.name.size() - 3));
  }
  if (!target.has_wgmma()) {
    stems.erase("gemm_wgmma");
    stems.erase("gemm_patch");
  }
  return stems;
}

class EachTarget : public testing::TestWithParam<int> {};

TEST_P(EachTarget, EveryVariantCompilesAndFitsSharedMemory) {
  const Target target = Target::of(GetParam());
  std::map<std::string, Kernel> variants;
  for (const std::string& name : kernel_case_names()) {
    const KernelCase source = make_kernel_case(name);
    for (const Precision precision : {Precision::Fp16, Precision::Tf32, Precision::Fp32}) {
      for (const std::vector<Kernel>& kernels : LoweredCase(source, target, precision).kernels) {
        ASSERT_FALSE(kernels.empty()) << name;
        for (const Kernel& kernel : kernels) {
          EXPECT_LE(kernel.shared_bytes, target.shared_bytes) << name << ": " << kernel.name();
          // The compiler refuses more than 48 KB of static shared memory, which every target has.
          variants.try_emplace(variant_of(kernel) + (is_static(kernel.values) ? "" : " general"), kernel);
        }
      }
    }
  }
  std::vector<const Kernel*> kernels;
  std::set<std::string> functions;
  for (const auto& [variant, kernel] : variants) {
    kernels.push_back(&kernel);
    functions.insert(kernel.function);
  }
  EXPECT_EQ(functions, kernel_files(target));
  EXPECT_EQ(variants.contains("gemm_mma tf32"), target.has_tf32());
  for (const auto& [source, binary] : compile_all(kernels, target, DiskCache({}), {})) {
    EXPECT_THAT(binary, testing::StartsWith("\177ELF"));
  }
}

INSTANTIATE_TEST_SUITE_P(Nvrtc, EachTarget, testing::Values(75, 86, 89, 90, 120),
                         [](const auto& info) { return "sm_" + std::to_string(info.param); });

}  // namespace
}  // namespace kiln::cuda
