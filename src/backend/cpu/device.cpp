#include "backend/cpu/device.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "backend/cpu/executable.h"

namespace kiln::cpu {
namespace {

std::string brand_string() {
#ifdef __x86_64__
  constexpr unsigned kFirstBrandLeaf = 0x80000002;
  unsigned words[13] = {};
  for (unsigned i = 0; i < 3; ++i) {
    unsigned* part = words + 4 * i;
    if (__get_cpuid(kFirstBrandLeaf + i, part, part + 1, part + 2, part + 3) == 0) return {};
  }
  return reinterpret_cast<const char*>(words);
#else
  return {};
#endif
}

class CpuDevice final : public Device {
 public:
  explicit CpuDevice(const Simd& simd) : simd_(simd) {}

  std::string name() const override {
    const std::string brand = brand_string();
    const size_t first = brand.find_first_not_of(' ');
    return first == std::string::npos ? "CPU" : brand.substr(first, brand.find_last_not_of(' ') + 1 - first);
  }

  Precision precision_for(Precision) const override { return Precision::Fp32; }

  std::unique_ptr<Executable> compile(Program program, const CompileOptions& options) const override {
    return make_executable(std::move(program), options, simd_);
  }

 private:
  const Simd& simd_;
};

}  // namespace

std::unique_ptr<Device> open_device(const Simd& simd) { return std::make_unique<CpuDevice>(simd); }

std::unique_ptr<Device> open_device() { return open_device(*usable_simds().back()); }

}  // namespace kiln::cpu
