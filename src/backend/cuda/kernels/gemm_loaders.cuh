// Fills shared-memory tiles of A and B, 16 bytes at a time. Whatever lies outside an operand is zero.
#pragma once

#include "gemm.cuh"
#include "warp_matrix.cuh"

constexpr int kPiece = 16 / sizeof(Element);
constexpr int kPiecesPerRow = kTileK / kPiece;
// The padding spreads eight rows over all the banks.
constexpr int kPitch = kTileK * sizeof(Element) + 16;

struct LeftOperand {
  using Tensor = A;
  using Fed = LeftElement;
  static constexpr int kRows = kTileM;
  static constexpr bool kWhole = kWholePiecesOfA;
  static constexpr bool kRowsFirst = kRowsFirstInA;

  static KILN_DEVICE bool locate(const Args& args, int batch, int row, unsigned k, int (&at)[6]) {
    const Pixel pixel = pixel_of(args, row);
    at[0] = batch;
    at[1] = pixel.image;
    at[5] = kTaps == 1 ? k : k % unsigned(CHANNELS);
    const bool inside = window_source(args, pixel.position, kTaps == 1 ? 0 : k / unsigned(CHANNELS), at + 2);
    return inside & (row < ROWS) & (k < unsigned(DEPTH));
  }
};

struct RightOperand {
  using Tensor = B;
  using Fed = Element;
  static constexpr int kRows = kTileN;
  static constexpr bool kWhole = kWholePiecesOfB;
  static constexpr bool kRowsFirst = kRowsFirstInB;

  static KILN_DEVICE bool locate(const Args& args, int batch, int row, unsigned k, int (&at)[6]) {
    at[0] = batch;
    at[1] = row;
    at[2] = k;
    return (row < COLUMNS) & (k < unsigned(DEPTH));
  }
};

/// A piece that is contiguous and aligned is copied whole. Any other is gathered element by element and
/// converted, which is also how a stem reads the model's input where it lies.
template <class Operand>
KILN_DEVICE void load_piece(const Args& args, char* to, int batch, int row, int k) {
  using Tensor = typename Operand::Tensor;
  int at[6];
  if constexpr (Operand::kWhole) {
    const bool valid = Operand::locate(args, batch, row, k, at);
    const auto* base = static_cast<const Element*>(args.pointers[Tensor::kPointer]);
    copy_16_bytes(to, base + (valid ? Tensor::offset(args, at) : 0), valid);
  } else {
    float values[kPiece];
#pragma unroll
    for (int i = 0; i < kPiece; ++i) {
      values[i] = Operand::locate(args, batch, row, k + i, at) ? load_one<Tensor>(args, at) : 0.0F;
    }
    Pack<typename Operand::Fed, kPiece> piece;
    piece.template set<!kSame<typename Tensor::Type, Half>>(values);
    *reinterpret_cast<uint4*>(to) = piece.words[0];
  }
}

template <class Operand, int Threads>
KILN_DEVICE void load_tile(const Args& args, char* tile, int batch, int first_row, int first_k) {
  // Neighbouring threads go along whichever of rows and pieces is nearer in memory.
  constexpr int kInner = Operand::kRowsFirst ? Operand::kRows : kPiecesPerRow;
  constexpr int kPieces = Operand::kRows * kPiecesPerRow;
  const unsigned thread = threadIdx.x;
#pragma unroll
  for (int first = 0; first < kPieces; first += Threads) {
    if (first + Threads > kPieces && first + thread >= kPieces) break;
    // Spelled out so that the compiler sees what is the same for every thread, or every round.
    int inner = (first + thread) % kInner;
    int outer = (first + thread) / kInner;
    if (Threads % kInner == 0) {
      inner = thread % kInner;
      outer = first / kInner + (Threads == kInner ? 0 : thread / kInner);
    }
    const int row = Operand::kRowsFirst ? inner : outer;
    const int piece = Operand::kRowsFirst ? outer : inner;
    load_piece<Operand>(args, tile + row * kPitch + piece * 16, batch, first_row + row,
                        first_k + piece * kPiece);
  }
}
