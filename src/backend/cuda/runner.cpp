// A run is one launch of a CUDA graph over one arena, which holds the inputs and outputs too.
#include "backend/cuda/runner.h"

#include <algorithm>
#include <list>

#include "backend/cuda/attachments.h"
#include "backend/cuda/host_nodes.h"
#include "backend/cuda/proposal.h"
#include "core/error.h"
#include "core/log.h"
#include "ops/require.h"

namespace kiln::cuda {
namespace {

size_t byte_size(const TensorView& tensor) { return tensor.size() * size_of(tensor.dtype); }

/// What is timed. An event inside a graph costs some microseconds, and keeps two kernels from overlapping.
enum class Marks { None, Repeats, Parts, Steps };

Marks marks_for(const RunRequest& request) {
  if (!request.step_milliseconds.empty()) return Marks::Steps;
  return request.part_milliseconds.empty() ? Marks::None : Marks::Parts;
}

class CudaRunner final : public Runner {
 public:
  explicit CudaRunner(const Compiled& compiled)
      : compiled_(compiled),
        stream_(compiled.gpu),
        stopwatch_(compiled.gpu),
        enqueued_(compiled.gpu),
        fault_(compiled.gpu),
        uploader_(compiled.gpu, compiled.threads),
        attachments_(compiled.gpu),
        host_nodes_(compiled.gpu) {}

  ~CudaRunner() override {
    if (in_flight_) compiled_.gpu.quietly([&] { driver().cuEventSynchronize(enqueued_.handle()); });
  }

  void run(const RunRequest& request) override {
    const Gpu::Scope scope(compiled_.gpu);
    const Stream stream = stream_of(request);
    transact(request, marks_for(request), stream, [&](const ReadyGraph& graph) { stream.launch(graph); });
    finish(stream);
    const std::span<double> times =
        request.step_milliseconds.empty() ? request.part_milliseconds : request.step_milliseconds;
    for (size_t i = 0; i < times.size(); ++i) times[i] = marks_.at(i + 1).milliseconds_since(marks_[i]);
  }

  void time(const RunRequest& request, std::span<double> milliseconds) override {
    const Gpu::Scope scope(compiled_.gpu);
    transact(request, Marks::Repeats, stream_, [&](const ReadyGraph& graph) {
      stream_.synchronize();
      for (double& each : milliseconds) each = stopwatch_.time(stream_, graph);
    });
    finish(stream_);
  }

  void enqueue(const RunRequest& request) override {
    const Gpu::Scope scope(compiled_.gpu);
    const Stream stream = stream_of(request);
    transact(request, Marks::None, stream, [&](const ReadyGraph& graph) { stream.launch(graph); });
    stream.record(enqueued_);
    in_flight_ = true;
  }

  void wait() override {
    const Gpu::Scope scope(compiled_.gpu);
    settle();
    report_fault();
  }

  size_t bytes() const override { return arena_.size() + attachments_.bytes(); }

  void shrink() override {
    const Gpu::Scope scope(compiled_.gpu);
    drop_arena();
    attachments_.shrink();
    host_nodes_.shrink();
  }

  std::shared_ptr<std::byte> allocate_host(size_t bytes) const override {
    const Gpu::Scope scope(compiled_.gpu);
    return pinned_memory(compiled_.gpu, bytes);
  }

  std::shared_ptr<std::byte> allocate_local(size_t bytes) const override {
    const Gpu::Scope scope(compiled_.gpu);
    const auto memory = std::make_shared<const DeviceMemory>(compiled_.gpu, bytes);
    return {memory, reinterpret_cast<std::byte*>(memory->address())};
  }

 private:
  static constexpr size_t kMostShapes = 32;

  struct Prepared {
    Frame frame;
    Marks marks = Marks::None;
    std::vector<std::shared_ptr<void>> host_nodes;
    ReadyGraph graph;
  };

  template <class Work>
  void transact(const RunRequest& request, Marks marks, const Stream& stream, const Work& work) {
    const Prepared& prepared = prepare(request.bindings, marks);
    try {
      if (!request.attachments.empty()) settle();
      if (in_flight_) stream.wait_for(enqueued_);
      upload(request, prepared.frame, stream);
      work(prepared.graph);
      download(request, prepared.frame, stream);
    } catch (...) {
      // The caller may free its memory as soon as it sees the error.
      driver().cuStreamSynchronize(stream.handle());
      fault_.take();
      host_nodes_.take_failure();
      throw;
    }
  }

  Stream stream_of(const RunRequest& request) const {
    return Stream::borrowed(request.stream ? static_cast<CUstream>(request.stream) : stream_.handle());
  }

  void finish(const Stream& stream) {
    stream.synchronize();
    in_flight_ = false;
    report_fault();
  }

  void settle() {
    if (in_flight_) enqueued_.synchronize();
    in_flight_ = false;
  }

  void report_fault() {
    const int fault = fault_.take();
    if (const std::exception_ptr failure = host_nodes_.take_failure()) std::rethrow_exception(failure);
    if (fault != 0) compiled_.throw_fault(fault);
  }

  static void* place_of(const View& port, const Frame& frame) {
    return reinterpret_cast<void*>(frame.buffers[port.buffer]);
  }

  void upload(const RunRequest& request, const Frame& frame, const Stream& stream) {
    attachments_.upload(request.attachments, uploader_, stream);
    for (size_t i = 0; i < request.inputs.size(); ++i) {
      const TensorView& input = request.inputs[i];
      const Rows bytes{static_cast<const std::byte*>(input.data), byte_size(input)};
      uploader_.upload(frame.buffers[compiled_.program.inputs[i].buffer], 0, bytes, stream);
    }
  }

  void download(const RunRequest& request, const Frame& frame, const Stream& stream) const {
    for (size_t i = 0; i < request.outputs.size(); ++i) {
      const TensorView& output = request.outputs[i];
      if (output.data)
        stream.copy(output.data, place_of(compiled_.program.outputs[i], frame), byte_size(output));
    }
  }

  void drop_arena() {
    settle();
    shapes_.clear();
    arena_ = {};
  }

  MemoryPlan plan_for(const Bindings& bindings, Marks marks) const {
    return plan_memory(compiled_.program, bindings,
                       marks == Marks::Repeats ? Ports::InputsKept : Ports::InArena);
  }

  // The most recent shape is first.
  const Prepared& prepare(const Bindings& bindings, Marks marks) {
    const auto known = std::ranges::find_if(shapes_, [&](const Prepared& shape) {
      return shape.frame.bindings == bindings && shape.marks == marks;
    });
    if (known != shapes_.end()) {
      shapes_.splice(shapes_.begin(), shapes_, known);
      return shapes_.front();
    }
    log(LogLevel::Debug, "building a graph for the sizes {}", to_text(bindings));
    check_index_range(compiled_.program, bindings);
    const MemoryPlan plan = plan_for(bindings, marks);
    if (plan.bytes > arena_.size()) {
      compiled_.sizing.grow(plan.bytes, arena_.size(), [&](size_t bytes) {
        drop_arena();
        arena_ = DeviceMemory(compiled_.gpu, bytes);
      });
    }
    Frame frame = make_frame(bindings, plan, arena_, fault_);
    std::vector<std::shared_ptr<void>> host_nodes;
    ReadyGraph graph = build_graph(frame, marks, host_nodes);
    if (shapes_.size() == kMostShapes) {
      if (!shapes_.back().host_nodes.empty()) settle();
      shapes_.pop_back();
    }
    return shapes_.emplace_front(Prepared{std::move(frame), marks, std::move(host_nodes), std::move(graph)});
  }

  /// The step after each part that is timed.
  std::vector<size_t> part_ends(Marks marks) const {
    std::vector<size_t> ends = marks == Marks::Parts ? compiled_.cuts : std::vector<size_t>();
    for (size_t step = 1; marks == Marks::Steps && step < compiled_.kernels.size(); ++step)
      ends.push_back(step);
    ends.push_back(compiled_.kernels.size());
    return ends;
  }

  ReadyGraph build_graph(const Frame& frame, Marks marks, std::vector<std::shared_ptr<void>>& host_nodes) {
    GraphBuilder builder(compiled_.gpu);
    size_t marked = 0;
    const auto mark = [&] {
      if (marks != Marks::Parts && marks != Marks::Steps) return;
      if (marked == marks_.size()) marks_.emplace_back(compiled_.gpu);
      builder.add(marks_[marked++]);
    };
    mark();
    size_t step = 0;
    for (const size_t end : part_ends(marks)) {
      for (; step < end; ++step) {
        if (!has_work(compiled_.program.steps[step], frame.bindings)) continue;
        const LoadedKernel& kernel = compiled_.kernel_for(step, frame.bindings);
        if (kernel.host_call()) {
          host_nodes.push_back(host_nodes_.add(builder, kernel, frame));
        } else {
          builder.add(kernel.at(frame, step % 2 != 0));
        }
      }
      mark();
    }
    return builder.finish();
  }

  const Compiled& compiled_;
  Stream stream_;
  Stopwatch stopwatch_;
  Event enqueued_;          ///< Follows the last enqueued run, on whichever stream that was.
  bool in_flight_ = false;  ///< That run may still be using the arena.
  FaultWord fault_;
  Uploader uploader_;
  AttachmentStore attachments_;
  HostNodes host_nodes_;
  std::vector<Event> marks_;  ///< Before each timed part, and after the last.
  DeviceMemory arena_;
  std::list<Prepared> shapes_;
};

}  // namespace

const LoadedKernel& Compiled::kernel_for(size_t step, const Bindings& bindings) const {
  const auto& [specialised, general, microseconds] = kernels[step];
  for (size_t shape = 0; shape < specialised.size(); ++shape) {
    const std::optional<LoadedKernel>& kernel = specialised[shape];
    if (kernel && (general.empty() || general[0].alike(bindings, tuned[shape]))) return *kernel;
  }
  if (general.empty()) fail(ErrorCode::Internal, "a step has no kernel for the sizes {}", to_text(bindings));
  return *std::ranges::min_element(general, {},
                                   [&](const LoadedKernel& kernel) { return kernel.cost(bindings); });
}

void Compiled::throw_fault(int fault) const {
  const Step& step = program.steps.at(fault - 1);
  if (const auto* require = step.as<Require>())
    fail(require->code, "at {}: {}", step.label, require->complaint);
  fail(ErrorCode::InvalidArgument, "{}: an index is out of range", step.label);
}

std::unique_ptr<Runner> make_runner(const Compiled& compiled) { return std::make_unique<CudaRunner>(compiled); }

}  // namespace kiln::cuda
