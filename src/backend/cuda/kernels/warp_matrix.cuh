// Copies into shared memory, and the warp-wide matrix instructions.
#pragma once

KILN_DEVICE unsigned shared_address(const void* pointer) { return unsigned(__cvta_generic_to_shared(pointer)); }

/// Copies 16 bytes to shared memory, or zeros if not `valid`. From sm_80 on it does not wait for them.
KILN_DEVICE void copy_16_bytes(void* to, const void* from, bool valid) {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(to)), "l"(from),
               "r"(valid ? 16 : 0));
#else
  *static_cast<uint4*>(to) = valid ? *static_cast<const uint4*>(from) : uint4{};
#endif
}

KILN_DEVICE void end_copy_group() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

/// Waits until the whole block's copies have landed, but for each thread's last Pending groups.
template <int Pending>
KILN_DEVICE void wait_for_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
#endif
  __syncthreads();
}

/// Loads four matrices of 8 rows by 16 bytes. Lane 8 * i + r gives the address of matrix i's row r.
KILN_DEVICE void load_matrices(unsigned (&fragment)[4], const void* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(fragment[0]), "=r"(fragment[1]), "=r"(fragment[2]), "=r"(fragment[3])
               : "r"(shared_address(row))
               : "memory");
}

KILN_DEVICE void load_matrices_transposed(unsigned (&fragment)[4], const void* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(fragment[0]), "=r"(fragment[1]), "=r"(fragment[2]), "=r"(fragment[3])
               : "r"(shared_address(row))
               : "memory");
}

/// The left operand of multiply(), from 16 rows of 32 bytes that start at `tile`.
KILN_DEVICE void load_left(unsigned (&fragment)[4], const char* tile, int pitch) {
  const int lane = threadIdx.x % 32;
  load_matrices(fragment, tile + lane % 16 * pitch + lane / 16 * 16);
}

/// Two right operands, from 16 rows of 32 bytes, each row being one column of the product.
KILN_DEVICE void load_right(unsigned (&fragments)[4], const char* tile, int pitch) {
  const int lane = threadIdx.x % 32;
  load_matrices(fragments, tile + (lane % 8 + lane / 16 * 8) * pitch + lane / 8 % 2 * 16);
}

/// Adds a 16 x 8 product over 32 bytes of depth. Lane 4 * g + t holds columns 2 * t and 2 * t + 1 of row g
/// in sum[0] and sum[1], and of row g + 8 in sum[2] and sum[3]. T is Half, or float for TF32.
template <class T>
KILN_DEVICE void multiply(float (&sum)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
#if __CUDA_ARCH__ >= 800
#define KILN_MMA(form)                                                                            \
  asm("mma.sync.aligned." form " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])                                    \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))
  if constexpr (kSame<T, Half>) {
    KILN_MMA("m16n8k16.row.col.f32.f16.f16.f32");
  } else {
    KILN_MMA("m16n8k8.row.col.f32.tf32.tf32.f32");
  }
#undef KILN_MMA
#else
  static_assert(kSame<T, Half>, "TF32 needs sm_80");
#pragma unroll
  for (int part = 0; part < 2; ++part) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
        : "r"(a[2 * part]), "r"(a[2 * part + 1]), "r"(part == 0 ? b0 : b1));
  }
#endif
}

/// The same for levels. T is the left operand's type, and the right one's is signed.
template <class T>
KILN_DEVICE void multiply(int (&sum)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
#if __CUDA_ARCH__ >= 800
#define KILN_MMA(left)                                                          \
  asm("mma.sync.aligned.m16n8k32.row.col.s32." left                             \
      ".s8.s32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : "+r"(sum[0]), "+r"(sum[1]), "+r"(sum[2]), "+r"(sum[3])                  \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))
#else
#define KILN_MMA(left)                                                                         \
  _Pragma("unroll") for (int i = 0; i < 4; ++i) asm(                                           \
      "mma.sync.aligned.m8n8k16.row.col.s32." left ".s8.s32 {%0, %1}, {%2}, {%3}, {%0, %1};" : \
      "+r"(sum[i % 2 * 2]), "+r"(sum[i % 2 * 2 + 1]) : "r"(a[i]), "r"(i < 2 ? b0 : b1))
#endif
  if constexpr (kSame<T, Level<signed char>>) {
    KILN_MMA("s8");
  } else {
    KILN_MMA("u8");
  }
#undef KILN_MMA
}

/// The tensor cores would truncate, which biases every sum toward zero.
KILN_DEVICE void round_to_tf32(unsigned (&fragment)[4]) {
#if __CUDA_ARCH__ >= 800
  for (unsigned& bits : fragment) asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(__uint_as_float(bits)));
#endif
}
