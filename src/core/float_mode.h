#pragma once

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace kiln {

/// While it lives, this thread rounds to nearest and keeps denormals, whatever other code has set. Otherwise a
/// result would depend on which thread took which part of the work.
class StandardFloatMode {
 public:
  StandardFloatMode(const StandardFloatMode&) = delete;
  StandardFloatMode& operator=(const StandardFloatMode&) = delete;

#ifdef __x86_64__
  StandardFloatMode() {
    if (is_changed()) _mm_setcsr(previous_ & ~kModeBits);
  }
  ~StandardFloatMode() {
    if (is_changed()) _mm_setcsr(previous_);
  }

 private:
  static constexpr unsigned kDenormalsAreZero = 0x40;
  static constexpr unsigned kModeBits = _MM_ROUND_MASK | _MM_FLUSH_ZERO_MASK | kDenormalsAreZero;

  bool is_changed() const { return (previous_ & kModeBits) != 0; }

  unsigned previous_ = _mm_getcsr();
#else
  StandardFloatMode() = default;
#endif
};

}  // namespace kiln
