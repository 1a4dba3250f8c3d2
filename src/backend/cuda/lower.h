// Turns a program's steps into candidate kernels. It needs no GPU.
#pragma once

#include <map>

#include "backend/backend.h"
#include "backend/cuda/prelude.h"
#include "backend/cuda/target.h"

namespace kiln::cuda {

enum class Sizes {
  Specialised,  ///< Every size is a literal, so the kernel serves only the opt shape.
  General       ///< Dynamic sizes are arguments.
};

class Lowering;

/// A step, and everything that decides which kernels can run it.
struct Task {
  Lowering& lowering;
  const Target& target;
  Precision precision;  ///< The engine's, unless the step's layer has a more exact one.
  Sizes sizes;
  Step step;  ///< With its views already passed through resolve().
  int number;
  /// The most candidates wanted from each family of kernels.
  size_t wanted;

  Dim resolve(const Dim& dim) const;
  Shape resolve(const Shape& shape) const;
  /// The value that choices should assume: that at the opt shape, and at least 1.
  int64_t typical(const Dim& dim) const;
  /// `view`'s axes from the outermost in memory to the innermost.
  std::vector<int> memory_order(const View& view) const;

  /// One coordinate for each list of axes.
  Access access(const View& view, const std::vector<std::vector<int>>& coordinates) const;
  /// One coordinate for each axis.
  Access access(const View& view) const;
  /// The output, and then the inputs from `first_input` on broadcast to it.
  std::vector<View> fused_views(size_t first_input) const;
  Prelude prelude(std::string function) const { return {std::move(function), precision == Precision::Fp16}; }
};

class Lowering {
 public:
  Lowering(const Program& program, const Target& target, CompileOptions options)
      : program_(program), target_(target), options_(std::move(options)) {}

  /// The kernels worth timing for a step, the cost model's favourite first. There is at least one.
  std::vector<Kernel> candidates(size_t step, Sizes sizes, size_t per_family);

  const Program& program() const { return program_; }
  const Bindings& opt() const { return options_.opt; }
  Precision precision() const { return options_.precision; }
  /// Whether no result may depend on the order in which threads run.
  bool deterministic() const { return options_.deterministic; }
  /// Kernels for the new shape go on sharing packed weights with the earlier ones.
  void set_opt(Bindings opt) { options_.opt = std::move(opt); }
  /// A rearranged constant. Kernels that name the same `packing` of the same weights share one copy.
  Value packed(const Value& weights, const std::string& packing, const std::function<Value()>& make);

 private:
  const Program& program_;
  Target target_;
  CompileOptions options_;
  std::map<std::pair<const Node*, std::string>, Value> packed_;
};

std::vector<Kernel> lower_pointwise(const Task& task);
std::vector<Kernel> lower_pictures(const Task& task);
std::vector<Kernel> lower_rows(const Task& task);
std::vector<Kernel> lower_top_k(const Task& task);
std::vector<Kernel> lower_attention(const Task& task);
std::vector<Kernel> lower_recurrence(const Task& task);
std::vector<Kernel> lower_product(const Task& task);
std::vector<Kernel> lower_depthwise(const Task& task);
Kernel lower_pool(const Task& task);
Kernel lower_pool_gradient(const Task& task);
std::vector<Kernel> lower_weight_gradient(const Task& task);
/// Gives nothing for a step that is not one of ops/decode.h.
std::optional<Kernel> lower_decoding(const Task& task);

/// Writes what pointwise.cuh reads, and finishes the kernel. `order` lists the coordinates from the one
/// that changes least between neighbouring threads. Each thread makes `vector` elements along `vector_axis`.
Kernel finish_pointwise(const Task& task, Prelude prelude, const Shape& extents, const std::vector<int>& order,
                        int vector_axis, int vector);

/// The `vector` for that. Small tensors get shorter ones, so that they still spread over the GPU.
int vector_for(const Task& task, const std::vector<Access>& tensors, int axis);

/// A window with leading axes of size 1 added to make three, and the same for the last axes of a shape.
Window three_axes(const Task& task, const Window& window);
Shape spatial_sizes(const View& view);

}  // namespace kiln::cuda
