#include "backend/cpu/packed_matrices.h"

#include <bit>

namespace kiln::cpu {

PackedMatrices::PackedMatrices(const TensorView& source, int batch_axes, const Simd& simd, Words words)
    : simd_(&simd), words_(words) {
  const std::vector before_last{source.rank() - 2};
  if (words == Words::Floats) {
    const bool is_narrow = 2 * source.shape.back() <= simd.columns;
    is_narrow&& source.shape.end()[-2] % 2 == 0 ? pack_twins(source, batch_axes) : pack(source, batch_axes);
  } else {
    pack(host::moved_last(right_words(host::moved_last(source, before_last), words), before_last), batch_axes);
  }
  if (words == Words::RaisedQuads && depth_ > 0) undo_raising();
}

void PackedMatrices::pack(const TensorView& source, int batch_axes) {
  depth_ = host::count_between(source.shape, batch_axes, source.rank() - 1);
  columns_ = source.shape.back();
  padded_columns_ = round_up(columns_, panel());
  Extents shape = source.shape;
  shape.back() = panel();
  shape.insert(shape.begin() + batch_axes, pieces(columns_, panel()));
  panels_ = Tensor(DType::F32, shape);

  TensorView from = source;
  from.shape = shape;
  from.strides.insert(from.strides.begin() + batch_axes, source.strides.back() * panel());
  const auto block = [&](const TensorView& view, Range panels, Range columns) {
    return host::sliced(host::sliced(view, batch_axes, panels.first, panels.count), view.rank() - 1,
                        columns.first, columns.count);
  };
  const Range whole{0, columns_ / panel()};
  copy(block(from, whole, {0, panel()}), block(panels_.view(), whole, {0, panel()}));

  const Range last{whole.count, 1};
  const Range rest{0, columns_ % panel()};
  if (rest.count == 0) return;
  copy(block(from, last, rest), block(panels_.view(), last, rest));
  // Stray denormals in the unused columns would slow the product.
  float zero = 0;
  const TensorView unused = block(panels_.view(), last, {rest.count, panel() - rest.count});
  copy(TensorView{DType::F32, {}, {}, &zero}.broadcast_to(unused.shape), unused);
}

void PackedMatrices::pack_twins(const TensorView& source, int batch_axes) {
  TensorView twins = source;
  const int last_row_axis = source.rank() - 2;
  twins.shape[last_row_axis] /= 2;
  twins.strides[last_row_axis] *= 2;
  twins.shape.push_back(2);
  twins.strides.push_back(source.strides[last_row_axis]);
  const Tensor interleaved(DType::F32, twins.shape);
  copy(twins, interleaved.view());

  twins.shape.pop_back();
  twins.shape.back() *= 2;
  pack({DType::F32, twins.shape, row_major_strides(twins.shape), interleaved.data()}, batch_axes);
  together_ = 2;
}

void PackedMatrices::undo_raising() {
  const auto* levels = static_cast<const int8_t*>(panels_.data());
  first_sums_.reserve(panels_.size() / depth_);
  for (int64_t first = 0; first < panels_.size(); first += depth_ * panel()) {
    std::vector<int32_t> sums(4 * panel());
    for (int64_t row = 0; row < depth_; ++row) {
      for (int32_t& sum : sums) sum += *levels++;
    }
    for (auto sum = sums.begin(); sum != sums.end(); sum += 4)
      first_sums_.push_back(std::bit_cast<float>(-128 * (sum[0] + sum[1] + sum[2] + sum[3])));
  }
}

int64_t PackedMatrices::offset_of(const Block& block) const {
  return (block.matrix * padded_columns_ + block.columns.first) * depth_ +
         block.depth.first / together_ * panel();
}

void PackedMatrices::multiply(const LeftRows& a, int64_t first_row, const Block& block, const Block& next,
                              const Tile& c, const Finish* finish) const {
  PanelProduct product{.a = a,
                       .first_row = first_row,
                       .rows = c.rows,
                       .first_column = block.depth.first,
                       .depth = block.depth.count,
                       .b = static_cast<const float*>(panels_.data()) + offset_of(block),
                       .panel_stride = panel() * depth_,
                       .ahead = offset_of(next) - offset_of(block),
                       .c = static_cast<float*>(c.data),
                       .c_stride = c.row_stride,
                       .columns = block.columns.count,
                       .keeps_integers = block.depth.end() < depth() || c.dtype == DType::I32,
                       .finish = finish};
  if (block.depth.first > 0) {
    product.addend = product.c;
    product.addend_stride = product.c_stride;
  } else if (!first_sums_.empty()) {
    product.addend = first_sums_.data() + block.matrix * padded_columns_ + block.columns.first;
  }
  switch (words_) {
    case Words::Floats: return (together_ == 2 ? simd_->multiply_twins : simd_->multiply)(product);
    case Words::Pairs: return simd_->multiply_pairs(product);
    default: return simd_->multiply_quads(product);
  }
}

void PackedMatrices::multiply(const Tile& a, int64_t matrix, const Tile& c) const {
  std::vector<const float*> starts(a.rows);
  for (int64_t row = 0; row < a.rows; ++row)
    starts[row] = static_cast<const float*>(a.data) + row * a.row_stride;
  const Block whole{matrix, {0, depth()}, {0, columns()}};
  multiply({starts.data(), a.rows, depth()}, 0, whole, whole, c);
}

}  // namespace kiln::cpu
