#include "backend/cpu/words.h"

#include <bit>

#include "core/thread_pool.h"

namespace kiln::cpu {
namespace {

constexpr int64_t kWordBytes = sizeof(float);

bool has_contiguous_rows(const TensorView& view) { return view.strides.back() == 1; }

bool is_in_whole_words(const TensorView& bytes) {
  for (int axis = 0; axis + 1 < bytes.rank(); ++axis) {
    if (bytes.shape[axis] > 1 && bytes.strides[axis] % kWordBytes != 0) return false;
  }
  return has_contiguous_rows(bytes) && reinterpret_cast<uintptr_t>(bytes.data) % kWordBytes == 0;
}

FloatView copied_words(const TensorView& source, DType storage) {
  const Tensor words(storage, source.shape);
  copy(source, words.view());
  return {words.view(), words};
}

/// A dense copy, made by `convert(from, count, to)` on each contiguous run of the source's bytes.
template <class To, class Convert>
FloatView converted_words(TensorView source, DType storage, const Convert& convert) {
  Tensor dense;
  if (!has_contiguous_rows(source)) {
    dense = Tensor(source.dtype, source.shape);
    copy(source, dense.view());
    source = dense.view();
  }
  int axes = source.rank();
  int64_t run = 1;
  while (axes > 0 && (source.shape[axes - 1] == 1 || source.strides[axes - 1] == run))
    run *= source.shape[--axes];
  const Tensor words(storage, source.shape);
  parallel_for(words.size(), host::grain_for(1), [&](int64_t begin, int64_t end) {
    for (Odometer row(std::span(source.shape).first(axes), begin / run); begin < end; row.next()) {
      const int64_t column = begin % run, count = std::min(run - column, end - begin);
      convert(static_cast<const uint8_t*>(source.data) + row.offset(source.strides.data()) + column, count,
              static_cast<To*>(words.data()) + begin);
      begin += count;
    }
  });
  return {words.view(), words};
}

void raise_levels(const uint8_t* levels, int64_t count, uint8_t* result) {
  for (int64_t i = 0; i < count; ++i) result[i] = levels[i] ^ 0x80;
}

}  // namespace

Words choose_words(DType left, DType right, const Dim& channels, const Dim& terms, const Simd& simd) {
  constexpr int64_t kMostTerms = INT32_MAX / (255 * 255);
  if (!is_levels(left) || !is_levels(right) || terms.highest() > kMostTerms) return Words::Floats;
  if (simd.multiply_quads && right == DType::Q8 && channels.divisible_by(4))
    return left == DType::UQ8 ? Words::Quads : Words::RaisedQuads;
  return channels.divisible_by(2) ? Words::Pairs : Words::Floats;
}

FloatView left_words(const TensorView& source, Words words, const Simd& simd) {
  switch (words) {
    case Words::Floats: return {source, FloatView::ContiguousRows};
    case Words::Pairs:
      return converted_words<int16_t>(source, DType::I16, [&](const uint8_t* from, int64_t count, int16_t* to) {
        simd.widen(from, count, source.dtype == DType::Q8, to);
      });
    case Words::Quads:
      return is_in_whole_words(source) ? FloatView(source, Tensor()) : copied_words(source, DType::UQ8);
    default: return converted_words<uint8_t>(source, DType::UQ8, raise_levels);
  }
}

FloatView right_words(const TensorView& source, Words words) {
  return copied_words(source, words == Words::Pairs ? DType::I16 : DType::Q8);
}

float zero_word(Words words) { return std::bit_cast<float>(words == Words::RaisedQuads ? 0x80808080 : 0); }

}  // namespace kiln::cpu
