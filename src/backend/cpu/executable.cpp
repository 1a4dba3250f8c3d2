#include "backend/cpu/executable.h"

#include <algorithm>
#include <list>
#include <set>

#include "backend/arena_sizing.h"
#include "backend/cpu/kernel.h"
#include "core/error.h"
#include "core/float_mode.h"
#include "core/memory.h"
#include "core/thread_pool.h"
#include "core/tile.h"
#include "core/timing.h"

namespace kiln::cpu {
namespace {

constexpr size_t kRememberedShapes = 16;

struct Compiled {
  Program program;
  std::vector<Kernel> kernels;    ///< By step.
  std::vector<Tensor> constants;  ///< By buffer; empty unless some kernel reads it as it is.
  int threads = 0;
  std::vector<size_t> cuts;
};

/// A step's views for one shape: its inputs and then its output. Each run sets their addresses.
struct BoundStep {
  std::vector<TensorView> views;
  std::vector<int> buffers;
  Extents offsets;
};

struct BoundProgram {
  Bindings bindings;
  MemoryPlan memory;
  std::vector<BoundStep> steps;
};

BoundProgram bind_program(const Program& program, const Bindings& bindings) {
  BoundProgram bound{bindings, plan_memory(program, bindings, Ports::Elsewhere), {}};
  for (const Step& step : program.steps) {
    BoundStep& result = bound.steps.emplace_back();
    const auto add = [&](const View& view) {
      result.views.push_back({view.dtype, evaluate(view.shape, bindings), evaluate(view.strides, bindings)});
      result.buffers.push_back(view.buffer);
      result.offsets.push_back(view.offset.evaluate(bindings));
    };
    std::ranges::for_each(step.inputs, add);
    add(step.output);
  }
  return bound;
}

class CpuRunner final : public Runner {
 public:
  CpuRunner(const Compiled& compiled, const ArenaSizing& sizing) : compiled_(compiled), sizing_(sizing) {}

  void run(const RunRequest& request) override {
    const ThreadLimit limit(compiled_.threads);
    const StandardFloatMode mode;
    BoundProgram& bound = bound_for(request.bindings);
    reserve(bound.memory.bytes);
    stand_in_for_unwanted(request.outputs);
    for (const Attachment& attachment : request.attachments) *attachment.seen_at = attachment.rows;
    size_t index = 0;
    for (size_t part = 0; part <= compiled_.cuts.size(); ++part) {
      const size_t end = part < compiled_.cuts.size() ? compiled_.cuts[part] : bound.steps.size();
      const double elapsed = milliseconds_of([&] {
        for (; index < end; ++index) {
          const double own = milliseconds_of([&] { run_step(index, bound, request); });
          if (!request.step_milliseconds.empty()) request.step_milliseconds[index] = own;
        }
      });
      if (!request.part_milliseconds.empty()) request.part_milliseconds[part] = elapsed;
    }
  }

  void time(const RunRequest& request, std::span<double> milliseconds) override {
    for (double& elapsed : milliseconds) elapsed = milliseconds_of([&] { run(request); });
  }

  void enqueue(const RunRequest& request) override { run(request); }
  void wait() override {}

  size_t bytes() const override { return arena_bytes_; }

  void shrink() override {
    arena_.reset();
    arena_bytes_ = 0;
  }

 private:
  BoundProgram& bound_for(const Bindings& bindings) {
    const auto found = std::ranges::find(recent_, bindings, &BoundProgram::bindings);
    if (found != recent_.end()) {
      recent_.splice(recent_.begin(), recent_, found);
    } else {
      recent_.push_front(bind_program(compiled_.program, bindings));
      if (recent_.size() > kRememberedShapes) recent_.pop_back();
    }
    return recent_.front();
  }

  void reserve(size_t bytes) {
    if (arena_ && bytes <= arena_bytes_) return;
    sizing_.grow(bytes, arena_bytes_, [&](size_t size) {
      shrink();
      try {
        arena_ = allocate_aligned(size);
      } catch (const Error& error) {
        fail(error.code(), "{} for the model's activations; use smaller inputs", error.what());
      }
      arena_bytes_ = size;
    });
  }

  // Later steps may read an output, so it needs memory even if the caller does not want it.
  void stand_in_for_unwanted(std::span<const TensorView> outputs) {
    stand_ins_.resize(outputs.size());
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i].data || stand_ins_[i].size() >= outputs[i].size()) continue;
      stand_ins_[i] = Tensor(outputs[i].dtype, outputs[i].shape);
    }
  }

  void* address(int number, const MemoryPlan& memory, const RunRequest& request) const {
    const Buffer& buffer = compiled_.program.buffers[number];
    switch (buffer.kind) {
      case Buffer::Input: return request.inputs[buffer.port].data;
      case Buffer::Output: {
        void* const wanted = request.outputs[buffer.port].data;
        return wanted ? wanted : stand_ins_[buffer.port].data();
      }
      case Buffer::Constant: return compiled_.constants[number].data();
      default: return arena_.get() + memory.offsets[number];
    }
  }

  void run_step(size_t index, BoundProgram& bound, const RunRequest& request) const {
    auto& [views, buffers, offsets] = bound.steps[index];
    if (views.back().size() == 0) return;
    for (size_t i = 0; i < views.size(); ++i) {
      views[i].data = advance(address(buffers[i], bound.memory, request), views[i].dtype, offsets[i]);
    }
    try {
      compiled_.kernels[index].run({std::span(views).first(views.size() - 1), views.back(), request.bindings});
    } catch (const Error& error) {
      const Step& step = compiled_.program.steps[index];
      fail(error.code(), "at {}: {}", step.label.empty() ? step.op->name() : step.label, error.what());
    }
  }

  const Compiled& compiled_;
  const ArenaSizing& sizing_;
  std::vector<Tensor> stand_ins_;
  std::list<BoundProgram> recent_;  ///< The latest first.
  std::shared_ptr<std::byte> arena_;
  size_t arena_bytes_ = 0;
};

class CpuExecutable final : public Executable {
 public:
  CpuExecutable(Program program, const CompileOptions& options, const Simd& simd)
      : compiled_{.program = std::move(program), .threads = options.threads, .cuts = options.cuts},
        opt_(options.opt),
        sizing_(compiled_.program, options, Ports::Elsewhere) {
    const ThreadLimit limit(options.threads);
    const std::vector<Step>& steps = compiled_.program.steps;
    for (const Step& step : steps) {
      compiled_.kernels.push_back(choose_kernel({compiled_.program, step, simd}));
      if (options.progress) {
        options.progress("packing", static_cast<int>(compiled_.kernels.size()), static_cast<int>(steps.size()));
      }
    }
    load_constants();
  }

  std::unique_ptr<Runner> make_runner() const override {
    return std::make_unique<CpuRunner>(compiled_, sizing_);
  }

  ExecutableReport report() const override {
    ExecutableReport report{.memory = plan_memory(compiled_.program, opt_, Ports::Elsewhere),
                            .bytes_alive = bytes_alive(compiled_.program, opt_, Ports::Elsewhere)};
    for (const Kernel& kernel : compiled_.kernels) {
      report.kernels.push_back({kernel.name, std::nullopt});
      report.weight_bytes += kernel.packed_bytes;
    }
    for (const Tensor& constant : compiled_.constants) report.weight_bytes += constant.byte_size();
    return report;
  }

 private:
  void load_constants() {
    const Program& program = compiled_.program;
    std::set<int> needed;
    for (size_t index = 0; index < program.steps.size(); ++index) {
      const std::vector<View>& inputs = program.steps[index].inputs;
      for (size_t i = 0; i < inputs.size(); ++i) {
        const bool is_constant = program.buffers[inputs[i].buffer].kind == Buffer::Constant;
        if (is_constant && compiled_.kernels[index].packed_input != i) needed.insert(inputs[i].buffer);
      }
    }
    Values nodes;
    for (const int buffer : needed) nodes.push_back(program.buffers[buffer].constant);
    const std::vector<Tensor> values = evaluate(nodes, {}, {});
    compiled_.constants.resize(program.buffers.size());
    auto value = values.begin();
    for (const int buffer : needed) compiled_.constants[buffer] = *value++;
  }

  Compiled compiled_;
  Bindings opt_;
  ArenaSizing sizing_;
};

}  // namespace

std::unique_ptr<Executable> make_executable(Program program, const CompileOptions& options, const Simd& simd) {
  return std::make_unique<CpuExecutable>(std::move(program), options, simd);
}

}  // namespace kiln::cpu
