#include <algorithm>

#include "ops/picture.h"
#include "runtime/staged.h"

namespace kiln {
namespace {

class StagedExecutable final : public Executable {
 public:
  explicit StagedExecutable(StagedProgram program) : program_(std::move(program)) {
    size_t steps = 0;
    for_each_act(program_.main, [&](const Act& act) {
      program_.first_steps[&act] = steps;
      if (act.kind == Act::Kernels) steps += program_.stages[act.stage].steps;
      if (act.kind == Act::Host) ++steps;
    });
  }

  std::unique_ptr<Runner> make_runner() const override { return make_staged_runner(program_); }

  ExecutableReport report() const override {
    ExecutableReport all;
    for_each_act(program_.main, [&](const Act& act) {
      if (act.kind == Act::Host) all.kernels.push_back({"host", std::nullopt});
      if (act.kind != Act::Kernels) return;
      const ExecutableReport own = program_.stages[act.stage].executable->report();
      all.kernels.insert(all.kernels.end(), own.kernels.begin(), own.kernels.end());
      all.weight_bytes += own.weight_bytes;
      all.memory.bytes += own.memory.bytes;
      all.bytes_alive += own.bytes_alive;
      all.memory.bytes_without_reuse += own.memory.bytes_without_reuse;
    });
    return all;
  }

  std::optional<KernelPack> pack() const override {
    std::vector<KernelPack> packs;
    for (const CompiledStage& stage : program_.stages) {
      if (std::optional<KernelPack> own = stage.executable->pack()) packs.push_back(std::move(*own));
    }
    return packs.empty() ? std::nullopt : std::optional(cuda::merge_packs(packs));
  }

 private:
  StagedProgram program_;
};

}  // namespace

CompiledStage::CompiledStage(StageShapes own_shapes, const Program& program, std::vector<bool> host_outputs)
    : shapes(std::move(own_shapes)),
      on_host(std::move(host_outputs)),
      steps(program.steps.size()),
      samples_pictures(std::ranges::any_of(program.steps, &Step::as<SamplePictures>)) {
  for (const View& output : program.outputs) outputs.push_back({output.dtype, output.shape});
}

std::unique_ptr<Executable> make_staged_executable(StagedProgram program) {
  return std::make_unique<StagedExecutable>(std::move(program));
}

}  // namespace kiln
