// For kernels that combine the elements of each row. Coordinates are row and column, and kLanes threads
// share a row. With kRowsFirst neighbouring threads take neighbouring rows, which suits rows that are
// interleaved in memory.
#pragma once

constexpr int kThreads = kLanes * kRowsPerBlock;

class Row {
 public:
  KILN_DEVICE explicit Row(const Args& args) : args_(args) {
    const int row = block_number(args) * kRowsPerBlock + row_in_block();
    // A thread past the end repeats the last row, so that it still takes part in every exchange.
    active_ = row < ROWS;
    row_ = smaller(row, ROWS - 1);
    wait_for_previous_kernel();
  }

  KILN_DEVICE bool active() const { return active_; }
  KILN_DEVICE int index() const { return row_; }
  static KILN_DEVICE int lane() { return kRowsFirst ? threadIdx.x / kRowsPerBlock : threadIdx.x % kLanes; }
  static KILN_DEVICE int row_in_block() {
    return kRowsFirst ? threadIdx.x % kRowsPerBlock : threadIdx.x / kLanes;
  }

  /// Calls visit(at, values) for each of this thread's vectors of X.
  template <class Visit>
  KILN_DEVICE void for_each(Visit visit) const {
    const auto& args = args_;
#pragma unroll(kKeptVectors > 0 ? kKeptVectors : 4)
    for (int i = 0; i < (kKeptVectors > 0 ? kKeptVectors : ceil_div(COLUMNS, kLanes * kVector)); ++i) {
      const int at[2] = {row_, (i * kLanes + lane()) * kVector};
      if (at[1] >= COLUMNS) continue;
      const PackOf<X, kVector> x = kKeptVectors > 0 ? kept_[i] : load<X, kVector>(args, at);
      Wide<X::Type> values[kVector];
#pragma unroll
      for (int j = 0; j < kVector; ++j) values[j] = x.get(j);
      visit(at, values);
    }
  }

  /// Reads a short row into registers, for all later passes.
  KILN_DEVICE void keep() {
    const auto& args = args_;
#pragma unroll
    for (int i = 0; i < kKeptVectors; ++i) {
      const int at[2] = {row_, smaller((i * kLanes + lane()) * kVector, COLUMNS - kVector)};
      kept_[i] = load<X, kVector>(args, at);
    }
  }

  /// Combines one value from each of the row's threads. All of them get the same result.
  template <class T, class Combine>
  static KILN_DEVICE T combine(T value, Combine merge) {
    constexpr int kInWarp = kRowsFirst ? 1 : smaller(kLanes, 32);
#pragma unroll
    for (int distance = 1; distance < kInWarp; distance *= 2) value = merge(value, exchange(value, distance));
    if constexpr (kLanes > kInWarp) {
      __shared__ T partial[kLanes / kInWarp][kRowsPerBlock];
      __syncthreads();
      if (lane() % kInWarp == 0) partial[lane() / kInWarp][row_in_block()] = value;
      __syncthreads();
      value = partial[0][row_in_block()];
      for (int i = 1; i < kLanes / kInWarp; ++i) value = merge(value, partial[i][row_in_block()]);
    }
    return value;
  }

  /// The sum of term(x) over the row.
  template <class Term>
  KILN_DEVICE auto sum(Term term) const {
    Wide<X::Type> total = 0;
    for_each([&](const int*, const auto& values) {
      for (const auto value : values) total += term(value);
    });
    return combine(total, [](auto a, auto b) { return a + b; });
  }

 private:
  template <class T>
  static KILN_DEVICE T exchange(T value, int distance) {
    union {
      T value;
      unsigned words[sizeof(T) / 4];
    } bits{value};
    for (unsigned& word : bits.words) word = __shfl_xor_sync(~0U, word, distance);
    return bits.value;
  }

  const Args& args_;
  int row_;
  bool active_;
  PackOf<X, kVector> kept_[larger(kKeptVectors, 1)];
};
