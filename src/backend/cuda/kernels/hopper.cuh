// Hopper's barriers, bulk tensor copies and warpgroup products. Addresses are in shared memory.
#pragma once

KILN_DEVICE void init_barrier(unsigned barrier, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

/// Waits for the phase with this parity to end. On a new barrier, parity 1 passes at once.
KILN_DEVICE void wait_barrier(unsigned barrier, unsigned parity) {
  asm volatile(
      "{ .reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1; @!done bra again; "
      "}" ::"r"(barrier),
      "r"(parity)
      : "memory");
}

KILN_DEVICE void arrive(unsigned barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

KILN_DEVICE void arrive_expecting(unsigned barrier, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes) : "memory");
}

KILN_DEVICE void prefetch_map(const TensorMap& map) { asm volatile("prefetch.tensormap [%0];" ::"l"(&map)); }

KILN_DEVICE void copy_tile(unsigned to, const TensorMap& map, unsigned barrier, int column, int row) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%3, %4}], "
      "[%2];" ::"r"(to),
      "l"(&map), "r"(barrier), "r"(column), "r"(row)
      : "memory");
}

/// Copies one window tap of a run of output pixels, whose first window has its corner at x, y.
KILN_DEVICE void copy_pixels(unsigned to, const TensorMap& map, unsigned barrier, int channel, int x, int y,
                             int image, unsigned short tap_x, unsigned short tap_y) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%3, %4, %5, %6}], [%2], {%7, %8};" ::"r"(to),
      "l"(&map), "r"(barrier), "r"(channel), "r"(x), "r"(y), "r"(image), "h"(tap_x), "h"(tap_y)
      : "memory");
}

/// Copies a rectangle of one image, whose corner may be outside it.
KILN_DEVICE void copy_patch(unsigned to, const TensorMap& map, unsigned barrier, int channel, int x, int y,
                            int image) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%3, %4, %5, %6}], [%2];" ::"r"(to),
      "l"(&map), "r"(barrier), "r"(channel), "r"(x), "r"(y), "r"(image)
      : "memory");
}

/// Describes a matrix whose rows are RowBytes long and swizzled over that width. Each eight rows lie LineBytes
/// after the eight before. The swizzle follows the address, so the matrix may start at any row of a copy.
template <int RowBytes, int LineBytes = 8 * RowBytes>
KILN_DEVICE unsigned long long matrix_descriptor(unsigned address) {
  constexpr unsigned long long kSwizzle = RowBytes == 128 ? 1 : RowBytes == 64 ? 2 : 3;
  constexpr unsigned long long kEightRows = LineBytes / 16;
  return (address & 0x3ffff) >> 4 | 1ULL << 16 | kEightRows << 32 | kSwizzle << 62;
}

KILN_DEVICE void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
KILN_DEVICE void end_product_group() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

template <int Pending>
KILN_DEVICE void wait_for_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

// The instruction names each of its accumulators, so its text is built up 32 columns at a time.
// clang-format off
#define KILN_SUMS_32 "%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18"
#define KILN_SUMS_64 KILN_SUMS_32 ",%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31,%32,%33,%34"
#define KILN_SUMS_96 KILN_SUMS_64 ",%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47,%48,%49,%50"
#define KILN_SUMS_128 KILN_SUMS_96 ",%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63,%64,%65,%66"
#define KILN_SUMS_160 KILN_SUMS_128 ",%67,%68,%69,%70,%71,%72,%73,%74,%75,%76,%77,%78,%79,%80,%81,%82"
#define KILN_SUMS_192 KILN_SUMS_160 ",%83,%84,%85,%86,%87,%88,%89,%90,%91,%92,%93,%94,%95,%96,%97,%98"
#define KILN_SUMS_224 KILN_SUMS_192 ",%99,%100,%101,%102,%103,%104,%105,%106,%107,%108,%109,%110,%111,%112,%113,%114"
#define KILN_SUMS_256 KILN_SUMS_224 ",%115,%116,%117,%118,%119,%120,%121,%122,%123,%124,%125,%126,%127,%128,%129,%130"
#ifdef LEFT_LEVELS
#define KILN_SUM "+r"
#else
#define KILN_SUM "+f"
#endif
#define KILN_BIND_FOUR(i) KILN_SUM(sums[i]), KILN_SUM(sums[i + 1]), KILN_SUM(sums[i + 2]), KILN_SUM(sums[i + 3])
#define KILN_BIND(i) KILN_BIND_FOUR(i), KILN_BIND_FOUR(i + 4), KILN_BIND_FOUR(i + 8), KILN_BIND_FOUR(i + 12)
#define KILN_BIND_32 KILN_BIND(0)
#define KILN_BIND_64 KILN_BIND_32, KILN_BIND(16)
#define KILN_BIND_96 KILN_BIND_64, KILN_BIND(32)
#define KILN_BIND_128 KILN_BIND_96, KILN_BIND(48)
#define KILN_BIND_160 KILN_BIND_128, KILN_BIND(64)
#define KILN_BIND_192 KILN_BIND_160, KILN_BIND(80)
#define KILN_BIND_224 KILN_BIND_192, KILN_BIND(96)
#define KILN_BIND_256 KILN_BIND_224, KILN_BIND(112)
#define KILN_WGMMA_OF(columns, types, options)                                                              \
  asm volatile("{ .reg .pred keep; setp.ne.b32 keep, %2, 0; wgmma.mma_async.sync.aligned.m64n" #columns types \
               " {" KILN_SUMS_##columns "}, %0, %1, keep" options "; }"                                     \
               : "+l"(a), "+l"(b), "+r"(accumulate), KILN_BIND_##columns)
#define KILN_WGMMA(columns, types, options) KILN_WGMMA_OF(columns, types, options)
// clang-format on

/// Starts a 64 x TILE_N product over 32 bytes of depth. Each warp has 16 of the rows, and holds every eight
/// columns as mma.sync does. With `accumulate` zero, the product replaces the sums.
KILN_DEVICE void start_product(Sum (&sums)[TILE_N / 2], unsigned long long a, unsigned long long b,
                               int accumulate) {
#ifdef LEFT_LEVELS
  KILN_WGMMA(TILE_N, "k32.s32." LEFT_LEVELS ".s8", "");
#elif HALF_PRECISION
  KILN_WGMMA(TILE_N, "k16.f32.f16.f16", ", 1, 1, 0, 0");
#else
  KILN_WGMMA(TILE_N, "k8.f32.tf32.tf32", ", 1, 1");
#endif
}
