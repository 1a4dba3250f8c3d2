#include "backend/workshop.h"

#include <cstring>

#include "backend/cpu/executable.h"
#include "backend/cpu/kernel.h"
#include "core/float_mode.h"

namespace kiln::cpu {
namespace {

class CpuRoutine final : public Routine {
 public:
  CpuRoutine(Program program, const CompileOptions& options, const Simd& simd)
      : inputs_(views_of(program.inputs)),
        outputs_(views_of(program.outputs)),
        kernel_count_(program.steps.size()),
        executable_(make_executable(std::move(program), options, simd)),
        runner_(executable_->make_runner()) {}

  void run(std::span<void* const> inputs, std::span<void* const> outputs) override {
    for (size_t i = 0; i < inputs.size(); ++i) inputs_[i].data = inputs[i];
    for (size_t i = 0; i < outputs.size(); ++i) outputs_[i].data = outputs[i];
    runner_->run({{}, inputs_, outputs_});
  }

  size_t kernel_count() const override { return kernel_count_; }

 private:
  static std::vector<TensorView> views_of(const std::vector<View>& ports) {
    std::vector<TensorView> views;
    views.reserve(ports.size());
    for (const View& port : ports) views.push_back({port.dtype, evaluate(port.shape), evaluate(port.strides)});
    return views;
  }

  std::vector<TensorView> inputs_;
  std::vector<TensorView> outputs_;
  size_t kernel_count_;
  std::unique_ptr<Executable> executable_;
  std::unique_ptr<Runner> runner_;
};

class CpuWorkshop final : public Workshop {
 public:
  std::shared_ptr<std::byte> allocate(size_t bytes) override { return allocate_aligned(bytes); }
  void upload(void* to, const void* from, size_t bytes) override { std::memcpy(to, from, bytes); }
  void download(void* to, const void* from, size_t bytes) override { std::memcpy(to, from, bytes); }
  void copy_bytes(void* to, const void* from, size_t bytes) override { std::memcpy(to, from, bytes); }

  void launch(const std::shared_ptr<const Op>& op, std::span<const TensorView> inputs,
              const TensorView& output) override {
    const StandardFloatMode mode;
    const auto view_of = [](const TensorView& view) {
      return View{0, view.dtype, to_shape(view.shape), to_shape(view.strides)};
    };
    const Program program{.buffers = {{}}};
    Step step{op, {}, {}, view_of(output)};
    for (const TensorView& input : inputs) step.inputs.push_back(view_of(input));
    choose_kernel({program, step, simd_}).run({inputs, output, {}});
  }

  std::unique_ptr<Routine> compile(Program program, const CompileOptions& options) override {
    return std::make_unique<CpuRoutine>(std::move(program), options, simd_);
  }

  int64_t width() const override { return 0; }

 private:
  const Simd& simd_ = *usable_simds().back();
};

}  // namespace

std::unique_ptr<Workshop> open_workshop() { return std::make_unique<CpuWorkshop>(); }

}  // namespace kiln::cpu
