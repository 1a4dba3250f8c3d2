#pragma once

#include "runtime/context_pool.h"
#include "runtime/device_choice.h"
#include "runtime/source.h"

namespace kiln {

struct Script;
struct StageShapes;

/// One step of the compiled program, for people to read.
struct Layer {
  std::string name;
  std::string op;
  std::string fused;  ///< Its formula or epilogue, if it has one.
  DType dtype = DType::F32;
  Extents shape;  ///< At the opt shape.
};

/// What only Kiln's own code, having added steps around a model, can say about the graph.
struct EngineSetup {
  std::optional<Bindings> opt;  ///< In place of the options' shapes and profiles.
  Cutter cuts;                  ///< Gives CompileOptions::cuts.
};

/// In bytes. The first two are on the engine's device, and the others on the host.
struct MemoryUsage {
  size_t weights = 0;
  size_t activations = 0;
  size_t outputs = 0;
  size_t model = 0;
  size_t contexts = 0;  ///< How many there are.
};

/// A compiled model. It is immutable, and any number of threads may run it at once.
class Engine {
 public:
  static std::shared_ptr<const Engine> load(const Source& source);
  static std::shared_ptr<const Engine> load(const Path& path, const EngineOptions& options);
  /// `model` is not needed after the call, and cannot use external data.
  static std::shared_ptr<const Engine> load_bytes(std::span<const std::byte> model,
                                                  const EngineOptions& options);
  /// `graph` is the source's, perhaps with steps added.
  Engine(Source source, const Graph& graph, const EngineSetup& setup = {});
  /// Such an engine has no model, so it cannot be saved or refitted.
  Engine(const Graph& graph, const EngineOptions& options, const EngineSetup& setup = {})
      : Engine(Source{.options = options}, graph, setup) {}

  std::vector<Tensor> run(std::span<const NamedInput> inputs) const;
  /// The same, into the caller's tensors, which must have the outputs' shapes.
  void run_into(std::span<const NamedInput> inputs, std::span<const NamedInput> outputs) const;
  /// Times one run for each element of `milliseconds`, without transfers.
  void benchmark(std::span<const NamedInput> inputs, size_t warmup_runs, std::span<double> milliseconds) const;
  ContextPool::Loan borrow() const { return contexts_->borrow(); }
  /// A context outside the pool. It must not outlive the engine.
  std::unique_ptr<Context> make_context() const { return std::make_unique<Context>(contexts_->commons()); }
  /// The most calls that run at once.
  size_t max_contexts() const { return contexts_->capacity(); }
  MemoryUsage memory_usage() const;

  /// Builds this engine again, on the same device and with the same kernels.
  const Source& source() const { return source_; }
  /// The model's weights that reach a kernel as data, and so can be replaced. They are in order of name.
  const std::vector<PortInfo>& weights() const { return weights_; }
  const Signature& signature() const { return signature_; }
  const std::map<std::string, std::string>& metadata() const { return metadata_; }
  const Bindings& opt() const { return opts_.front(); }
  /// For each of the signature's ranges, if it has any.
  const std::vector<Bindings>& opts() const { return opts_; }
  const DeviceInfo& device() const { return device_; }
  Precision precision() const { return precision_; }
  const std::vector<Layer>& layers() const { return layers_; }
  const Executable& executable() const { return *executable_; }

 private:
  CompileOptions settle_shapes(const Graph& graph, const EngineSetup& setup);
  void compile(const Script& script, std::span<const StageShapes> shapes, const Device& device,
               const CompileOptions& options, const EngineSetup& setup);
  void gather_packs(const Script& script, std::span<const StageShapes> shapes, CompileOptions options,
                    const EngineSetup& setup);

  Source source_;
  Signature signature_;
  std::map<std::string, std::string> metadata_;
  std::vector<Bindings> opts_;
  DeviceInfo device_;
  Precision precision_ = Precision::Fp32;
  std::vector<Layer> layers_;
  std::vector<PortInfo> weights_;
  size_t weight_bytes_ = 0;
  bool can_run_ = true;  ///< False on the CPU, for custom operators that have only CUDA source.
  std::unique_ptr<Executable> executable_;
  std::unique_ptr<ContextPool> contexts_;
};

}  // namespace kiln
