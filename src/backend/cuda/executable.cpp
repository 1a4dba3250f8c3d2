// A run is one launch of a CUDA graph over one arena, which holds the inputs and outputs too.
#include "backend/cuda/executable.h"

#include <algorithm>
#include <list>
#include <map>

#include "backend/cuda/tuner.h"
#include "core/error.h"
#include "core/thread_pool.h"

namespace kiln::cuda {
namespace {

struct Compiled {
  const Gpu& gpu;
  Program program;
  Bindings opt;
  std::vector<StepKernels> kernels;
};

size_t byte_size(const TensorView& tensor) { return tensor.size() * size_of(tensor.dtype); }

class CudaRunner final : public Runner {
 public:
  explicit CudaRunner(const Compiled& compiled)
      : compiled_(compiled), stream_(compiled.gpu), fault_(compiled.gpu) {}

  void run(const RunRequest& request) override {
    transact(request, [&](const CapturedGraph& graph) { stream_.launch(graph); });
  }

  void time(const RunRequest& request, std::span<double> milliseconds) override {
    transact(request, [&](const CapturedGraph& graph) {
      stream_.synchronize();
      for (double& each : milliseconds) each = stream_.time(graph);
    });
  }

 private:
  static constexpr size_t kMostShapes = 32;

  struct Prepared {
    Frame frame;
    CapturedGraph graph;
  };

  void transact(const RunRequest& request, const std::function<void(const CapturedGraph&)>& work) {
    const Program& program = compiled_.program;
    const Gpu::Scope scope(compiled_.gpu);
    const auto& [frame, graph] = prepare(request.bindings);
    for (size_t i = 0; i < request.inputs.size(); ++i) {
      stream_.upload(frame.buffers[program.inputs[i].buffer], request.inputs[i].data,
                     byte_size(request.inputs[i]));
    }
    work(graph);
    for (size_t i = 0; i < request.outputs.size(); ++i) {
      stream_.download(request.outputs[i].data, frame.buffers[program.outputs[i].buffer],
                       byte_size(request.outputs[i]));
    }
    stream_.synchronize();
    if (const int fault = fault_.take(); fault != 0) {
      fail(ErrorCode::InvalidArgument, "{}: an index is out of range", program.steps.at(fault - 1).label);
    }
  }

  // The most recent shape is first.
  const Prepared& prepare(const Bindings& bindings) {
    const auto known =
        std::ranges::find_if(shapes_, [&](const Prepared& shape) { return shape.frame.bindings == bindings; });
    if (known != shapes_.end()) {
      shapes_.splice(shapes_.begin(), shapes_, known);
      return shapes_.front();
    }
    check_index_range(compiled_.program, bindings);
    const MemoryPlan plan = plan_memory(compiled_.program, bindings, Ports::InArena);
    if (plan.bytes > arena_.size()) {
      shapes_.clear();
      arena_ = {};
      arena_ = DeviceMemory(compiled_.gpu, plan.bytes);
    }
    Frame frame = make_frame(bindings, plan, arena_, fault_);
    CapturedGraph graph = stream_.capture([&] { launch_steps(frame); });
    if (shapes_.size() == kMostShapes) shapes_.pop_back();
    return shapes_.emplace_front(Prepared{std::move(frame), std::move(graph)});
  }

  void launch_steps(const Frame& frame) const {
    const bool opt = frame.bindings == compiled_.opt;
    for (size_t i = 0; i < compiled_.kernels.size(); ++i) {
      const std::optional<LoadedKernel>& kernel =
          opt ? compiled_.kernels[i].specialised : compiled_.kernels[i].general;
      if (kernel && has_work(compiled_.program.steps[i], frame.bindings)) kernel->launch(frame, stream_);
    }
  }

  const Compiled& compiled_;
  Stream stream_;
  FaultWord fault_;
  DeviceMemory arena_;
  std::list<Prepared> shapes_;
};

class CudaExecutable final : public Executable {
 public:
  explicit CudaExecutable(Compiled compiled) : compiled_(std::move(compiled)) {}

  std::unique_ptr<Runner> make_runner() const override {
    const Gpu::Scope scope(compiled_.gpu);
    return std::make_unique<CudaRunner>(compiled_);
  }

  ExecutableReport report() const override {
    ExecutableReport report;
    std::map<CUdeviceptr, size_t> constants;
    for (const StepKernels& step : compiled_.kernels) {
      const std::optional<LoadedKernel>& shown = step.specialised ? step.specialised : step.general;
      report.kernels.push_back({shown ? shown->name() : "none", step.microseconds});
      for (const auto* kernel : {&step.specialised, &step.general}) {
        if (!kernel->has_value()) continue;
        for (const DeviceMemory& memory : (*kernel)->constants()) constants[memory.address()] = memory.size();
      }
    }
    for (const auto& [address, bytes] : constants) report.weight_bytes += bytes;
    report.memory = plan_memory(compiled_.program, compiled_.opt, Ports::InArena);
    return report;
  }

 private:
  Compiled compiled_;
};

}  // namespace

std::unique_ptr<Executable> make_executable(const Gpu& gpu, const Target& target, Program program,
                                            const CompileOptions& options) {
  const Gpu::Scope scope(gpu);
  const ThreadLimit limit(options.threads);
  check_index_range(program, options.opt);
  std::vector<StepKernels> kernels = build_kernels(gpu, target, program, options);
  for (Buffer& buffer : program.buffers) buffer.constant = {};
  return std::make_unique<CudaExecutable>(Compiled{gpu, std::move(program), options.opt, std::move(kernels)});
}

}  // namespace kiln::cuda
