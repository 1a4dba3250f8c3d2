#include "model.h"

#include <charconv>
#include <memory>
#include <nlohmann/json.hpp>

#include "config.h"
#include "errors.h"
#include "parameters.h"

namespace kiln::triton {
namespace {

/// The most that Kiln allows. Contexts are made only as runs overlap, so the instances decide their number.
constexpr int kMostContexts = 1024;

using OwnedMessage = std::unique_ptr<api::Message, void (*)(api::Message*)>;

OwnedMessage own_message(api::Message* message) {
  return {message, [](api::Message* owned) { log_failure(api::TRITONSERVER_MessageDelete(owned)); }};
}

Json to_json(api::Message* message) {
  const char* text = nullptr;
  size_t size = 0;
  check(api::TRITONSERVER_MessageSerializeToJson(message, &text, &size));
  return Json::parse(text, text + size);
}

Json read_config(api::Model* model) {
  api::Message* message = nullptr;
  check(api::TRITONBACKEND_ModelConfig(model, kConfigVersion, &message));
  return to_json(own_message(message).get());
}

void write_config(api::Model* model, const Json& config) {
  const std::string text = config.dump();
  api::Message* message = nullptr;
  check(api::TRITONSERVER_MessageNewFromSerializedJson(&message, text.data(), text.size()));
  check(api::TRITONBACKEND_ModelSetConfig(model, kConfigVersion, own_message(message).get()));
}

/// The server always gives this setting.
int64_t default_max_batch_size(api::Model* model) {
  api::Backend* backend = nullptr;
  api::Message* settings = nullptr;
  check(api::TRITONBACKEND_ModelBackend(model, &backend));
  check(api::TRITONBACKEND_BackendConfig(backend, &settings));
  const std::string text = to_json(settings).at("cmdline").at("default-max-batch-size");
  int32_t size = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
  if (error != std::errc() || end != text.data() + text.size() || size < 0)
    refuse("the server's default-max-batch-size must be a whole number, but is '{}'", text);
  return size;
}

std::filesystem::path find_file(const std::filesystem::path& folder, const Json& config) {
  if (const std::string name = config.value("default_model_filename", ""); !name.empty()) return folder / name;
  for (const char* name : {"model.kiln", "model.onnx"}) {
    if (std::filesystem::exists(folder / name)) return folder / name;
  }
  throw Error(
      ErrorCode::File,
      fmt::format("'{}' holds no model.kiln or model.onnx; name any other file in default_model_filename",
                  folder.string()));
}

std::map<std::string, std::string> parameters_in(const Json& config) {
  std::map<std::string, std::string> parameters;
  for (const auto& entry : config.at("parameters").items())
    parameters.emplace(entry.key(), entry.value().value("string_value", ""));
  return parameters;
}

/// By now, Triton has given every model a group, and every group its kind and its GPUs.
Device first_device_in(const Json& config) {
  const Json& group = config.at("instance_group").at(0);
  if (group.at("kind") == "KIND_GPU") return {DeviceKind::Cuda, group.at("gpus").at(0).get<int>()};
  return {DeviceKind::Cpu};
}

}  // namespace

Model::Model(api::Model* handle) {
  const char* name = nullptr;
  uint64_t version = 0;
  const char* folder = nullptr;
  api::ArtifactType artifact = api::ArtifactType::Filesystem;
  bool completes = false;
  check(api::TRITONBACKEND_ModelName(handle, &name));
  check(api::TRITONBACKEND_ModelVersion(handle, &version));
  check(api::TRITONBACKEND_ModelRepository(handle, &artifact, &folder));
  check(api::TRITONBACKEND_ModelAutoCompleteConfig(handle, &completes));

  Json config = read_config(handle);
  check_features(config);
  title_ = fmt::format("'{}' version {}", name, version);
  file_ = find_file(std::filesystem::path(folder) / std::to_string(version), config);
  options_ = parse_parameters(parameters_in(config));
  options_.max_contexts = kMostContexts;

  const Engine engine = engine_on(first_device_in(config));
  if (completes) complete_config(config, engine, default_max_batch_size(handle));
  served_ = check_config(config, engine);
  if (completes) write_config(handle, config);
}

Engine Model::engine_on(Device device) {
  const std::scoped_lock lock(mutex_);
  const std::pair key(device.kind, device.index);
  if (const auto found = engines_.find(key); found != engines_.end()) return found->second;

  EngineOptions options = options_;
  options.device = device;
  const Engine& engine = engines_.emplace(key, Engine::load(file_, options)).first->second;
  log(api::LogLevel::Info,
      fmt::format("kiln: {} loaded {} on {} ({}) in {}, with {} bytes of weights", title_,
                  file_.filename().string(),
                  device.kind == DeviceKind::Cpu ? "cpu" : fmt::format("cuda:{}", device.index),
                  engine.device_name(), name_of(engine.precision()), engine.memory_usage().weight_bytes));
  return engine;
}

}  // namespace kiln::triton
