// What every kernel shares: its arguments, the storage types, and access to strided tensors.
//
// A prelude describes each tensor with a struct that has
//   Type        the storage type
//   kPointer    its place in Args::pointers
//   kConstant   whether no kernel writes it
//   kSaturates  whether a store clamps to the range of FP16
//   kPack       how many elements along the kernel's vector axis can be moved at once
//   step()      the stride of the vector axis
//   offset()    where the element with some coordinates lies
#pragma once

#include "scalar.h"

#define KILN_DEVICE __device__ __forceinline__

namespace scalar = kiln::scalar;
using scalar::Int;

struct alignas(64) TensorMap {
  unsigned long long opaque[16];
};

/// Divides any number below 2^31 by one size, with a product and a shift.
struct Reciprocal {
  unsigned multiplier;
  unsigned shift;

  KILN_DEVICE unsigned times(unsigned number) const { return __umulhi(number * 2, multiplier) >> shift; }
};

struct Args {
#if TENSOR_MAPS > 0
  TensorMap maps[TENSOR_MAPS];
#endif
  void* pointers[POINTERS];
  Int backwards;
#if VALUES > 0
  Int values[VALUES];
  Reciprocal reciprocals[VALUES];
#endif
};

/// Which of `count` pieces of work comes at `place`. Successive kernels go in opposite directions, so that each
/// starts on what the one before it left in the L2 cache.
KILN_DEVICE unsigned in_order(const Args& args, unsigned place, unsigned count) {
  return args.backwards ? count - 1 - place : place;
}

KILN_DEVICE unsigned block_number(const Args& args) { return in_order(args, blockIdx.x, gridDim.x); }

#define KILN_KERNEL(...) \
  extern "C" __global__ void __launch_bounds__(__VA_ARGS__) KERNEL_NAME(const __grid_constant__ Args args)

template <class A, class B>
constexpr bool kSame = false;
template <class A>
constexpr bool kSame<A, A> = true;

KILN_DEVICE constexpr int smaller(int a, int b) { return a < b ? a : b; }
KILN_DEVICE constexpr int larger(int a, int b) { return a < b ? b : a; }
KILN_DEVICE constexpr int ceil_div(int a, int b) { return int((unsigned(a) + b - 1) / unsigned(b)); }
KILN_DEVICE float infinity() { return __int_as_float(0x7f800000); }

// From sm_90 on, a kernel starts while the one before it still runs. Until it has waited, it may read
// only constants. Every kernel waits, which keeps all earlier kernels ordered before it too. Only then does it
// let the next one start: any sooner, and a whole chain of waiting kernels would fill the multiprocessors.
KILN_DEVICE void wait_for_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

struct Half {
  unsigned short bits;
};
struct BFloat {
  unsigned short bits;
};
struct Bool {
  unsigned char byte;
};

/// A quantised element: a whole float, stored as a signed or an unsigned char.
template <class Byte>
struct Level {
  Byte byte;
};

template <class T>
constexpr bool kLevel = kSame<T, Level<signed char>> || kSame<T, Level<unsigned char>>;

/// Rounds and saturates two values, and shifts them into the low half of `earlier`.
template <class T>
KILN_DEVICE unsigned two_levels(float low, float high, unsigned earlier = 0) {
  unsigned result;
  const int first = __float2int_rn(low);
  const int second = __float2int_rn(high);
  if constexpr (kSame<T, Level<signed char>>) {
    asm("cvt.pack.sat.s8.s32.b32 %0, %1, %2, %3;" : "=r"(result) : "r"(second), "r"(first), "r"(earlier));
  } else {
    asm("cvt.pack.sat.u8.s32.b32 %0, %1, %2, %3;" : "=r"(result) : "r"(second), "r"(first), "r"(earlier));
  }
  return result;
}

/// A stored element as float, double or Int.
template <class T>
KILN_DEVICE auto widen(T x) {
  if constexpr (kSame<T, Half>) {
    float result;
    asm("cvt.f32.f16 %0, %1;" : "=f"(result) : "h"(x.bits));
    return result;
  } else if constexpr (kSame<T, BFloat>) {
    return __uint_as_float(unsigned(x.bits) << 16);
  } else if constexpr (kLevel<T>) {
    return float(x.byte);
  } else if constexpr (kSame<T, Bool>) {
    return Int(x.byte != 0);
  } else if constexpr (kSame<T, float> || kSame<T, double>) {
    return x;
  } else {
    return Int(x);
  }
}

template <class T>
using Wide = decltype(widen(T{}));

template <class T, class From>
KILN_DEVICE T narrow(From x) {
  if constexpr (kSame<T, Half>) {
    Half result;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(result.bits) : "f"(float(x)));
    return result;
  } else if constexpr (kSame<T, BFloat>) {
    const unsigned bits = __float_as_uint(float(x));
    return {static_cast<unsigned short>(x != x ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16)};
  } else if constexpr (kLevel<T>) {
    return {static_cast<decltype(T::byte)>(two_levels<T>(float(x), 0))};
  } else if constexpr (kSame<T, Bool>) {
    return {x != From(0)};
  } else if constexpr (kSame<Wide<T>, Int> && !kSame<From, Int>) {
    return T(scalar::to_integer(x));
  } else {
    return T(x);
  }
}

/// With Saturate, a value past FP16's range becomes the largest that it has. NaN stays NaN.
template <bool Saturate = false>
KILN_DEVICE unsigned two_halves(float low, float high) {
#if __CUDA_ARCH__ >= 800 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1201
  unsigned result;
  if constexpr (Saturate) {
    asm("cvt.rn.satfinite.f16x2.f32 %0, %1, %2;" : "=r"(result) : "f"(high), "f"(low));
  } else {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(result) : "f"(high), "f"(low));
  }
  return result;
#else
  const auto bits = [](float x) -> unsigned {
    return narrow<Half>(Saturate ? scalar::min(scalar::max(x, -65504.0F), 65504.0F) : x).bits;
  };
  return bits(low) | bits(high) << 16;
#endif
}

// clang-format off
template <int Bytes> struct Word;
template <> struct Word<1> { using Type = unsigned char; };
template <> struct Word<2> { using Type = unsigned short; };
template <> struct Word<4> { using Type = unsigned; };
template <> struct Word<8> { using Type = uint2; };
template <> struct Word<16> { using Type = uint4; };
// clang-format on

/// N elements in registers, which move to and from memory Chunk elements at a time.
template <class T, int N, int Chunk = smaller(N, 16 / sizeof(T))>
union Pack {
  static constexpr int kWords = N / Chunk;
  using WordType = typename Word<Chunk * sizeof(T)>::Type;

  T at[N];
  WordType words[kWords];
  unsigned registers[ceil_div(N * sizeof(T), 4)];

  KILN_DEVICE auto get(int i) const {
    if constexpr (kLevel<T> && N % 4 == 0) {
      // The byte becomes the low bits of a float, which is quicker than converting it.
      constexpr unsigned kBias = kSame<T, Level<signed char>> ? 128 : 0;
      const unsigned bits = __byte_perm(registers[i / 4] ^ kBias * 0x01010101, 0x4b000000, 0x7440 + i % 4);
      return __uint_as_float(bits) - float(0x800000 + kBias);
    } else if constexpr (kSame<T, Half> && Chunk > 1) {
      // Reading the whole register keeps the compiler from shuffling its halves apart.
      float low, high;
      asm("{ .reg .f16 low, high; mov.b32 {low, high}, %2; cvt.f32.f16 %0, low; cvt.f32.f16 %1, high; }"
          : "=f"(low), "=f"(high)
          : "r"(registers[i / 2]));
      return i % 2 == 0 ? low : high;
    } else {
      return widen(at[i]);
    }
  }

  template <bool Saturate, class From>
  KILN_DEVICE void set(const From (&values)[N]) {
    if constexpr (kSame<T, Half>) {
#pragma unroll
      for (int i = 0; i < N; i += 2) registers[i / 2] = two_halves<Saturate>(values[i], values[(i + 1) % N]);
    } else if constexpr (kLevel<T> && N % 4 == 0) {
#pragma unroll
      for (int i = 0; i < N; i += 4)
        registers[i / 4] = two_levels<T>(values[i], values[i + 1], two_levels<T>(values[i + 2], values[i + 3]));
    } else {
#pragma unroll
      for (int i = 0; i < N; ++i) at[i] = narrow<T>(values[i]);
    }
  }
};

template <class Tensor, int N>
using PackOf = Pack<typename Tensor::Type, N, smaller(N, Tensor::kPack)>;

template <class Tensor>
KILN_DEVICE typename Tensor::Type* address(const Args& args, const int* at) {
  return static_cast<typename Tensor::Type*>(args.pointers[Tensor::kPointer]) + Tensor::offset(args, at);
}

template <class Tensor, int N>
KILN_DEVICE PackOf<Tensor, N> load_from(const Args& args, const typename Tensor::Type* first) {
  using Result = PackOf<Tensor, N>;
  const auto* words = reinterpret_cast<const typename Result::WordType*>(first);
  Result result;
#pragma unroll
  for (int i = 0; i < Result::kWords; ++i) {
    const auto* word = words + i * Tensor::step(args);
    result.words[i] = Tensor::kConstant ? __ldg(word) : *word;
  }
  return result;
}

/// Loads N elements along the vector axis. Their first coordinate on it is a multiple of N.
template <class Tensor, int N = 1>
KILN_DEVICE PackOf<Tensor, N> load(const Args& args, const int* at) {
  return load_from<Tensor, N>(args, address<Tensor>(args, at));
}

template <class Tensor>
KILN_DEVICE auto load_one(const Args& args, const int* at) {
  return widen(load<Tensor>(args, at).at[0]);
}

template <class Tensor, class Stored>
KILN_DEVICE void store_pack(const Args& args, const int* at, const Stored& stored) {
  auto* words = reinterpret_cast<typename Stored::WordType*>(address<Tensor>(args, at));
#pragma unroll
  for (int i = 0; i < Stored::kWords; ++i) words[i * Tensor::step(args)] = stored.words[i];
}

template <class Tensor, int N, class From>
KILN_DEVICE void store(const Args& args, const int* at, const From (&values)[N]) {
  PackOf<Tensor, N> stored;
  stored.template set<Tensor::kSaturates>(values);
  store_pack<Tensor>(args, at, stored);
}

/// Applies Formula to a kernel's own result and the elements of Inputs, and stores that in Output.
/// Fetching is a separate step so that a kernel can hide the loads' latency behind other work.
template <class Formula, class Output, class... Inputs>
struct Fusion {
  template <class Tensor, int N>
  struct Slot {
    PackOf<Tensor, N> pack;
  };

  template <int N>
  struct Fetched : Slot<Inputs, N>... {
    template <bool Constants>
    KILN_DEVICE void fetch_only(const Args& args, const int* at) {
      ((Inputs::kConstant == Constants ? void(Slot<Inputs, N>::pack = load<Inputs, N>(args, at)) : void()),
       ...);
    }

    KILN_DEVICE void fetch(const Args& args, const int* at) {
      fetch_only<true>(args, at);
      fetch_only<false>(args, at);
    }

    template <class Own>
    KILN_DEVICE auto result(int i, Own own) const {
      return Formula::apply(own, Slot<Inputs, N>::pack.get(i)...);
    }

    template <class Own>
    KILN_DEVICE void finish(const Args& args, const int* at, const Own (&own)[N]) const {
      typename Formula::Result results[N];
#pragma unroll
      for (int i = 0; i < N; ++i) results[i] = result(i, own[i]);
      store<Output>(args, at, results);
    }
  };

  template <class Own, int N>
  static KILN_DEVICE void apply(const Args& args, const int* at, const Own (&own)[N]) {
    Fetched<N> fetched;
    fetched.fetch(args, at);
    fetched.finish(args, at, own);
  }

  /// Brings the constant inputs at `at` into the L1 cache.
  static KILN_DEVICE void touch_constants(const Args& args, const int* at) {
    ((Inputs::kConstant ? touch(address<Inputs>(args, at)) : void()), ...);
  }

 private:
  static KILN_DEVICE void touch(const void* pointer) { asm volatile("prefetch.L1 [%0];" ::"l"(pointer)); }
};
