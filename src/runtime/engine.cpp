#include "runtime/engine.h"

#include <algorithm>
#include <utility>

#include "backend/arena_sizing.h"
#include "core/error.h"
#include "core/log.h"
#include "core/thread_pool.h"
#include "ops/custom.h"
#include "ops/elementwise.h"
#include "ops/leaf.h"
#include "runtime/profiles.h"
#include "runtime/staged.h"

namespace kiln {
namespace {

/// Each context holds an arena. A few keep a GPU busy; a CPU can use one for each core.
size_t most_contexts(const EngineOptions& options, DeviceKind device) {
  constexpr int kFew = 4;
  if (options.max_contexts > 0) return options.max_contexts;
  return device == DeviceKind::Cpu ? std::max(kFew, core_count()) : kFew;
}

/// The precision of whatever is not quantised.
Precision of_floats(Precision precision) { return precision == Precision::Int8 ? Precision::Fp16 : precision; }

Layer layer_of(const Step& step, const Bindings& opt) {
  Layer layer{step.label, step.op->name(), {}, step.output.dtype, evaluate(step.output.shape, opt)};
  const Map* map = step.as<Map>();
  const Fusable* fusable = step.as<Fusable>();
  if (map && map->expr.empty()) layer.op = "copy";
  if (map && !map->expr.empty()) layer.fused = map->expr.text();
  if (fusable && !fusable->epilogue.empty()) layer.fused = fusable->epilogue.text();
  return layer;
}

Layer layer_of(const Value& pause, const Bindings& opt) {
  const std::vector<TensorType>& results = pause.as<Pause>()->results;
  const TensorType& shown = results.empty() ? pause.input(0)->type : results[0];
  return {pause->label, pause->op->name(), {}, shown.dtype, evaluate(shown.shape, opt)};
}

/// A call with no operands is there to give each run something new: the key of a random operator.
void refuse_chance(const Value& pause) {
  if (!pause.as<HostCall>() || !pause->inputs.empty()) return;
  fail(ErrorCode::InvalidArgument,
       "node '{}' draws new random numbers in each run, so the engine cannot be deterministic; make them an "
       "input, or export the model in evaluation mode",
       pause->label);
}

std::vector<PortInfo> weights_in(const Values& constants) {
  std::map<std::string, PortInfo> by_name;
  for (const Value& node : topological_order(constants)) {
    const Constant* leaf = node.as<Constant>();
    if (!leaf || leaf->weight_name.empty()) continue;
    by_name[leaf->weight_name] = {leaf->weight_name, leaf->tensor.dtype(), node.shape()};
  }
  std::vector<PortInfo> weights;
  for (auto& [name, weight] : by_name) weights.push_back(std::move(weight));
  return weights;
}

/// Throws if a custom operator has only CUDA source, unless the engine is built for the sake of a plan.
bool runs_on_cpu(const Program& program, const EngineOptions& options) {
  for (const Step& step : program.steps) {
    const CustomStep* custom = step.as<CustomStep>();
    if (!custom || custom->call->definition->compute) continue;
    if (options.targets.empty()) custom->call->require_callback();
    return false;
  }
  return true;
}

/// A GPU keeps the inputs and outputs among its activations, so a limit that suits the CPU may not suit it.
void check_workspace(const std::string& target, const Program& program, const CompileOptions& options) {
  try {
    const ArenaSizing sizing(program, options, Ports::InArena);
  } catch (const Error& error) {
    fail(error.code(), "on {}, {}", target, error.what());
  }
}

/// So that a later build from these options lands on the same device, and calls nothing of the first caller's.
void settle(EngineOptions& options, const DeviceInfo& device) {
  options.device = device.kind;
  options.device_index = device.index;
  options.progress = nullptr;
  options.targets.clear();
  options.timing_cache.reset();
}

Program program_for(const Graph& graph, const CompileOptions& options, DeviceKind device,
                    const EngineSetup& setup) {
  ArenaUse use{device == DeviceKind::Cpu ? Ports::Elsewhere : Ports::InArena, options.largest, setup.cuts};
  use.shapes.insert(use.shapes.end(), options.also_tuned.begin(), options.also_tuned.end());
  return schedule(optimize(graph, options.precision, options.layer_precisions), options.opt, use);
}

}  // namespace

std::shared_ptr<const Engine> Engine::load(const Source& source) {
  Source plain = source;
  // A predictor's kernels are not those of its model alone.
  if (!std::exchange(plain.vision, {}).empty()) plain.packs_match_options = false;
  return std::make_shared<const Engine>(plain, plain.import());
}

std::shared_ptr<const Engine> Engine::load(const Path& path, const EngineOptions& options) {
  return load(Source::open(path, options));
}

std::shared_ptr<const Engine> Engine::load_bytes(std::span<const std::byte> model,
                                                 const EngineOptions& options) {
  return load(Source::open(model, options));
}

Engine::Engine(Source source, const Graph& graph, const EngineSetup& setup)
    : source_(std::move(source)),
      signature_(graph, source_.reading.extra_outputs.size()),
      metadata_(graph.metadata) {
  const ThreadLimit limit(source_.options.threads);
  CompileOptions options = settle_shapes(graph, setup);
  auto [device, info] =
      choose_device(source_.options.device, source_.options.device_index, !source_.packs.empty());
  device_ = std::move(info);
  options.precision = of_floats(source_.options.precision);
  if (!source_.options.imitates_fp16) options.precision = device->precision_for(options.precision);
  precision_ = source_.options.precision == Precision::Int8 ? Precision::Int8 : options.precision;
  log(LogLevel::Info, "building '{}' for {} ({}) in {}{}{}", source_.reading.source, device_.text(),
      device_.name, name_of(precision_), device_.reason.empty() ? "" : ": ", device_.reason);

  const Script script = split_at_pauses(graph);
  const std::vector<StageShapes> shapes = shapes_for_stages(script, graph.symbols, options);
  compile(script, shapes, *device, options, setup);
  weight_bytes_ = executable_->report().weight_bytes;
  gather_packs(script, shapes, options, setup);
  settle(source_.options, device_);

  contexts_ =
      std::make_unique<ContextPool>(signature_, *executable_, most_contexts(source_.options, device_.kind));
  for (const PortInfo& output : signature_.outputs) {
    int64_t most = 0;
    for (const Bindings& shape : options.largest)
      most = std::max(most, element_count(shape_before_run(output, shape)));
    contexts_->commons().outputs->expect(most * size_of(output.dtype));
  }
  for (const Bindings& shape : opts_) {
    // Zeros are no inputs for the steps that Kiln adds around a model, so their maker warms them up.
    if (can_run_ && !setup.opt && source_.options.warmup_runs > 0 && passes_guards(signature_.guards, shape))
      borrow()->warm_up(shape, source_.options.warmup_runs);
  }
}

void Engine::compile(const Script& script, std::span<const StageShapes> shapes, const Device& device,
                     const CompileOptions& options, const EngineSetup& setup) {
  StagedProgram staged{script.main, {}, signature_.symbols, options.threads};
  Values constants;
  for_each_act(script.main, [&](const Act& act) {
    if (act.kind == Act::Host && options.deterministic) refuse_chance(act.node);
    if (act.kind == Act::Host) layers_.push_back(layer_of(act.node, opt()));
    if (act.kind != Act::Kernels) return;
    const auto& [graph, on_host] = script.stages[act.stage];
    CompileOptions own = shapes[act.stage].applied_to(options);
    Program program = program_for(graph, own, device_.kind, setup);
    if (device_.kind == DeviceKind::Cpu && !runs_on_cpu(program, source_.options)) can_run_ = false;
    if (setup.cuts) own.cuts = setup.cuts(program);
    for (const Buffer& buffer : program.buffers) {
      if (buffer.constant) constants.push_back(buffer.constant);
    }
    for (const Step& step : program.steps) layers_.push_back(layer_of(step, own.opt));
    CompiledStage& stage = staged.stages.emplace_back(shapes[act.stage], program, on_host);
    stage.executable = device.compile(std::move(program), own);
  });
  weights_ = weights_in(constants);
  executable_ =
      script.has_pauses() ? make_staged_executable(std::move(staged)) : std::move(staged.stages[0].executable);
}

CompileOptions Engine::settle_shapes(const Graph& graph, const EngineSetup& setup) {
  const EngineOptions& given = source_.options;
  BoundProfiles profiles = setup.opt ? BoundProfiles{{*setup.opt}} : bind_profiles(graph, given);
  opts_ = std::move(profiles.opt);
  signature_.ranges = std::move(profiles.ranges);
  std::vector<Bindings> others;
  for (const Bindings& shape : opts_) {
    if (shape != opt() && std::ranges::count(others, shape) == 0) others.push_back(shape);
  }
  return {.opt = opt(),
          .opt_can_run = passes_guards(signature_.guards, opt()),
          // Timings vary, and so would their winners. Level 0 takes a plan's kernels as they are.
          .optimization_level = given.deterministic ? 0 : given.level(),
          .threads = given.threads,
          .cache_folder = cache_folder_for(given),
          .progress = given.progress,
          .also_tuned = std::move(others),
          .largest = std::move(profiles.largest),
          .workspace_limit = given.workspace_limit,
          .timing_cache = given.timing_cache,
          .packs = source_.packs,
          .layer_precisions = given.layer_precisions,
          .deterministic = given.deterministic};
}

// The engine's own kernels, those that its plan had for other GPUs, and new ones for the other targets.
void Engine::gather_packs(const Script& script, std::span<const StageShapes> shapes, CompileOptions options,
                          const EngineSetup& setup) {
  std::vector<KernelPack> packs;
  const auto lacks = [&](const std::string& target) {
    return std::ranges::count(packs, target, &KernelPack::target) == 0;
  };
  if (std::optional<KernelPack> own = executable_->pack()) packs.push_back(std::move(*own));
  for (const KernelPack& pack : source_.packs) {
    if (source_.packs_match_options && lacks(pack.target) && cuda::is_current(pack)) packs.push_back(pack);
  }
  options.precision = of_floats(source_.options.precision);
  std::vector<Program> programs;
  for (const std::string& target : source_.options.targets) {
    if (!lacks(target) && options.workspace_limit == 0) continue;
    std::vector<KernelPack> parts;
    for (size_t i = 0; i < script.stages.size(); ++i) {
      const CompileOptions own = shapes[i].applied_to(options);
      if (programs.size() == i)
        programs.push_back(program_for(script.stages[i].graph, own, DeviceKind::Cuda, setup));
      check_workspace(target, programs[i], own);
      if (lacks(target)) parts.push_back(cuda::build_pack(target, programs[i], own));
    }
    if (!parts.empty()) packs.push_back(cuda::merge_packs(parts));
  }
  source_.packs = std::move(packs);
  source_.packs_match_options = true;
}

std::vector<Tensor> Engine::run(std::span<const NamedInput> inputs) const {
  const BoundInputs bound = signature_.bind(inputs);
  return borrow()->run(bound);
}

void Engine::run_into(std::span<const NamedInput> inputs, std::span<const NamedInput> outputs) const {
  const BoundInputs bound = signature_.bind(inputs);
  std::vector<TensorView> views = signature_.bind_outputs(outputs, bound);
  borrow()->run_into(bound, std::move(views));
}

void Engine::benchmark(std::span<const NamedInput> inputs, size_t warmup_runs,
                       std::span<double> milliseconds) const {
  const BoundInputs bound = signature_.bind(inputs);
  borrow()->benchmark(bound, warmup_runs, milliseconds);
}

MemoryUsage Engine::memory_usage() const {
  const ContextCommons& commons = contexts_->commons();
  onnx::ExternalFiles& external = *source_.reading.external_files;
  size_t model = source_.model.data.size();
  const std::scoped_lock lock(external.mutex);
  for (const auto& [path, file] : external.by_path) model += file.data.size();
  return {weight_bytes_, commons.context_bytes, commons.outputs->bytes(), model, commons.context_count};
}

}  // namespace kiln
