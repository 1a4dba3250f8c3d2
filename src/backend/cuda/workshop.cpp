#include "backend/workshop.h"

#include <list>
#include <mutex>

#include "backend/cuda/binaries.h"
#include "backend/cuda/compiler.h"
#include "backend/cuda/executable.h"
#include "backend/cuda/lone_step.h"
#include "backend/cuda/proposal.h"
#include "core/error.h"
#include "core/log.h"
#include "ops/require.h"
#include "ops/sample.h"
#include "ops/scatter.h"

namespace kiln::cuda {
namespace {

CUdeviceptr address_of(const void* data) { return reinterpret_cast<CUdeviceptr>(data); }

/// Keeps a graph for each of the last few sets of addresses.
class CudaRoutine final : public Routine {
 public:
  CudaRoutine(Compiled compiled, Stream stream)
      : compiled_(std::move(compiled)),
        stream_(std::move(stream)),
        fault_(compiled_.gpu),
        plan_(plan_memory(compiled_.program, {}, Ports::Elsewhere)),
        arena_(compiled_.gpu, plan_.bytes) {}

  void run(std::span<void* const> inputs, std::span<void* const> outputs) override {
    const Gpu::Scope scope(compiled_.gpu);
    std::vector<void*> addresses(inputs.begin(), inputs.end());
    addresses.insert(addresses.end(), outputs.begin(), outputs.end());
    if (const auto known = std::ranges::find(graphs_, addresses, &Aimed::addresses); known != graphs_.end()) {
      graphs_.splice(graphs_.begin(), graphs_, known);
    } else {
      graphs_.push_front({std::move(addresses), build(inputs, outputs)});
      if (graphs_.size() > kMostGraphs) graphs_.pop_back();
    }
    stream_.launch(graphs_.front().graph);
    stream_.synchronize();
    if (const int fault = fault_.take()) compiled_.throw_fault(fault);
  }

  size_t kernel_count() const override { return compiled_.kernels.size(); }

 private:
  static constexpr size_t kMostGraphs = 4;

  struct Aimed {
    std::vector<void*> addresses;
    ReadyGraph graph;
  };

  ReadyGraph build(std::span<void* const> inputs, std::span<void* const> outputs) const {
    log(LogLevel::Debug, "building a graph of {} kernels", kernel_count());
    const Program& program = compiled_.program;
    Frame frame = make_frame({}, plan_, arena_, fault_);
    for (size_t i = 0; i < inputs.size(); ++i) frame.buffers[program.inputs[i].buffer] = address_of(inputs[i]);
    for (size_t i = 0; i < outputs.size(); ++i)
      frame.buffers[program.outputs[i].buffer] = address_of(outputs[i]);
    GraphBuilder builder(compiled_.gpu);
    for (size_t step = 0; step < program.steps.size(); ++step) {
      if (has_work(program.steps[step], {}))
        builder.add(compiled_.kernel_for(step, {}).at(frame, step % 2 != 0));
    }
    return builder.finish();
  }

  Compiled compiled_;
  Stream stream_;
  FaultWord fault_;
  MemoryPlan plan_;
  DeviceMemory arena_;
  std::list<Aimed> graphs_;  ///< The latest first.
};

class CudaWorkshop final : public Workshop {
 public:
  CudaWorkshop(const Gpu& gpu, std::optional<Path> cache_folder)
      : gpu_(gpu),
        cache_folder_(std::move(cache_folder)),
        stream_(gpu),
        fault_(gpu),
        loader_(gpu, compilable(gpu.info().target)) {}

  std::shared_ptr<std::byte> allocate(size_t bytes) override {
    const Gpu::Scope scope(gpu_);
    const auto memory = std::make_shared<const DeviceMemory>(gpu_, bytes);
    return {memory, reinterpret_cast<std::byte*>(memory->address())};
  }

  void upload(void* to, const void* from, size_t bytes) override {
    constexpr size_t kMostStaged = 4096;
    const Gpu::Scope scope(gpu_);
    if (bytes <= kMostStaged) {
      // The driver takes pageable memory before it returns, so nothing need wait.
      const auto* const first = static_cast<const std::byte*>(from);
      return stream_.upload(address_of(to), std::vector(first, first + bytes).data(), bytes);
    }
    stream_.upload(address_of(to), from, bytes);
    stream_.synchronize();
  }

  void download(void* to, const void* from, size_t bytes) override {
    const Gpu::Scope scope(gpu_);
    stream_.download(to, address_of(from), bytes);
    stream_.synchronize();
  }

  void copy_bytes(void* to, const void* from, size_t bytes) override {
    const Gpu::Scope scope(gpu_);
    stream_.copy(to, from, bytes);
  }

  void launch(const std::shared_ptr<const Op>& op, std::span<const TensorView> inputs,
              const TensorView& output) override {
    const LoneStep step(op, inputs, output);
    Frame frame{step.bindings(), {}, fault_.address()};
    for (const uintptr_t address : step.addresses()) frame.buffers.push_back(address);
    for (const TensorView& input : inputs) check_element_count(op->name(), input.size());
    check_element_count(op->name(), output.size());

    const Gpu::Scope scope(gpu_);
    const std::scoped_lock lock(mutex_);
    const std::vector<LoadedKernel>& kernels = kernels_for(step);
    const auto cost = [&](const LoadedKernel& kernel) { return kernel.cost(frame.bindings); };
    std::ranges::min_element(kernels, {}, cost)->launch(frame, stream_);
    const Step alone{op};
    if (!step.key().empty() && !alone.as<Gather>() && !alone.as<Scatter>() && !alone.as<Require>()) return;
    stream_.synchronize();
    if (fault_.take() == 0) return;
    if (const auto* require = alone.as<Require>()) throw Error(require->code, require->complaint);
    fail(ErrorCode::InvalidArgument, "an index is out of range");
  }

  std::unique_ptr<Routine> compile(Program program, const CompileOptions& given) override {
    CompileOptions options = given;
    options.cache_folder = cache_folder_;
    const Gpu::Scope scope(gpu_);
    return std::make_unique<CudaRoutine>(compile_program(gpu_, std::move(program), options).first, stream_);
  }

  int64_t width() const override { return int64_t{gpu_.info().target.multiprocessors} * 2048; }

 private:
  const std::vector<LoadedKernel>& kernels_for(const LoneStep& step) {
    if (const auto known = kernels_.find(step.key()); known != kernels_.end()) return known->second;
    const std::vector<Kernel> kernels = step.kernels(loader_.target());
    const std::string key = step.key().empty() ? LoneStep::key_of(kernels[0]) : step.key();
    if (const auto known = kernels_.find(key); known != kernels_.end()) return known->second;
    log(LogLevel::Debug, "preparing kernels for {}", step.key().empty() ? kernels[0].name() : key);
    std::vector<const Kernel*> listed;
    listed.reserve(kernels.size());
    for (const Kernel& kernel : kernels) listed.push_back(&kernel);
    const Binaries binaries = compile_all(listed, loader_.target(), DiskCache(cache_folder_), {});
    std::vector<LoadedKernel> loaded;
    loaded.reserve(kernels.size());
    for (const Kernel& kernel : kernels) loaded.push_back(loader_.load(kernel, binaries.at(kernel.source)));
    return kernels_[key] = std::move(loaded);
  }

  const Gpu& gpu_;
  std::optional<Path> cache_folder_;
  Stream stream_;
  std::mutex mutex_;  ///< For what follows.
  FaultWord fault_;
  Loader loader_;
  std::unordered_map<std::string, std::vector<LoadedKernel>> kernels_;
};

}  // namespace

std::unique_ptr<Workshop> open_workshop(int index, std::optional<Path> cache_folder) {
  const Gpu& gpu = Gpu::at(index);
  const Gpu::Scope scope(gpu);
  return std::make_unique<CudaWorkshop>(gpu, std::move(cache_folder));
}

}  // namespace kiln::cuda
