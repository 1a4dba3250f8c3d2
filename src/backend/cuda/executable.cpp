#include "backend/cuda/executable.h"

#include <fmt/ranges.h>

#include <map>

#include "backend/cuda/compiler.h"
#include "backend/cuda/runner.h"
#include "backend/cuda/tuner.h"
#include "core/error.h"
#include "core/log.h"
#include "core/thread_pool.h"

namespace kiln::cuda {
namespace {

class CudaExecutable final : public Executable {
 public:
  CudaExecutable(Compiled compiled, Bindings opt, KernelPack pack)
      : compiled_(std::move(compiled)), opt_(std::move(opt)), pack_(std::move(pack)) {}

  std::unique_ptr<Runner> make_runner() const override {
    const Gpu::Scope scope(compiled_.gpu);
    return cuda::make_runner(compiled_);
  }

  ExecutableReport report() const override {
    ExecutableReport report;
    std::map<CUdeviceptr, size_t> constants;
    const auto count = [&](const LoadedKernel& kernel) {
      for (const DeviceMemory& memory : kernel.constants()) constants[memory.address()] = memory.size();
    };
    for (const auto& [specialised, general, microseconds] : compiled_.kernels) {
      const bool is_tuned = !specialised.empty() && specialised[0];
      const std::string name = is_tuned ? specialised[0]->name() : general.empty() ? "none" : general[0].name();
      report.kernels.push_back({name, microseconds});
      for (const std::optional<LoadedKernel>& kernel : specialised) {
        if (kernel) count(*kernel);
      }
      std::ranges::for_each(general, count);
    }
    for (const auto& [address, bytes] : constants) report.weight_bytes += bytes;
    report.memory = plan_memory(compiled_.program, opt_, Ports::InArena);
    report.bytes_alive = bytes_alive(compiled_.program, opt_, Ports::InArena);
    return report;
  }

  std::optional<KernelPack> pack() const override { return pack_; }

 private:
  Compiled compiled_;
  Bindings opt_;
  KernelPack pack_;
};

struct Selection {
  Proposal proposal;
  Pack pack;
};

/// The options' pack for this GPU, or the reason why there is none.
std::optional<Selection> stored_selection(const GpuInfo& gpu, const Program& program,
                                          const CompileOptions& options, std::string& reason) {
  const std::string wanted = fmt::format("sm_{}", gpu.target.architecture);
  const auto stored = std::ranges::find(options.packs, wanted, &KernelPack::target);
  std::optional<Pack> pack = stored == options.packs.end() ? std::nullopt : read_pack(*stored);
  if (stored == options.packs.end()) {
    std::vector<std::string> targets(options.packs.size());
    std::ranges::transform(options.packs, targets.begin(), &KernelPack::target);
    reason =
        fmt::format("its kernels are for {}, and the {} is {}", fmt::join(targets, " and "), gpu.name, wanted);
  } else if (!pack) {
    reason = "its kernels are from another release of Kiln";
  } else if (pack->compiler_major > driver().version / 1000) {
    reason = fmt::format("its kernels need a driver that serves CUDA {}", pack->compiler_major);
  } else if (pack->target.shared_bytes > gpu.target.shared_bytes) {
    reason = fmt::format("its kernels need more shared memory than the {} has", gpu.name);
  } else if (options.optimization_level > (pack->gpu == gpu.name ? pack->level : 0) && !compiler_gap()) {
    reason =
        fmt::format("its kernels were not tuned at level {} on the {}", options.optimization_level, gpu.name);
  } else {
    Proposal proposal(program, pack->target, options, pack->level);
    if (pack->covers(proposal)) {
      pack->trim_to(proposal);
      return Selection{std::move(proposal), std::move(*pack)};
    }
    reason = "its kernels were built with other options";
  }
  return std::nullopt;
}

void require_compiler(const GpuInfo& gpu, const std::string& reason) {
  if (reason.empty()) compiler_gap().raise();
  if (const Gap& gap = compiler_gap()) {
    fail(ErrorCode::Device,
         "the plan must be rebuilt, because {}; but {}. {} Or, where there is Kiln {} and an NVRTC that suits "
         "this "
         "machine's driver, build the model again: kiln build MODEL -o PLAN --target sm_{}",
         reason, gap.cause, gap.remedy, KILN_VERSION, gpu.target.architecture);
  }
  if (!reason.empty()) log(LogLevel::Warning, "rebuilding the plan, because {}", reason);
}

std::vector<StepKernels> load_kernels(const Selection& selection, Loader& loader, const Progress& progress) {
  const auto& [proposal, pack] = selection;
  loader.load_constants(pack.kernels_of(proposal), progress);
  const auto load = [&](const Kernel& kernel) { return loader.load(kernel, pack.binary(kernel)); };
  std::vector<StepKernels> steps(proposal.general.size());
  const auto report = [&](size_t done) {
    if (progress) progress("Loading kernels", static_cast<int>(done), static_cast<int>(steps.size()));
  };
  for (size_t step = 0; step < steps.size(); ++step) {
    report(step);
    for (const Kernel& kernel : proposal.general[step]) steps[step].general.push_back(load(kernel));
    for (const std::vector<Choice>& choices : proposal.specialised) {
      std::optional<LoadedKernel>& kernel = steps[step].specialised.emplace_back();
      if (choices[step].candidates.empty()) continue;
      kernel = load(pack.winner(choices[step]));
      const int64_t nanoseconds = pack.winners.at(choices[step].key).nanoseconds;
      if (nanoseconds > 0 && steps[step].specialised.size() == 1)
        steps[step].microseconds = static_cast<double>(nanoseconds) / 1000;
    }
  }
  report(steps.size());
  return steps;
}

}  // namespace

std::pair<Compiled, KernelPack> compile_program(const Gpu& gpu, Program program,
                                                const CompileOptions& options) {
  const Gpu::Scope scope(gpu);
  const ThreadLimit limit(options.threads);
  check_index_range(program, options);
  const ArenaSizing sizing(program, options, Ports::InArena);

  std::string reason;
  std::optional<Selection> selection;
  if (!options.packs.empty()) selection = stored_selection(gpu.info(), program, options, reason);
  if (!selection) require_compiler(gpu.info(), reason);
  Loader loader(gpu, selection ? selection->pack.target : compilable(gpu.info().target));
  if (!selection) {
    Proposal proposal(program, loader.target(), options, options.optimization_level);
    Pack pack = options.optimization_level == 0 ? choose_by_model(proposal, loader.target(), options)
                                                : choose_by_timing(proposal, program, loader, options);
    pack.architecture = gpu.info().target.architecture;
    selection = Selection{std::move(proposal), std::move(pack)};
  }

  std::vector<StepKernels> kernels = load_kernels(*selection, loader, options.progress);
  for (Buffer& buffer : program.buffers) buffer.constant = {};
  return {Compiled{gpu, std::move(program), selection->proposal.shapes, std::move(kernels), options.cuts,
                   sizing, options.threads},
          write_pack(selection->pack)};
}

std::unique_ptr<Executable> make_executable(const Gpu& gpu, Program program, const CompileOptions& options) {
  auto [compiled, pack] = compile_program(gpu, std::move(program), options);
  return std::make_unique<CudaExecutable>(std::move(compiled), options.opt, std::move(pack));
}

}  // namespace kiln::cuda
