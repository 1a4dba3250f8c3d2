// The seam between training and a device: tensors that stay on it, and primitives that are launched alone.
#pragma once

#include "backend/backend.h"

namespace kiln {

/// A program of fixed sizes that works on the caller's own tensors. One thread uses it at a time.
class Routine {
 public:
  virtual ~Routine() = default;
  /// The tensors are dense, apart from each other, and each at the start of an allocation. It waits for the
  /// end.
  virtual void run(std::span<void* const> inputs, std::span<void* const> outputs) = 0;
  virtual size_t kernel_count() const = 0;
};

/// Does its work in the order in which it is asked, so memory can be used again as soon as it is let go. Any
/// thread may call it.
class Workshop {
 public:
  virtual ~Workshop() = default;
  /// Unset memory on the device. Throws OutOfMemory.
  virtual std::shared_ptr<std::byte> allocate(size_t bytes) = 0;
  /// The host's memory is done with when these two return.
  virtual void upload(void* to, const void* from, size_t bytes) = 0;
  virtual void download(void* to, const void* from, size_t bytes) = 0;
  virtual void copy_bytes(void* to, const void* from, size_t bytes) = 0;
  /// Runs one step, in exact arithmetic. No tensor is empty. Other sizes need no other kernel.
  virtual void launch(const std::shared_ptr<const Op>& op, std::span<const TensorView> inputs,
                      const TensorView& output) = 0;
  virtual std::unique_ptr<Routine> compile(Program program, const CompileOptions& options) = 0;
  /// How many threads it takes to keep the device busy; 0 if its kernels share out any sum themselves.
  virtual int64_t width() const = 0;
};

namespace cpu {
std::unique_ptr<Workshop> open_workshop();
}  // namespace cpu

namespace cuda {
/// For a GPU that open_device() accepts.
std::unique_ptr<Workshop> open_workshop(int index, std::optional<Path> cache_folder);
}  // namespace cuda

}  // namespace kiln
