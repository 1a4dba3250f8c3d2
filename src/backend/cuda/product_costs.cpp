// The constants are a least-squares fit to the times of FP16 kernels on a Hopper GPU.
#include "backend/cuda/product_costs.h"

#include <algorithm>
#include <cmath>

namespace kiln::cuda {
namespace {

/// How long things take that run together, and overlap well but not perfectly.
double overlapped(double a, double b, double c = 0) {
  const auto fourth = [](double x) { return x * x * x * x; };
  return std::sqrt(std::sqrt(fourth(a) + fourth(b) + fourth(c)));
}

/// The same where they overlap less well.
double interleaved(double a, double b) { return std::sqrt(a * a + b * b); }

/// The time for each result's transcendental functions and run-time operands.
double epilogue_time(const Product& product, double for_functions, double for_each_operand) {
  const auto is_slow = [](const Instr& instr) {
    return instr.fn > Fn::Where && instr.fn != Fn::Round && info_of(instr.fn).domain == Domain::Real;
  };
  double time = std::ranges::any_of(product.epilogue.code, is_slow) ? for_functions : 0;
  for (const Access& operand : std::span(product.fused).subspan(1))
    time += operand.address.constant ? 0 : for_each_operand;
  return time;
}

/// The time to move the activations. While they are small, the L2 cache holds some.
Cost memory_time(const Product& product) {
  int64_t pixels = 1;
  for (const WindowAxis& axis : product.window)
    pixels *= product.transposed ? 1 : std::min(axis.stride, axis.size);
  int64_t column_bytes = 0;
  for (const Access& tensor : product.fused)
    column_bytes += tensor.address.constant ? 0 : static_cast<int64_t>(size_of(tensor.address.dtype));
  const Dim row_bytes = product.channels * pixels * static_cast<int64_t>(size_of(product.a.address.dtype)) +
                        product.columns * column_bytes;
  return [row_bytes, rows = product.batches * product.rows](const Bindings& bindings) {
    const double bytes =
        static_cast<double>(rows.evaluate(bindings)) * static_cast<double>(row_bytes.evaluate(bindings));
    return bytes / 3330 * std::clamp(bytes / 5e7, 0.5, 1.0);
  };
}

}  // namespace

Cost mma_cost(const Task& task, const Product& product, const MmaTile& tile, const Dim& blocks, int64_t slices,
              bool whole_b) {
  const double results = 1.0 * tile.m * tile.n;
  const double sums = results / (tile.warps_m * tile.warps_n * 32);
  const double most_resident = std::floor(
      std::min(1.0 * task.target.shared_bytes / tile.shared_bytes(), 2048 / (tile.warps() * (sums + 56))));
  // For each slice of depth: the matrix units, shared memory, and the path from the L2 cache.
  const double rate = product.exact(task) ? 0.057 : task.target.architecture == 90 ? 0.0034 : 0.01;
  const double multiplying =
      tile.depth_bytes / 32.0 *
      interleaved(results * rate, 0.056 * (tile.m * tile.warps_n + tile.n * tile.warps_m));
  // A gather's addresses are worked out once only if each row has one thread of its own.
  const double gathering = product.whole_pieces_of_a() ? 1 : tile.warps() * 32 == tile.m ? 1.74 : 6.7;
  const double loaded = tile.depth_bytes * (tile.m * gathering + tile.n * (whole_b ? 1 : 3));
  const double ending = results * (0.048 + 0.026 * tile.warps_k + epilogue_time(product, 0.028, 0.026));

  return [=, memory = memory_time(product),
          multiprocessors = task.target.multiprocessors](const Bindings& bindings) {
    const double share = static_cast<double>(blocks.evaluate(bindings)) / multiprocessors;
    const double waves = std::ceil(share);
    const double resident = std::max(std::min(most_resident, waves), 1.0);
    const double busy = multiplying + loaded * (0.0136 + 0.00265 * std::min(share, 1.0));
    const double latency = 27 + 174.0 / (tile.stages - 1) + busy * 3.15 / std::min(tile.warps(), 8);
    const double block =
        static_cast<double>(slices) * interleaved(busy * resident, latency) + 57 + resident * ending;
    return 1200 + overlapped((waves / resident + std::ceil(waves / resident)) / 2 * block, memory(bindings));
  };
}

Cost warpgroup_cost(const Task& task, const Product& product, const WarpgroupTile& tile, const Dim& tiles,
                    const Feeding& feeding) {
  // Narrow products wait for shared memory, and narrow chunks for the copy engine.
  const double multiplying = static_cast<double>(feeding.chunks) * feeding.chunk_bytes / 32 * tile.m / 64 *
                             std::max(0.281 * tile.n, 11.1 + 0.12 * tile.n);
  const auto left = static_cast<double>(feeding.left_rows), right = static_cast<double>(feeding.right_rows);
  const auto waits = static_cast<double>(feeding.waits);
  const double loaded =
      (left * (feeding.left == Feeding::Windows ? 1.145 : 1) + right) * std::max(feeding.chunk_bytes, 102);
  const double latency = waits * (101 + 10.4 * feeding.copies + 243.0 / feeding.stages);
  const double ending = 1.0 * tile.m * tile.n * (0.058 + epilogue_time(product, 0.038, 0.016));
  const double start =
      (feeding.left == Feeding::Patches ? 1507 : 1290) + (left + right) * feeding.chunk_bytes / waits * 0.0028;

  return [=, memory = memory_time(product),
          multiprocessors = task.target.multiprocessors](const Bindings& bindings) {
    const double share = static_cast<double>(tiles.evaluate(bindings)) / multiprocessors;
    const double waves = std::max(std::ceil(share), 1.0);
    const double together = std::min<double>(waves, tile.blocks_per_multiprocessor);
    const double main =
        overlapped(multiplying, loaded * (0.0043 + 0.0041 * std::min(share, 1.0)), latency / together);
    const double ways = tile.teams * together;
    const double later = ways > 1 ? overlapped(main, (main + ending) / ways, ending) : main + ending;
    return start +
           overlapped(main + ending + (waves - 1) * (later + (together > 1 ? 189 : 0)), memory(bindings));
  };
}

}  // namespace kiln::cuda
