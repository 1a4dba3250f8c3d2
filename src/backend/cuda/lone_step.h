// One primitive on given tensors, restated with a symbol for each size and stride, so that its kernels serve
// others.
#pragma once

#include "backend/cuda/kernel.h"
#include "backend/cuda/target.h"

namespace kiln::cuda {

class LoneStep {
 public:
  /// No tensor is empty.
  LoneStep(std::shared_ptr<const Op> op, std::span<const TensorView> inputs, const TensorView& output);

  /// Steps with the same key have the same kernels. It is empty for a rare primitive, whose one kernel serves
  /// only these sizes.
  const std::string& key() const { return key_; }
  /// Tells a rare primitive's kernel from others. Its source alone need not show how many blocks it has.
  static std::string key_of(const Kernel& kernel);
  /// The start of each buffer.
  std::vector<uintptr_t> addresses() const;
  const Bindings& bindings() const { return bindings_; }
  /// A few, each with a cost. They do not depend on this step's sizes, so neither does any result on what ran
  /// before. Buffer i is input i, and the last is the output.
  std::vector<Kernel> kernels(const Target& target) const;

 private:
  /// How a size is stated.
  enum Role : char { Fixed = 'f', Outer = 'o', Inner = 'i', Vectors = 'v' };

  struct Operand {
    TensorView view;
    std::vector<Role> roles;
    std::vector<int> order;  ///< In memory.
  };

  /// A kernel for fixed sizes takes each buffer to be aligned, so an operand may start inside its buffer.
  int64_t offset_of(const TensorView& view) const;
  void join_axes();
  void assign_roles();
  Role role_of(size_t operand, int axis) const;
  /// Calls `visit` with each number that a symbol stands for, and what it is in a typical step of the given
  /// sizes. The result of `visit` takes its place.
  Step restated(const std::function<Dim(int64_t value, int64_t typical, int64_t lowest)>& visit, double outer,
                double inner) const;

  std::shared_ptr<const Op> op_;
  std::vector<Operand> operands_;  ///< The output is last.
  std::string key_;
  Bindings bindings_;
};

}  // namespace kiln::cuda
