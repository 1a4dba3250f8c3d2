#include "backend/cpu/rows.h"

#include <numeric>
#include <utility>

#include "core/share_out.h"
#include "core/thread_pool.h"

namespace kiln::cpu {
namespace {

/// A block of rows that Destination::fill computes and then stores stays in the first-level cache.
constexpr int64_t kBlockElements = 4096;
/// If the output's columns are far apart, this many rows are stored together to fill its cache lines.
constexpr int64_t kTransposeRows = 16;

/// Leaves at least one row axis, and as few as all the views allow.
void merge_row_axes(std::vector<TensorView>& views) {
  for (TensorView& view : views) {
    view.shape.insert(view.shape.begin(), 1);
    view.strides.insert(view.strides.begin(), 0);
  }
  for (int inner = views[0].rank() - 2; inner > 0; --inner) {
    const auto mergeable = [&](const TensorView& view) {
      return view.shape[inner] == 1 || view.shape[inner - 1] == 1 ||
             view.strides[inner - 1] == view.strides[inner] * view.shape[inner];
    };
    if (!std::ranges::all_of(views, mergeable)) continue;
    for (TensorView& view : views) {
      view.strides.erase(view.strides.begin() + (view.shape[inner] == 1 ? inner : inner - 1));
      view.shape[inner - 1] *= view.shape[inner];
      view.shape.erase(view.shape.begin() + inner);
    }
  }
}

/// The output and its operands, in its memory order, with as many axes as they allow joined into the last.
std::vector<TensorView> in_longest_rows(const TensorView& output, std::span<const TensorView> operands) {
  const std::vector<int> order = outermost_first(output);
  std::vector views{host::permuted(output, order)};
  for (const TensorView& operand : operands)
    views.push_back(host::permuted(operand.broadcast_to(output.shape), order));
  for (TensorView& view : views) {
    view.shape.push_back(1);
    view.strides.push_back(0);
  }
  merge_row_axes(views);
  for (TensorView& view : views) {
    view.shape.pop_back();
    view.strides.pop_back();
  }
  return views;
}

Tile part_of(Tile tile, int64_t row, int64_t column, int64_t rows, int64_t columns) {
  tile.data = advance(tile.data, tile.dtype, row * tile.row_stride + column * tile.column_stride);
  tile.rows = rows;
  tile.columns = columns;
  return tile;
}

}  // namespace

std::vector<int> outermost_first(const TensorView& x) {
  std::vector<int> order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int axis) {
    return x.shape[axis] == 1 || x.strides[axis] == 0 ? INT64_MAX : std::abs(x.strides[axis]);
  });
  return order;
}

FloatView::FloatView(const TensorView& source, Layout layout) : TensorView(source) {
  const bool contiguous = rank() == 0 || shape.back() == 1 || strides.back() == 1;
  if (dtype == DType::F32 && (contiguous || layout == AnyStrides)) return;
  copy_ = Tensor(DType::F32, shape);
  TensorView::operator=(copy_.view());
  copy(source, *this);
}

FloatView::FloatView(const TensorView& words, Tensor owner) : TensorView(words), copy_(std::move(owner)) {
  const auto together = static_cast<int64_t>(sizeof(float) / size_of(std::exchange(dtype, DType::F32)));
  shape.back() /= together;
  for (int64_t& stride : strides) stride /= together;
  strides.back() = 1;
}

Odometer::Odometer(std::span<const int64_t> shape, int64_t number) : shape_(shape), index_(shape.size()) {
  for (size_t axis = shape.size(); axis-- > 0; number /= shape[axis]) index_[axis] = number % shape[axis];
}

Destination::Destination(std::vector<TensorView> views, Expr epilogue, const Simd& simd)
    : views_(std::move(views)), has_epilogue_(!epilogue.empty()), epilogue_(std::move(epilogue)), simd_(simd) {
  if (epilogue_.empty()) epilogue_.append({.fn = Fn::Operand, .type = DType::F32});
  merge_row_axes(views_);
  if (views_[0].rank() == 2) finish_ = as_finish(epilogue_, first_rows());
}

std::vector<Tile> Destination::first_rows() const {
  std::vector<Tile> tiles;
  tiles.reserve(views_.size() + 1);
  for (const TensorView& view : views_)
    tiles.push_back({view.dtype, view.data, 1, columns(), view.strides.end()[-2], view.strides.back()});
  tiles.insert(tiles.begin() + 1, Tile{});
  return tiles;
}

Destination::Writer::Writer(const Destination& destination)
    : destination_(destination),
      corners_(destination.first_rows()),
      formula_(VectorFormula::compile(destination.epilogue_, corners_, destination.simd_)) {
  if (formula_) return;
  interpreter_.emplace(destination.epilogue_, destination.simd_.float_loops);
  tiles_.resize(corners_.size());
}

void Destination::Writer::write(const Tile& values, int64_t row, int64_t column) {
  const Extents& shape = destination_.views_[0].shape;
  if (shape.size() == 2) return write_run(values, row, column);
  const int64_t run = shape.end()[-2];
  for (int64_t done = 0; done < values.rows;) {
    const int64_t rows = std::min(values.rows - done, run - (row + done) % run);
    write_run(part_of(values, done, 0, rows, values.columns), row + done, column);
    done += rows;
  }
}

/// These rows are evenly spaced in every view.
void Destination::Writer::write_run(const Tile& values, int64_t row, int64_t column) {
  corners_[1] = values;
  for (size_t i = 0; i < destination_.views_.size(); ++i) {
    const TensorView& view = destination_.views_[i];
    Tile& corner = corners_[i == 0 ? 0 : i + 1];
    const int64_t offset =
        view.rank() == 2 ? row * corner.row_stride : host::offset_of(view, view.rank() - 1, row);
    corner.data = advance(view.data, view.dtype, offset + column * corner.column_stride);
    corner.rows = values.rows;
    corner.columns = values.columns;
  }
  formula_ ? formula_->run(corners_) : interpret_run();
}

void Destination::Writer::interpret_run() {
  const Tile& values = corners_[1];
  const int64_t least_rows = corners_[0].column_stride == 1 ? 1 : std::min(values.rows, kTransposeRows);
  const int64_t width = std::min(values.columns, kTileElements / least_rows);
  const int64_t height = kTileElements / width;
  for (int64_t top = 0; top < values.rows; top += height) {
    for (int64_t left = 0; left < values.columns; left += width) {
      for (size_t i = 0; i < tiles_.size(); ++i) {
        tiles_[i] = part_of(corners_[i], top, left, std::min(height, values.rows - top),
                            std::min(width, values.columns - left));
      }
      interpreter_->run(std::span(tiles_).subspan(1), tiles_[0]);
    }
  }
}

void Destination::fill(int64_t operations, const RowsBody& body) const {
  fill_blocks(operations, !has_epilogue_ && finish_ && finish_->stride == columns(),
              [&](int64_t first, int64_t count, const Finish& result) { body(first, count, result.output); });
}

void Destination::fill_through(int64_t operations, const FinishBody& body) const {
  fill_blocks(operations, finish_.has_value(), body);
}

void Destination::fill_blocks(int64_t operations, bool is_direct, const FinishBody& body) const {
  const int64_t length = columns();
  const int64_t grain = host::grain_for(length * operations / 4);
  // A block that is stored directly need not fit a cache, so the rows are divided evenly among the threads.
  const int64_t block_rows = is_direct && rows() > grain
                                 ? pieces(rows(), round_up(rows() / grain, thread_count()))
                                 : std::max(std::min(kBlockElements / length, grain),
                                            views_[0].strides.back() == 1 ? 1 : kTransposeRows);
  share_out(pieces(rows(), block_rows), std::max<int64_t>(grain / block_rows, 1),
            [&, all = rows()](const NextItem& next) {
              const Floats block(is_direct ? 0 : std::min(block_rows, all) * length);
              std::optional<Writer> writer;
              if (!is_direct) writer.emplace(*this);
              while (const auto number = next()) {
                const Range some = piece_of(all, block_rows, *number);
                body(some.first, some.count,
                     writer ? Finish{block.data(), length} : moved_to(*finish_, some.first, 0));
                if (writer)
                  writer->write({DType::F32, block.data(), some.count, length, length}, some.first, 0);
              }
            });
}

void apply_formula(const Expr& expr, std::span<const TensorView> operands, const TensorView& output,
                   const Simd& simd) {
  // The operands become an epilogue's, whose own first one is never read.
  Expr shifted = expr.empty() ? Expr{{{.fn = Fn::Operand, .type = operands[0].dtype}}} : expr;
  for (Instr& instr : shifted.code) instr.integer += instr.fn == Fn::Operand ? 1 : 0;
  const Destination destination(in_longest_rows(output, operands), std::move(shifted), simd);
  if (!VectorFormula::compile(destination.epilogue_, destination.first_rows(), simd))
    return interpret(expr, operands, output, simd.float_loops);

  const int64_t rows = destination.rows(), columns = destination.columns();
  const int64_t width = std::min(columns, kBlockElements), across = pieces(columns, width);
  const int64_t height = width < kBlockElements / Simd::kRows ? round_up(kBlockElements / width, Simd::kRows)
                                                              : kBlockElements / width;
  share_out(pieces(rows, height) * across, host::grain_for(height * width), [&](const NextItem& next) {
    Destination::Writer writer(destination);
    while (const auto block = next()) {
      const Range down = piece_of(rows, height, *block / across),
                  along = piece_of(columns, width, *block % across);
      writer.write({DType::F32, output.data, down.count, along.count}, down.first, along.first);
    }
  });
}

}  // namespace kiln::cpu
