#pragma once

#include "passes/program.h"

namespace kiln {

/// Runs a program with the reference kernels. Every buffer has its own memory between guard bytes, and
/// starts as all ones, which is NaN in each float type.
class HostMachine {
 public:
  static constexpr size_t kGuardBytes = 256;

  HostMachine(const Program& program, Bindings bindings, std::span<const Tensor> inputs);

  void run(const Step& step);
  /// A buffer's bytes, with both guards.
  std::vector<std::byte>& bytes(int buffer) { return buffers_[buffer]; }
  /// `view`, inside a copy of its buffer's bytes.
  TensorView locate(const View& view, std::vector<std::byte>& bytes) const;
  Tensor read(const View& view, std::vector<std::byte>& bytes) const;
  Tensor read(const View& view) { return read(view, bytes(view.buffer)); }

 private:
  Bindings bindings_;
  std::vector<std::vector<std::byte>> buffers_;
};

}  // namespace kiln
