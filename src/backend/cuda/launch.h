// Puts compiled kernels and their constants on the GPU, and launches them.
#pragma once

#include <unordered_map>

#include "backend/backend.h"
#include "backend/cuda/graph_builder.h"
#include "backend/cuda/kernel.h"
#include "passes/memory_plan.h"

namespace kiln::cuda {

/// Where a program's buffers lie, for one shape.
struct Frame {
  Bindings bindings;
  std::vector<CUdeviceptr> buffers;
  CUdeviceptr fault_word = 0;
};

Frame make_frame(const Bindings& bindings, const MemoryPlan& plan, const DeviceMemory& arena,
                 const FaultWord& fault);

/// Throws Unsupported if a tensor is too large for the kernels' 32-bit indices.
void check_element_count(std::string_view step, int64_t elements);
/// The same for all of a program's tensors.
void check_index_range(const Program& program, const Bindings& bindings);
/// The same for every shape that the options name.
void check_index_range(const Program& program, const CompileOptions& options);

/// A kernel on the GPU. It shares the ownership of its code and constants, and holds no host copy of either.
class LoadedKernel {
 public:
  const std::string& name() const { return name_; }
  const std::vector<DeviceMemory>& constants() const { return constants_; }
  /// `backwards` asks it to take its tiles from the last to the first.
  Launch at(const Frame& frame, bool backwards = false) const;
  /// The custom operator whose callback runs in place of a kernel, or null.
  const CustomCall* host_call() const { return function_ ? nullptr : kernel_.custom.get(); }
  std::vector<CUdeviceptr> pointers(const Frame& frame) const;
  /// Launches one of Kiln's own kernels by itself, outside any graph.
  void launch(const Frame& frame, const Stream& stream, bool backwards = false) const;
  double cost(const Bindings& bindings) const { return kernel_.cost(bindings); }
  /// Whether it does the same work for both.
  bool alike(const Bindings& a, const Bindings& b) const;

 private:
  friend class Loader;

  CUdeviceptr resolve(size_t place, const Address& address, const Frame& frame) const;

  std::string name_;
  Kernel kernel_;
  std::shared_ptr<CUmod_st> module_;
  CUfunction function_ = nullptr;
  std::vector<DeviceMemory> constants_;  // For each tensor map and then each pointer; empty if not constant.
  bool overlaps_ = false;
};

/// Loads each binary and each constant once, however many kernels use it.
class Loader {
 public:
  Loader(const Gpu& gpu, const Target& target) : gpu_(gpu), target_(target), stream_(gpu) {}

  const Gpu& gpu() const { return gpu_; }
  const Target& target() const { return target_; }

  LoadedKernel load(const Kernel& kernel, const std::string& binary);
  /// Folds and uploads the kernels' constants in parallel, so that load() finds them ready.
  void load_constants(const std::vector<const Kernel*>& kernels, const Progress& progress);

 private:
  DeviceMemory upload(const Value& constant) const;

  const Gpu& gpu_;
  Target target_;
  Stream stream_;
  std::unordered_map<std::string, std::shared_ptr<CUmod_st>> modules_;
  std::unordered_map<CUfunction, int> shared_bytes_;
  std::unordered_map<Value, DeviceMemory> constants_;
};

}  // namespace kiln::cuda
