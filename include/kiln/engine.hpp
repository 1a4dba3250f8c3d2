#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "kiln/abi.hpp"
#include "kiln/arguments.hpp"
#include "kiln/engine_options.hpp"
#include "kiln/runtime.h"
#include "kiln/tensor.hpp"

namespace kiln {
inline namespace v1 {

/// A model's input, output or weight.
struct TensorInfo {
  std::string name;
  DType dtype;
  Shape shape;                         ///< -1 where the size is dynamic.
  std::vector<std::string> dim_names;  ///< A dynamic size's name or formula; empty where it is fixed.
  Shape opt_shape;                     ///< The shape that the kernels were tuned for.
};

/// One fused layer.
struct LayerInfo {
  std::string name;  ///< The ONNX node that it is named after.
  std::string op;
  std::string kernel;
};

/// What an engine holds now.
struct MemoryUsage {
  size_t weight_bytes = 0;      ///< On its device.
  size_t activation_bytes = 0;  ///< On its device, for all its contexts.
  size_t output_bytes = 0;      ///< On the host: the pool behind run(), lent or idle.
  size_t model_bytes = 0;       ///< On the host: the model, kept for saving and refitting.
  size_t context_count = 0;
};

namespace abi {

inline TensorInfo copy(const kiln_tensor_info& raw) {
  std::vector<std::string> dim_names;
  dim_names.reserve(static_cast<size_t>(raw.rank));
  for (int32_t axis = 0; axis < raw.rank; ++axis) dim_names.push_back(copy(raw.dim_names[axis]));
  return {copy(raw.name), static_cast<DType>(raw.dtype), Shape(raw.shape, raw.shape + raw.rank),
          std::move(dim_names), Shape(raw.opt_shape, raw.opt_shape + raw.rank)};
}

}  // namespace abi

/// A compiled model. Any number of threads may use one at once, and copies share the compiled model.
class Engine {
 public:
  /// Compiles an ONNX file, or loads a plan.
  static Engine load(const std::filesystem::path& path, const EngineOptions& options = {}) {
    const std::string text = abi::utf8(path);
    return compile(options, [&](const kiln_engine_options* raw, kiln_engine** engine) {
      return kiln_engine_load(text.data(), text.size(), raw, engine);
    });
  }

  /// The same from memory, which is not needed after the call. An ONNX model cannot use external data.
  static Engine load_bytes(std::span<const std::byte> model, const EngineOptions& options = {}) {
    return compile(options, [&](const kiln_engine_options* raw, kiln_engine** engine) {
      return kiln_engine_load_bytes(model.data(), model.size(), raw, engine);
    });
  }

  /// The device in use; never DeviceKind::Auto.
  Device device() const noexcept { return {static_cast<DeviceKind>(info_.device), info_.device_index}; }
  /// Such as "NVIDIA H100 80GB HBM3".
  std::string device_name() const { return abi::copy(info_.device_name); }
  /// Why DeviceKind::Auto chose this device; otherwise empty.
  std::string device_reason() const { return abi::copy(info_.device_reason); }
  /// The precision in use; never Precision::Default.
  Precision precision() const noexcept { return static_cast<Precision>(info_.precision); }

  const std::vector<TensorInfo>& inputs() const noexcept { return inputs_; }
  const std::vector<TensorInfo>& outputs() const noexcept { return outputs_; }
  /// The model's metadata_props.
  const std::map<std::string, std::string>& metadata() const noexcept { return metadata_; }

  /// The most calls that run at once. Others wait their turn.
  int max_contexts() const noexcept { return info_.max_contexts; }
  /// For the C ABI. It lives as long as any copy of this engine.
  const kiln_engine* native_handle() const noexcept { return handle_.get(); }

  /// The weights that can be refitted, in order of name.
  std::vector<TensorInfo> weights() const {
    std::vector<TensorInfo> all;
    for (int32_t i = 0; i < info_.weight_count; ++i) all.push_back(describe(kiln_engine_get_weight, i));
    return all;
  }

  /// Each lists every input, in the model's order, with -1 for a size that has no bound.
  std::vector<Profile> profiles() const {
    std::vector<Profile> all;
    for (int32_t i = 0; i < info_.profile_count; ++i) {
      Profile& profile = all.emplace_back();
      for (size_t input = 0; input < inputs_.size(); ++input) {
        const InputShape blank{inputs_[input].name, inputs_[input].shape};
        abi::check(kiln_engine_get_profile(handle_.get(), i, static_cast<int32_t>(input),
                                           profile.min.emplace_back(blank).shape.data(),
                                           profile.opt.emplace_back(blank).shape.data(),
                                           profile.max.emplace_back(blank).shape.data(), blank.shape.size()));
      }
    }
    return all;
  }

  /// The fused layers, in the order in which they run and a profiler reports them.
  std::vector<LayerInfo> layers() const {
    std::vector<LayerInfo> all;
    for (int32_t i = 0; i < info_.layer_count; ++i) {
      kiln_layer_info raw{};
      raw.struct_size = sizeof(raw);
      abi::check(kiln_engine_get_layer(handle_.get(), i, &raw));
      all.push_back({abi::copy(raw.name), abi::copy(raw.op), abi::copy(raw.kernel)});
    }
    return all;
  }

  CalibrationInfo calibration() const {
    return abi::calibration_of(kiln_engine_get_calibration, native_handle());
  }

  MemoryUsage memory_usage() const {
    kiln_memory_usage raw{};
    raw.struct_size = sizeof(raw);
    abi::check(kiln_engine_get_memory(handle_.get(), &raw));
    return {raw.weight_bytes, raw.activation_bytes, raw.output_bytes, raw.model_bytes, raw.context_count};
  }

  /// Runs the model, as run({image}) or run({{"ids", ids}, {"mask", mask}}). Outputs are in the model's order.
  std::vector<Tensor> run(const std::vector<Input>& inputs) const {
    const std::vector<kiln_named_tensor> raw = abi::named_views(inputs);
    std::vector<kiln_tensor*> handles(outputs_.size());
    // Reserved first, so that nothing can throw while a handle has no owner.
    std::vector<std::unique_ptr<kiln_tensor, void (*)(kiln_tensor*)>> owners;
    owners.reserve(handles.size());
    abi::check(kiln_engine_run(handle_.get(), raw.data(), raw.size(), handles.data(), handles.size()));
    for (kiln_tensor* handle : handles) owners.emplace_back(handle, kiln_tensor_release);

    std::vector<Tensor> results;
    results.reserve(owners.size());
    for (auto& owner : owners) results.push_back(Tensor::adopt(std::move(owner)));
    return results;
  }

  /// The same, into tensors of the outputs' shapes, which must be writable and overlap nothing else.
  void run_into(const std::vector<Input>& inputs, const std::vector<NamedTensor>& outputs) const {
    for (const NamedTensor& output : outputs) output.tensor.require_writable();
    const std::vector<kiln_named_tensor> from = abi::named_views(inputs);
    const std::vector<kiln_named_tensor> to = abi::named_views(outputs);
    abi::check(kiln_engine_run_into(handle_.get(), from.data(), from.size(), to.data(), to.size()));
  }

  /// Runs the model `warmup_runs` times, then returns the milliseconds that each of `runs` more took. The
  /// inputs and outputs stay on the device, so no transfer is counted.
  std::vector<double> benchmark(const std::vector<Input>& inputs, size_t warmup_runs, size_t runs) const {
    const std::vector<kiln_named_tensor> raw = abi::named_views(inputs);
    std::vector<double> times(runs);
    abi::check(kiln_engine_benchmark(handle_.get(), raw.data(), raw.size(), warmup_runs, times.data(), runs));
    return times;
  }

  /// Describes the inputs, outputs, fused layers, chosen kernels and memory as JSON.
  std::string inspect() const {
    kiln_text* json = nullptr;
    abi::check(kiln_engine_inspect(handle_.get(), &json));
    return abi::take(json);
  }

  /// Writes the engine's plan, whole or not at all. load() reads it.
  void save(const std::filesystem::path& path) const {
    const std::string text = abi::utf8(path);
    abi::check(kiln_engine_save(handle_.get(), text.data(), text.size()));
  }

  /// The same into memory, for load_bytes().
  std::vector<std::byte> save_bytes() const {
    kiln_tensor* handle = nullptr;
    abi::check(kiln_engine_save_bytes(handle_.get(), &handle));
    const Tensor plan = Tensor::adopt({handle, kiln_tensor_release});
    return {plan.bytes().begin(), plan.bytes().end()};
  }

  /// Writes an INT8 engine's model as an ONNX file with Q/DQ nodes, whole or not at all.
  void export_qdq(const std::filesystem::path& path) const {
    const std::string text = abi::utf8(path);
    abi::check(kiln_engine_export_qdq(handle_.get(), text.data(), text.size()));
  }

  /// A second engine with these weights replaced, and the same kernels. This one does not change.
  [[nodiscard]] Engine refit(const std::vector<NamedTensor>& weights) const {
    const std::vector<kiln_named_tensor> raw = abi::named_views(weights);
    return derive(kiln_engine_refit, raw.data(), raw.size());
  }

  /// The same with every weight of another ONNX model or plan, which must have the same weights by name.
  [[nodiscard]] Engine refit_from(const std::filesystem::path& path) const {
    const std::string text = abi::utf8(path);
    return derive(kiln_engine_refit_from, text.data(), text.size());
  }

  [[nodiscard]] Engine refit_from_bytes(std::span<const std::byte> model) const {
    return derive(kiln_engine_refit_from_bytes, model.data(), model.size());
  }

 private:
  explicit Engine(std::shared_ptr<kiln_engine> handle) : handle_(std::move(handle)) {
    info_.struct_size = sizeof(info_);
    abi::check(kiln_engine_get_info(handle_.get(), &info_));
    for (int32_t i = 0; i < info_.input_count; ++i) inputs_.push_back(describe(kiln_engine_get_input, i));
    for (int32_t i = 0; i < info_.output_count; ++i) outputs_.push_back(describe(kiln_engine_get_output, i));
    for (int32_t i = 0; i < info_.metadata_count; ++i) {
      kiln_string key{};
      kiln_string value{};
      abi::check(kiln_engine_get_metadata(handle_.get(), i, &key, &value));
      metadata_.emplace(abi::copy(key), abi::copy(value));
    }
  }

  template <class Load>
  static Engine compile(const EngineOptions& options, const Load& load) {
    abi::EngineArguments arguments(options);
    kiln_engine* handle = nullptr;
    const kiln_status status = load(arguments.raw(), &handle);
    std::shared_ptr<kiln_engine> owner(handle, kiln_engine_release);
    arguments.finish(status);
    return Engine(std::move(owner));
  }

  template <class Refit, class Source>
  Engine derive(Refit call, const Source* source, size_t size) const {
    kiln_engine* handle = nullptr;
    abi::check(call(handle_.get(), source, size, &handle));
    return Engine({handle, kiln_engine_release});
  }

  TensorInfo describe(decltype(&kiln_engine_get_input) get, int32_t index) const {
    kiln_tensor_info raw{};
    abi::check(get(handle_.get(), index, &raw));
    return abi::copy(raw);
  }

  std::shared_ptr<kiln_engine> handle_;
  kiln_engine_info info_{};
  std::vector<TensorInfo> inputs_;
  std::vector<TensorInfo> outputs_;
  std::map<std::string, std::string> metadata_;
};

}  // namespace v1
}  // namespace kiln
