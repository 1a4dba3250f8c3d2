// load_tile and store_tile: every conversion between element types.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>

#include "core/tile.h"

namespace kiln {
namespace {

struct Half {
  uint16_t bits;
};
struct Bfloat {
  uint16_t bits;
};
/// Not `bool`, since a caller's tensor may hold any byte.
struct Truth {
  uint8_t byte;
};

template <class Byte>
struct Level {
  Byte byte;

  /// The sum has the level in its low bits. Comparing those, rather than floats, lets a loop be vectorised.
  template <class Real>
  static Level nearest(Real x) {
    using Bits = std::conditional_t<sizeof(Real) == 4, int32_t, int64_t>;
    constexpr Real kRounder = 1.5 / std::numeric_limits<Real>::epsilon();
    constexpr Bits kZero = std::bit_cast<Bits>(kRounder), kInfinity = std::bit_cast<Bits>(Real{INFINITY});
    constexpr Bits kLowest = kZero + std::numeric_limits<Byte>::min(), kHighest = kLowest + 255;
    Bits bits = std::bit_cast<Bits>(x + kRounder);
    bits = (bits & std::numeric_limits<Bits>::max()) > kInfinity ? kZero : bits;
    bits = bits < kLowest ? kLowest : bits;
    return {static_cast<Byte>(bits > kHighest ? kHighest : bits)};
  }
};

template <class T>
constexpr bool kIsLevel = std::is_same_v<T, Level<int8_t>> || std::is_same_v<T, Level<uint8_t>>;

int64_t saturate(double x) {
  if (x != x) return 0;
  if (x >= 0x1p63) return std::numeric_limits<int64_t>::max();
  return x <= -0x1p63 ? std::numeric_limits<int64_t>::min() : static_cast<int64_t>(x);
}

template <class To, class From>
To convert(From x) {
  if constexpr (std::is_same_v<From, Half>) {
    return convert<To>(half_to_float(x.bits));
  } else if constexpr (std::is_same_v<From, Bfloat>) {
    return convert<To>(bfloat_to_float(x.bits));
  } else if constexpr (std::is_same_v<From, Truth>) {
    return x.byte != 0;
  } else if constexpr (kIsLevel<From>) {
    return x.byte;
  } else if constexpr (kIsLevel<To>) {
    return To::nearest(static_cast<std::conditional_t<std::is_same_v<From, float>, float, double>>(x));
  } else if constexpr (std::is_same_v<To, Half>) {
    return {float_to_half(static_cast<float>(x))};
  } else if constexpr (std::is_same_v<To, Bfloat>) {
    return {float_to_bfloat(static_cast<float>(x))};
  } else if constexpr (std::is_same_v<To, Truth>) {
    return {x != 0};
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    return static_cast<To>(saturate(x));
  } else {
    return static_cast<To>(x);
  }
}

/// Calls `body` with `data` as a pointer to its storage type.
template <class Body>
void with_storage(DType dtype, void* data, const Body& body) {
  switch (dtype) {
    case DType::F32: return body(static_cast<float*>(data));
    case DType::F64: return body(static_cast<double*>(data));
    case DType::F16: return body(static_cast<Half*>(data));
    case DType::BF16: return body(static_cast<Bfloat*>(data));
    case DType::I8: return body(static_cast<int8_t*>(data));
    case DType::I16: return body(static_cast<int16_t*>(data));
    case DType::I32: return body(static_cast<int32_t*>(data));
    case DType::I64: return body(static_cast<int64_t*>(data));
    case DType::U16: return body(static_cast<uint16_t*>(data));
    case DType::U32: return body(static_cast<uint32_t*>(data));
    case DType::U64: return body(static_cast<uint64_t*>(data));
    case DType::Bool: return body(static_cast<Truth*>(data));
    case DType::Q8: return body(static_cast<Level<int8_t>*>(data));
    case DType::UQ8: return body(static_cast<Level<uint8_t>*>(data));
    default: return body(static_cast<uint8_t*>(data));
  }
}

/// A loop of a known length, which the compiler vectorises.
template <int Count, class To, class From>
void convert_block(const From* __restrict from, To* __restrict to) {
  for (int i = 0; i < Count; ++i) to[i] = convert<To>(from[i]);
}

template <class To, class From>
void convert_row(const From* from, int64_t from_stride, To* to, int64_t to_stride, int64_t count) {
  int64_t i = 0;
  if (from_stride == 0 && to_stride == 1 && count > 0) {
    std::fill_n(to, count, convert<To>(*from));
    return;
  }
  constexpr bool kIsQuick = std::is_same_v<To, From> || kIsLevel<To> || kIsLevel<From>;
  if (kIsQuick && from_stride == 1 && to_stride == 1 && static_cast<const void*>(from) != to) {
    for (; i + 16 <= count; i += 16) convert_block<16>(from + i, to + i);
    for (; i + 8 <= count; i += 8) convert_block<8>(from + i, to + i);
  }
  for (; i < count; ++i) to[i * to_stride] = convert<To>(from[i * from_stride]);
}

/// The tiles give the shape and the strides.
template <class To, class From>
void convert_tile(const From* from, const Tile& source, To* to, const Tile& target) {
  constexpr int64_t kShortRow = 8;
  if (source.dense() && target.dense()) return convert_row(from, 1, to, 1, source.size());
  if constexpr (std::is_same_v<To, From>) {
    // Rows of two, such as a detector's x and y, are quicker moved whole than column by column.
    if (source.columns == 2 && source.column_stride == 1 && target.column_stride == 1) {
      const int64_t rows = source.rows, from_stride = source.row_stride, to_stride = target.row_stride;
#pragma GCC unroll 4
      for (int64_t row = 0; row < rows; ++row)
        std::memmove(to + row * to_stride, from + row * from_stride, 2 * sizeof(To));
      return;
    }
  }
  const bool by_columns = source.columns < std::min(kShortRow, source.rows);
  const auto along = by_columns ? &Tile::row_stride : &Tile::column_stride;
  const auto across = by_columns ? &Tile::column_stride : &Tile::row_stride;
  for (int64_t line = 0; line < (by_columns ? source.columns : source.rows); ++line) {
    convert_row(from + line * source.*across, source.*along, to + line * target.*across, target.*along,
                by_columns ? source.rows : source.columns);
  }
}

Tile dense_like(const Tile& tile) { return {tile.dtype, nullptr, tile.rows, tile.columns, tile.columns}; }

}  // namespace

template <class T>
void load_tile(const Tile& from, T* to) {
  with_storage(from.dtype, from.data,
               [&](const auto* data) { convert_tile(data, from, to, dense_like(from)); });
}

template <class T>
void store_tile(const T* from, const Tile& to) {
  with_storage(to.dtype, to.data, [&](auto* data) { convert_tile(from, dense_like(to), data, to); });
}

template void load_tile(const Tile&, float*);
template void load_tile(const Tile&, double*);
template void load_tile(const Tile&, int64_t*);
template void load_tile(const Tile&, int16_t*);
template void store_tile(const float*, const Tile&);
template void store_tile(const double*, const Tile&);
template void store_tile(const int64_t*, const Tile&);
template void store_tile(const int16_t*, const Tile&);

}  // namespace kiln
