#include "kiln/train_files.h"

#include <algorithm>

#include "capi/engine.h"
#include "capi/sized.h"
#include "capi/variable.h"
#include "core/memory.h"
#include "train/checkpoint.h"
#include "train/export_onnx.h"
#include "train/onnx_layer.h"

using namespace kiln;
using namespace kiln::capi;

struct kiln_checkpoint {
  explicit kiln_checkpoint(const Path& path) : checkpoint(path) {
    for (const auto& [name, tensor] : checkpoint.tensors()) tensors.push_back({to_c(name), to_c(tensor)});
    for (const auto& [key, value] : checkpoint.metadata()) metadata.push_back({to_c(key), to_c(value)});
  }

  train::Checkpoint checkpoint;
  std::vector<kiln_named_tensor> tensors;
  std::vector<kiln_metadata_entry> metadata;
};

namespace {

struct DescribedOnnxLayer final : train::OnnxLayer {
  DescribedOnnxLayer(const Bytes& file, const onnx::ImportOptions& options, const train::OnnxCut& cut)
      : OnnxLayer(file, options, cut) {
    const Bindings any(signature().symbols.size(), kTypicalFoundSize);
    for (const PortInfo& port : signature().inputs) inputs.emplace_back(port, any);
    for (const PortInfo& port : signature().outputs) outputs.emplace_back(port, any);
  }

  std::deque<PortRecord> inputs;
  std::deque<PortRecord> outputs;
};

const DescribedOnnxLayer& onnx_layer_of(const kiln_layer* handle) {
  const auto* layer = dynamic_cast<const DescribedOnnxLayer*>(required(handle, "layer").layer.get());
  if (!layer) fail(ErrorCode::InvalidArgument, "the layer is not an ONNX model");
  return *layer;
}

kiln_tensor_info layer_port(const std::deque<PortRecord>& ports, int32_t index, std::string_view kind) {
  kiln_tensor_info info = entry_at(ports, index, kind).info();
  info.opt_shape = nullptr;
  return info;
}

template <class T>
const T& checkpoint_entry(const std::vector<T>& entries, int32_t index, std::string_view kind) {
  if (index < 0 || index >= std::ssize(entries))
    fail(ErrorCode::InvalidArgument, "there is no {} {}: the checkpoint has {}", kind, index, entries.size());
  return entries[index];
}

std::vector<std::string> string_list(const kiln_string* texts, size_t count, std::string_view name) {
  std::vector<std::string> result;
  for (const kiln_string& text : required(texts, count, name)) result.push_back(from_c(text, name));
  return result;
}

train::NamedVariables named_variables(const kiln_named_variable* variables, size_t count,
                                      std::string_view name) {
  train::NamedVariables result;
  for (const kiln_named_variable& each : required(variables, count, name)) {
    const std::string own = from_c(each.name, "a variable's name");
    result.push_back({own, required(each.variable, fmt::format("the variable '{}'", own)).variable});
  }
  return result;
}

template <class Map>
Map metadata_map(const kiln_metadata_entry* entries, size_t count) {
  Map result;
  for (const kiln_metadata_entry& entry : required(entries, count, "metadata")) {
    const std::string key = from_c(entry.key, "a metadata key");
    if (!result.emplace(key, from_c(entry.value, "a metadata value")).second)
      fail(ErrorCode::InvalidArgument, "the metadata has the key '{}' twice", key);
  }
  return result;
}

Bytes exported_model(const kiln_export* given) {
  const kiln_export known = widened(&required(given, "model"), {"kiln_export"});
  train::Export model{function_from_c(known.function, known.user, known.output_count)};
  for (const kiln_export_input& input : required(known.inputs, known.input_count, "inputs")) {
    const train::Variable& example = required(input.example, "an input's example").variable;
    model.inputs.push_back(
        {from_c(input.name, "an input's name"), example,
         string_list(input.dim_names, input.dim_names ? example.shape().size() : 0, "dim_names")});
  }
  model.output_names = string_list(known.output_names, known.output_count, "output_names");
  model.weights = named_variables(known.weights, known.weight_count, "weights");
  model.metadata = metadata_map<decltype(model.metadata)>(known.metadata, known.metadata_count);
  return train::export_onnx(model);
}

kiln_layer* new_onnx_layer(const Bytes& file, onnx::ImportOptions reading,
                           const kiln_onnx_layer_options* given) {
  const auto options = given ? widened(given, {"kiln_onnx_layer_options"}) : kiln_onnx_layer_options{};
  reading.allow_external_links = options.allow_external_links != 0;
  const train::OnnxCut cut{string_list(options.outputs, options.output_count, "outputs"),
                           options.without_head != 0};
  return new kiln_layer{std::make_unique<DescribedOnnxLayer>(file, reading, cut)};
}

}  // namespace

kiln_status kiln_checkpoint_save(const char* path, size_t path_size, const kiln_named_variable* variables,
                                 size_t variable_count, const kiln_optimizer* optimizer,
                                 const kiln_metadata_entry* metadata, size_t metadata_count) {
  return guarded([&] {
    train::save_checkpoint(path_from_c({path, path_size}, "the checkpoint's path"),
                           named_variables(variables, variable_count, "variables"),
                           optimizer ? optimizer->optimizer.get() : nullptr,
                           metadata_map<train::Archive::Metadata>(metadata, metadata_count));
  });
}

kiln_status kiln_checkpoint_open(const char* path, size_t path_size, kiln_checkpoint** checkpoint) {
  return guarded([&] {
    kiln_checkpoint*& result = cleared(checkpoint, "checkpoint");
    result = new kiln_checkpoint(path_from_c({path, path_size}, "the checkpoint's path"));
  });
}

void kiln_checkpoint_release(kiln_checkpoint* checkpoint) { delete checkpoint; }

kiln_status kiln_checkpoint_get_info(const kiln_checkpoint* checkpoint, kiln_checkpoint_info* info) {
  return guarded([&] {
    const kiln_checkpoint& opened = required(checkpoint, "checkpoint");
    const kiln_checkpoint_info whole{.tensor_count = static_cast<int32_t>(opened.tensors.size()),
                                     .metadata_count = static_cast<int32_t>(opened.metadata.size()),
                                     .has_optimizer = opened.checkpoint.has_optimizer()};
    fill(info, whole, {"kiln_checkpoint_info"});
  });
}

kiln_status kiln_checkpoint_get_tensor(const kiln_checkpoint* checkpoint, int32_t index,
                                       kiln_named_tensor* tensor) {
  return guarded([&] {
    required(tensor, "tensor") = checkpoint_entry(required(checkpoint, "checkpoint").tensors, index, "tensor");
  });
}

kiln_status kiln_checkpoint_get_metadata(const kiln_checkpoint* checkpoint, int32_t index,
                                         kiln_metadata_entry* entry) {
  return guarded([&] {
    required(entry, "entry") =
        checkpoint_entry(required(checkpoint, "checkpoint").metadata, index, "metadata entry");
  });
}

kiln_status kiln_checkpoint_restore(const kiln_checkpoint* checkpoint, const kiln_named_variable* variables,
                                    size_t variable_count, kiln_optimizer* optimizer,
                                    const kiln_string* skipped, size_t skipped_count) {
  return guarded([&] {
    required(checkpoint, "checkpoint")
        .checkpoint.restore(named_variables(variables, variable_count, "variables"),
                            optimizer ? optimizer->optimizer.get() : nullptr,
                            string_list(skipped, skipped_count, "skipped"));
  });
}

kiln_status kiln_export_onnx(const kiln_export* model, const char* path, size_t path_size) {
  return guarded([&] {
    const Path file = path_from_c({path, path_size}, "the exported model's path");
    write_file(file, {exported_model(model).text()});
  });
}

kiln_status kiln_export_onnx_bytes(const kiln_export* model, kiln_tensor** bytes) {
  return guarded([&] {
    kiln_tensor*& result = cleared(bytes, "bytes");
    const Bytes file = exported_model(model);
    result = new kiln_tensor{Tensor(DType::U8, {std::ssize(file.data)}, file.data.data(), file.owner)};
  });
}

kiln_status kiln_onnx_layer_load(const char* path, size_t path_size, const kiln_onnx_layer_options* options,
                                 kiln_layer** layer) {
  return guarded([&] {
    kiln_layer*& result = cleared(layer, "layer");
    const Path file = path_from_c({path, path_size}, "the model's path");
    const Path folder = file.has_parent_path() ? file.parent_path() : Path(".");
    result = new_onnx_layer(read_file(file), {to_utf8(file), folder}, options);
  });
}

kiln_status kiln_onnx_layer_load_bytes(const void* model, size_t model_size,
                                       const kiln_onnx_layer_options* options, kiln_layer** layer) {
  return guarded([&] {
    kiln_layer*& result = cleared(layer, "layer");
    const auto bytes = required(static_cast<const std::byte*>(model), model_size, "model");
    const std::shared_ptr<std::byte> own = allocate_aligned(bytes.size());
    std::ranges::copy(bytes, own.get());
    result = new_onnx_layer({{own.get(), bytes.size()}, own}, {"the model in memory"}, options);
  });
}

kiln_status kiln_onnx_layer_get_info(const kiln_layer* layer, kiln_onnx_layer_info* info) {
  return guarded([&] {
    const DescribedOnnxLayer& model = onnx_layer_of(layer);
    const kiln_onnx_layer_info whole{.input_count = static_cast<int32_t>(model.inputs.size()),
                                     .output_count = static_cast<int32_t>(model.outputs.size()),
                                     .metadata_count = static_cast<int32_t>(model.metadata().size())};
    fill(info, whole, {"kiln_onnx_layer_info"});
  });
}

kiln_status kiln_onnx_layer_get_input(const kiln_layer* layer, int32_t index, kiln_tensor_info* info) {
  return guarded([&] { required(info, "info") = layer_port(onnx_layer_of(layer).inputs, index, "input"); });
}

kiln_status kiln_onnx_layer_get_output(const kiln_layer* layer, int32_t index, kiln_tensor_info* info) {
  return guarded([&] { required(info, "info") = layer_port(onnx_layer_of(layer).outputs, index, "output"); });
}

kiln_status kiln_onnx_layer_get_metadata(const kiln_layer* layer, int32_t index, kiln_metadata_entry* entry) {
  return guarded([&] {
    const auto* found = &entry_at(onnx_layer_of(layer).metadata(), index, "metadata entry");
    required(entry, "entry") = {to_c(found->first), to_c(found->second)};
  });
}
