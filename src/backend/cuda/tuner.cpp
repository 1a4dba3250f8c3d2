#include "backend/cuda/tuner.h"

#include <algorithm>
#include <random>

#include "backend/cuda/binaries.h"
#include "backend/cuda/compiler.h"
#include "backend/cuda/timings.h"
#include "core/log.h"

namespace kiln::cuda {
namespace {

// Runs the program at one shape on made-up inputs, so that each step is timed on realistic data:
// zeros would draw less power, and so run faster.
class Bench {
 public:
  Bench(const Gpu& gpu, const Program& program, const Bindings& opt)
      : gpu_(gpu), stream_(gpu), stopwatch_(gpu), fault_(gpu) {
    const MemoryPlan plan = plan_memory(program, opt, Ports::InArena);
    arena_ = DeviceMemory(gpu, plan.bytes);
    frame_ = make_frame(opt, plan, arena_, fault_);
    stream_.fill(arena_.address(), 0, plan.bytes);
    for (const View& input : program.inputs) {
      if (is_float(input.dtype))
        randomise(frame_.buffers[input.buffer], input.dtype, element_count(evaluate(input.shape, opt)));
    }
  }
  ~Bench() { driver().cuStreamSynchronize(stream_.handle()); }
  Bench(const Bench&) = delete;
  Bench& operator=(const Bench&) = delete;

  void run(const LoadedKernel& kernel) const { kernel.launch(frame_, stream_); }
  void finish() const { stream_.synchronize(); }

  /// Launches follow each other in a graph, as they do in a run.
  int64_t nanoseconds(const LoadedKernel& kernel) const {
    constexpr int kLaunches = 12;
    constexpr double kEnoughMilliseconds = 3;
    GraphBuilder builder(gpu_);
    const Launch launch = kernel.at(frame_);
    for (int i = 0; i < kLaunches; ++i) builder.add(launch);
    const ReadyGraph graph = builder.finish();
    double best = stopwatch_.time(stream_, graph);
    double spent = best;
    for (int round = 0; round < 7 && (round == 0 || spent < kEnoughMilliseconds); ++round) {
      const double milliseconds = stopwatch_.time(stream_, graph);
      best = std::min(best, milliseconds);
      spent += milliseconds;
    }
    return static_cast<int64_t>(best * 1e6 / kLaunches);
  }

 private:
  void randomise(CUdeviceptr address, DType dtype, int64_t count) const {
    std::vector<double> values(std::min<int64_t>(count, 1 << 18));
    std::minstd_rand engine;
    for (double& value : values) value = std::generate_canonical<float, 24>(engine);
    const Tensor block = Tensor::from_reals(dtype, {std::ssize(values)}, values);
    const size_t bytes = count * size_of(dtype);
    for (size_t done = 0; done < bytes; done += block.byte_size()) {
      stream_.upload(address + done, block.data(), std::min(block.byte_size(), bytes - done));
    }
    stream_.synchronize();
  }

  const Gpu& gpu_;
  Stream stream_;
  Stopwatch stopwatch_;
  FaultWord fault_;
  DeviceMemory arena_;
  Frame frame_;
};

/// A user's code may rely on what its inputs hold, so it is not run on made-up data.
bool is_custom(const Choice& choice) {
  return !choice.candidates.empty() && choice.candidates[0].custom != nullptr;
}

void keep_binaries(Pack& pack, const Proposal& proposal, const Binaries& binaries) {
  for (const Kernel* kernel : pack.kernels_of(proposal))
    pack.binaries[digest(kernel->source)] = binaries.at(kernel->source);
}

class Tuner {
 public:
  Tuner(const Proposal& proposal, const Program& program, Loader& loader, const CompileOptions& options)
      : proposal_(proposal),
        program_(program),
        loader_(loader),
        options_(options),
        pack_{.gpu = loader.gpu().info().name,
              .compiler_major = compiler_info().major,
              .level = options.optimization_level,
              .target = loader.target()},
        timings_(fmt::format("{} {} {}", pack_.gpu, pack_.target.multiprocessors,
                             compiler_fingerprint(pack_.target)),
                 DiskCache(options.cache_folder), options.timing_cache) {}

  Pack run() {
    binaries_ =
        compile_all(needed_kernels(), pack_.target, DiskCache(options_.cache_folder), options_.progress);
    for (size_t shape = 0; shape < proposal_.shapes.size(); ++shape) {
      if (std::ranges::any_of(proposal_.specialised[shape],
                              [&](const Choice& choice) { return is_open(choice); }))
        tune(shape);
    }
    timings_.save();
    keep_binaries(pack_, proposal_, binaries_);
    return std::move(pack_);
  }

 private:
  bool is_open(const Choice& choice) const {
    return !choice.candidates.empty() && !pack_.winners.contains(choice.key);
  }

  void add_contenders(const Choice& choice, std::vector<const Kernel*>& kernels) const {
    for (const Kernel& kernel : choice.candidates) {
      if (is_open(choice) || &kernel == &pack_.winner(choice)) kernels.push_back(&kernel);
    }
  }

  /// Also takes in the winners that are already known.
  std::vector<const Kernel*> needed_kernels() {
    std::vector<const Kernel*> kernels;
    for (const std::vector<Choice>& choices : proposal_.specialised) {
      for (const Choice& choice : choices) {
        if (is_custom(choice)) pack_.winners[choice.key] = {};
        if (const auto known = is_open(choice) ? timings_.find(choice) : std::nullopt)
          pack_.winners[choice.key] = *known;
        add_contenders(choice, kernels);
      }
    }
    for (const std::vector<Kernel>& general : proposal_.general) {
      for (const Kernel& kernel : general) kernels.push_back(&kernel);
    }
    return kernels;
  }

  LoadedKernel load(const Kernel& kernel) { return loader_.load(kernel, binaries_.at(kernel.source)); }

  void tune(size_t shape) {
    std::vector<const Kernel*> candidates;
    for (const Choice& choice : proposal_.specialised[shape]) add_contenders(choice, candidates);
    loader_.load_constants(candidates, options_.progress);
    const Bench bench(loader_.gpu(), program_, proposal_.shapes[shape]);
    for (size_t step = 0; step < program_.steps.size(); ++step) {
      report(step);
      const Choice& choice = proposal_.specialised[proposal_.general[step].empty() ? 0 : shape][step];
      if (is_open(choice)) time(choice, program_.steps[step], bench);
      if (!choice.candidates.empty() && !is_custom(choice)) bench.run(load(pack_.winner(choice)));
    }
    bench.finish();
    report(program_.steps.size());
  }

  void time(const Choice& choice, const Step& step, const Bench& bench) {
    std::vector<Winner> results;
    for (const Kernel& kernel : choice.candidates)
      results.push_back({results.size(), bench.nanoseconds(load(kernel))});
    std::ranges::stable_sort(results, {}, &Winner::nanoseconds);
    pack_.winners[choice.key] = results.front();
    timings_.store(choice, results, step.label);
    log(LogLevel::Debug, "{}: {} won among {}, in {} ns", step.label, pack_.winner(choice).name(),
        results.size(), results.front().nanoseconds);
  }

  void report(size_t done) const {
    if (options_.progress)
      options_.progress("Timing kernels", static_cast<int>(done), static_cast<int>(program_.steps.size()));
  }

  const Proposal& proposal_;
  const Program& program_;
  Loader& loader_;
  const CompileOptions& options_;
  Pack pack_;
  Timings timings_;
  Binaries binaries_;
};

}  // namespace

Pack choose_by_model(const Proposal& proposal, const Target& target, const CompileOptions& options) {
  Pack pack{.compiler_major = compiler_info().major, .target = target};
  for (const std::vector<Choice>& choices : proposal.specialised) {
    for (const Choice& choice : choices) {
      if (!choice.candidates.empty()) pack.winners[choice.key] = {};
    }
  }
  keep_binaries(
      pack, proposal,
      compile_all(pack.kernels_of(proposal), target, DiskCache(options.cache_folder), options.progress));
  return pack;
}

Pack choose_by_timing(const Proposal& proposal, const Program& program, Loader& loader,
                      const CompileOptions& options) {
  return Tuner(proposal, program, loader, options).run();
}

}  // namespace kiln::cuda
