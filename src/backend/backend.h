// The seam between the runtime and a device.
#pragma once

#include <functional>
#include <optional>

#include "core/files.h"
#include "core/memory.h"
#include "passes/memory_plan.h"
#include "passes/pipeline.h"

namespace kiln {

/// Called only on the thread that is building. It throws to cancel the build.
using Progress = std::function<void(std::string_view stage, int done, int total)>;

/// Tactic choices and compiled kernels for one GPU architecture. Only the CUDA back end reads the content.
struct KernelPack {
  std::string target;  ///< Such as "sm_86".
  Bytes content;
};

struct CompileOptions {
  Precision precision = Precision::Fp32;  ///< As Device::precision_for gave it; never Int8.
  Bindings opt;                           ///< The shape that gets specialised, tuned kernels.
  /// False for a guess that fails the model's guards. It may guide choices, but nothing may run at it.
  bool opt_can_run = true;
  int optimization_level = 1;
  int threads = 0;
  std::optional<Path> cache_folder;
  Progress progress;
  /// Step numbers, in order, that cut the program into parts which are timed on their own.
  std::vector<size_t> cuts;
  std::vector<Bindings> also_tuned;  ///< Valid shapes, other than `opt`, that get specialised kernels.
  std::vector<Bindings> largest;     ///< Valid shapes for which each arena has room from the start.
  size_t workspace_limit = 0;        ///< The largest arena, in bytes; 0 for no limit.
  std::optional<Path> timing_cache;
  std::vector<KernelPack> packs;  ///< If one suits the GPU, nothing is compiled.
  LayerPrecisions layer_precisions;
  bool deterministic = false;  ///< No result may depend on the order in which threads run.
};

/// Where a kernel finds some rows of bytes: the first one's address, and the distance to the next.
struct RowsAddress {
  const std::byte* first = nullptr;
  int64_t stride = 0;  ///< It may be negative.
};

/// Host memory, such as a camera frame, that kernels reach through an address in one of the run's inputs.
/// So its size and place may change with no new shape.
struct Attachment {
  RowsAddress rows;
  int64_t row_bytes = 0;
  int64_t row_count = 0;
  RowsAddress* seen_at = nullptr;  ///< Inside an input. The runner sets it before it reads the inputs.
};

/// One run. The tensors are dense and in the model's order, and have been checked. For a GPU they may be
/// in its memory. An output with null data is not wanted.
struct RunRequest {
  const Bindings& bindings;
  std::span<const TensorView> inputs;
  std::span<const TensorView> outputs;
  std::span<const Attachment> attachments;
  /// If not empty, this receives the device's time for each of the parts that CompileOptions::cuts makes.
  std::span<double> part_milliseconds;
  /// Or this receives the time of each step.
  std::span<double> step_milliseconds;
  void* stream = nullptr;  ///< A CUstream to run on, in place of the runner's own.
  /// Gives the memory for an output whose shape is found during the run, or null if it is not wanted. The entry
  /// of such an output in `outputs` is ignored. Without this, none of them is wanted.
  std::function<void*(size_t output, const Extents& shape)> place_output;
};

/// An arena, and on a GPU a stream. One thread uses it at a time. It stays usable after an error.
class Runner {
 public:
  virtual ~Runner() = default;
  virtual void run(const RunRequest& request) = 0;
  /// Runs once for each element of `milliseconds`, and times the device's work without transfers.
  virtual void time(const RunRequest& request, std::span<double> milliseconds) = 0;
  /// The kind of host memory that this runner transfers most quickly. It is unset, and aligned for any type.
  virtual std::shared_ptr<std::byte> allocate_host(size_t bytes) const { return allocate_aligned(bytes); }
  /// The same in the device's own memory, which only a run may read or write.
  virtual std::shared_ptr<std::byte> allocate_local(size_t bytes) const { return allocate_aligned(bytes); }
  /// Starts a run, after those started before it, and gives no times. The CPU ends it before returning.
  virtual void enqueue(const RunRequest& request) = 0;
  /// Waits for the runs started, and throws for a fault in any of them.
  virtual void wait() = 0;

  /// The memory that it holds on its device.
  virtual size_t bytes() const = 0;
  /// Frees that, until the next run.
  virtual void shrink() = 0;
};

struct KernelChoice {
  std::string name;
  std::optional<double> microseconds;  ///< The tuner's measurement.
};

struct ExecutableReport {
  std::vector<KernelChoice> kernels;  ///< One for each step, at the opt shape.
  size_t weight_bytes = 0;
  MemoryPlan memory;  ///< At the opt shape.
  size_t bytes_alive = 0;
};

/// Kernels and weights, ready to run. It is immutable, and outlives its runners.
class Executable {
 public:
  virtual ~Executable() = default;
  virtual std::unique_ptr<Runner> make_runner() const = 0;
  virtual ExecutableReport report() const = 0;
  /// What a plan keeps of it, if anything.
  virtual std::optional<KernelPack> pack() const { return std::nullopt; }
};

class Device {
 public:
  virtual ~Device() = default;
  virtual std::string name() const = 0;
  /// The device's default, or the nearest precision it has that is at least as exact as `wanted`.
  virtual Precision precision_for(Precision wanted) const = 0;
  /// The result does not need this Device to stay alive.
  virtual std::unique_ptr<Executable> compile(Program program, const CompileOptions& options) const = 0;
};

/// One line of `kiln doctor`.
struct Check {
  std::string name;
  bool ok = false;
  std::string detail;
  std::string remedy;
};

namespace cpu {
std::unique_ptr<Device> open_device();
}  // namespace cpu

namespace cuda {
/// Throws Device, with the cause and the remedy, unless that GPU can build and run a model. With `has_packs`,
/// NVRTC is not loaded until something must be compiled.
std::unique_ptr<Device> open_device(int index, bool has_packs = false);
/// Compiles the cost model's choices for a target such as "sm_86". It needs no GPU.
KernelPack build_pack(std::string_view target, const Program& program, CompileOptions options);
/// One pack that serves every program that any of these serves. They have one target.
KernelPack merge_packs(std::span<const KernelPack> packs);
/// Throws InvalidArgument for a name that build_pack() does not take.
void check_target(std::string_view target);
/// Whether this release can use the pack.
bool is_current(const KernelPack& pack);
/// Throws InvalidArgument, starting with `subject`, unless these bytes lie in one allocation on a GPU.
void check_device_memory(const void* data, size_t bytes, std::string_view subject);
/// Checks the driver, each GPU and NVRTC. It does not throw for a missing one.
std::vector<Check> diagnose();
/// Page-locked host memory, which every GPU copies at full speed. Throws Device if there is no GPU.
std::shared_ptr<std::byte> allocate_pinned(size_t bytes);
}  // namespace cuda

}  // namespace kiln
