// load_tile and store_tile: every conversion between element types.
#include <algorithm>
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

  static Level nearest(double x) {
    constexpr double kRounder = 0x1.8p52;
    const double inside =
        std::clamp<double>(x, std::numeric_limits<Byte>::min(), std::numeric_limits<Byte>::max());
    return {x != x ? Byte{0} : static_cast<Byte>(inside + kRounder - kRounder)};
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
    return To::nearest(static_cast<double>(x));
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

template <class To, class From>
void convert_row(const From* from, int64_t from_stride, To* to, int64_t to_stride, int64_t count) {
  if constexpr (std::is_same_v<To, From>) {
    if (from_stride == 1 && to_stride == 1) {
      std::copy_n(from, count, to);
      return;
    }
    if (from_stride == 0 && to_stride == 1 && count > 0) {
      std::fill_n(to, count, *from);
      return;
    }
  }
  for (int64_t i = 0; i < count; ++i) to[i * to_stride] = convert<To>(from[i * from_stride]);
}

}  // namespace

template <class T>
void load_tile(const Tile& from, T* to) {
  with_storage(from.dtype, from.data, [&](const auto* data) {
    for (int64_t row = 0; row < from.rows; ++row) {
      convert_row(data + row * from.row_stride, from.column_stride, to + row * from.columns, 1, from.columns);
    }
  });
}

template <class T>
void store_tile(const T* from, const Tile& to) {
  with_storage(to.dtype, to.data, [&](auto* data) {
    for (int64_t row = 0; row < to.rows; ++row) {
      convert_row(from + row * to.columns, 1, data + row * to.row_stride, to.column_stride, to.columns);
    }
  });
}

template void load_tile(const Tile&, float*);
template void load_tile(const Tile&, double*);
template void load_tile(const Tile&, int64_t*);
template void store_tile(const float*, const Tile&);
template void store_tile(const double*, const Tile&);
template void store_tile(const int64_t*, const Tile&);

}  // namespace kiln
