#include <algorithm>
#include <bit>

#include "backend/cuda/lower.h"
#include "ops/matmul.h"
#include "passes/strides.h"

namespace kiln::cuda {
namespace {

int round_up(int value, int multiple) { return (value + multiple - 1) / multiple * multiple; }

class AttentionLowering {
 public:
  explicit AttentionLowering(const Task& task)
      : task_(task),
        rank_(task.step.output.rank()),
        q_(access(task.step.inputs[0])),
        k_(access(task.step.inputs[1])),
        v_(access(task.step.inputs[2])),
        batches_(extent_of(q_.coordinates[0])),
        queries_(extent_of(q_.coordinates[1])),
        keys_(extent_of(k_.coordinates[1])),
        head_(static_cast<int>(extent_of(q_.coordinates[2]).constant())),
        value_head_(static_cast<int>(extent_of(v_.coordinates[2]).constant())) {}

  std::vector<Kernel> candidates() const {
    const auto whole = [](const Access& tensor) {
      return tensor.address.dtype == DType::F16 && tensor.pack(2, 8) == 8;
    };
    const int widest = std::max(head_, value_head_);
    if (!whole(q_) || !whole(k_) || !whole(v_) || widest > 128)
      return {plain(widest <= 128 && fills(32) ? 32 : 16)};

    const int keys = task_.typical(keys_) <= 32 ? 32 : 16 * even_share(keys_, 4);
    std::vector<std::pair<int, int>> tactics{{4, keys}, {1, keys}, {2, keys}, {even_share(queries_, 8), keys}};
    if (!fills(64)) std::swap(tactics[0], tactics[2]);
    if (task_.typical(keys_) > 64 && widest <= 64) {
      const int more_keys = 16 * even_share(keys_, 8);
      tactics.insert(tactics.begin() + 1,
                     {{tactics[0].first, more_keys}, {fills(128) ? even_share(queries_, 8) : 1, more_keys}});
    }
    std::vector<Kernel> kernels;
    for (const auto& [warps, keys_per_tile] : tactics) {
      Kernel kernel = tensor_core(warps, keys_per_tile);
      if (kernel.shared_bytes <= task_.target.shared_bytes && kernels.size() < task_.wanted) {
        kernels.push_back(std::move(kernel));
      }
    }
    return kernels;
  }

 private:
  Access access(const View& view) const {
    return task_.access(view, {axes_from(0, rank_ - 2), {rank_ - 2}, {rank_ - 1}});
  }

  /// The fewest groups of 16, up to `most`, that cover a known `count` in as few tiles as `most` does.
  static int even_share(const Dim& count, int most) {
    if (!count.is_constant() || count == 0) return most;
    return static_cast<int>(ceil_div(count, ceil_div(count, 16 * most) * 16).constant());
  }

  Dim blocks(int queries_per_block) const { return batches_ * ceil_div(queries_, queries_per_block); }
  bool fills(int queries_per_block) const {
    return task_.typical(blocks(queries_per_block)) >= task_.target.multiprocessors;
  }

  Prelude prelude(std::string function) const {
    const Step& step = task_.step;
    Prelude prelude = task_.prelude(std::move(function));
    prelude.tensor("Q", q_, 2);
    prelude.tensor("K", k_, 2);
    prelude.tensor("V", v_, 2);
    prelude.tensor("Out", access(step.output), 2);
    prelude.macro("HAS_MASK", step.inputs.size() > 3 ? "1" : "0");
    if (step.inputs.size() > 3) {
      Shape scores = step.output.shape;
      scores.back() = keys_;
      prelude.tensor("Mask", access(broadcast(step.inputs[3], scores)));
    }
    prelude.size("QUERIES", queries_);
    prelude.size("KEYS", keys_);
    prelude.constant("kHead", head_);
    prelude.constant("kValueHead", value_head_);
    prelude.constant("kZeroMaskedRows", step.as<Attention>()->zero_masked_rows ? 1 : 0);
    prelude.macro("SCALE", literal(DType::F32, step.as<Attention>()->scale));
    const float gain = step.as<Attention>()->gain;
    if (gain != 1) prelude.argument("GAIN_BITS", std::bit_cast<int32_t>(gain));
    prelude.macro("GAIN", gain != 1 ? "__int_as_float(int(GAIN_BITS))" : "1.0F");
    return prelude;
  }

  Kernel tensor_core(int warps, int keys) const {
    Prelude text = prelude("attention_mma");
    text.constant("kWarps", warps);
    text.constant("kKeys", keys);
    const int pitch = round_up(std::max(head_, value_head_), 16) * 2 + 16;
    return std::move(text).finish(fmt::format("{}x{}", warps * 16, keys), blocks(warps * 16), warps * 32,
                                  (warps * 16 + 2 * keys) * pitch);
  }

  Kernel plain(int queries) const {
    Prelude text = prelude("attention_fma");
    text.constant("kQueries", queries);
    const int pitch = std::max(round_up(head_, 8), round_up(value_head_, 32)) + 4;
    return std::move(text).finish(fmt::format("{}x32", queries), blocks(queries), 128,
                                  (queries + 32) * pitch * 4);
  }

  const Task& task_;
  int rank_;
  Access q_;
  Access k_;
  Access v_;
  Dim batches_;
  Dim queries_;
  Dim keys_;
  int head_;
  int value_head_;
};

}  // namespace

std::vector<Kernel> lower_attention(const Task& task) { return AttentionLowering(task).candidates(); }

}  // namespace kiln::cuda
