#include "backend/cuda/target.h"

#include "core/error.h"

namespace kiln::cuda {

Target Target::of(int architecture) {
  if (architecture < kOldest)
    fail(ErrorCode::Unsupported, "Kiln needs sm_{} or later, not sm_{}", kOldest, architecture);
  switch (architecture) {
    case 75: return {architecture, 40, 64 * 1024};
    case 80: return {architecture, 108, 163 * 1024};
    case 90: return {architecture, 132, 227 * 1024};
    default: return {architecture, 56, 99 * 1024};
  }
}

std::string Target::name() const {
  return fmt::format("{}_{}{}", ptx ? "compute" : "sm", architecture, has_wgmma() ? "a" : "");
}

}  // namespace kiln::cuda
