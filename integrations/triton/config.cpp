#include "config.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <kiln/batcher.hpp>
#include <nlohmann/json.hpp>
#include <optional>
#include <ranges>
#include <string>
#include <vector>

#include "errors.h"

namespace kiln::triton {
namespace {

/// The inputs or the outputs.
struct Side {
  const char* key;
  const std::vector<TensorInfo>& tensors;

  size_t index_of(const Json& entry) const {
    const std::string name = entry.at("name");
    const auto found = std::ranges::find(tensors, name, &TensorInfo::name);
    if (found == tensors.end()) {
      refuse("the configuration has an {0} '{1}', but the model's {0}s are '{2}'", key, name,
             fmt::join(tensors | std::views::transform(&TensorInfo::name), "', '"));
    }
    return static_cast<size_t>(found - tensors.begin());
  }

  std::string type_of(const TensorInfo& tensor) const {
    const char* name = triton_name_of(tensor.dtype);
    if (!name) {
      throw Error(ErrorCode::Unsupported, fmt::format("{} '{}' has type {}, which Triton lacks", key,
                                                      tensor.name, name_of(tensor.dtype)));
    }
    return std::string("TYPE_") + name;
  }
};

Side inputs_of(const Engine& engine) { return {"input", engine.inputs()}; }
Side outputs_of(const Engine& engine) { return {"output", engine.outputs()}; }

bool is_set(const Json& object, const char* key) { return object.contains(key) && !object.at(key).empty(); }

/// The sizes that the model is to see, less the batch.
Shape sizes_in(const Json& entry) {
  return entry.contains("reshape") ? entry.at("reshape").value("shape", Shape()) : entry.value("dims", Shape());
}

/// Kiln's reason for not joining this model's requests, if it has one.
std::optional<std::string> obstacle_to_batching(const Engine& engine) {
  try {
    const Batcher probe(engine, {.max_batch_size = 2});
    return std::nullopt;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::InvalidArgument) throw;
    return error.what();
  }
}

/// The most rows that any profile takes, unless there is no bound.
std::optional<int64_t> largest_profiled_batch(const Engine& engine) {
  std::optional<int64_t> largest;
  for (const Profile& profile : engine.profiles()) {
    std::optional<int64_t> most;
    for (const InputShape& input : profile.max) {
      if (!input.shape.empty() && input.shape[0] >= 0)
        most = std::min(most.value_or(INT32_MAX), input.shape[0]);
    }
    if (!most) return std::nullopt;
    largest = std::max(largest, most);
  }
  return largest;
}

/// A max_batch_size of 0 cannot be told from none. Sizes that include the first axis show that it was meant.
bool spells_out_first_axis(const Json& config, const Side& side) {
  return std::ranges::any_of(config.at(side.key), [&](const Json& entry) {
    return is_set(entry, "dims") && sizes_in(entry).size() == side.tensors[side.index_of(entry)].shape.size();
  });
}

void add_missing(Json& config, const Side& side, bool is_ragged) {
  Json& entries = config[side.key];
  for (const TensorInfo& tensor : side.tensors) {
    if (std::ranges::any_of(entries, [&](const Json& entry) { return entry.at("name") == tensor.name; }))
      continue;
    entries.push_back(Json{{"name", tensor.name}});
    // Otherwise Triton ends a batch at the first request of another shape.
    if (is_ragged && std::ranges::count(tensor.shape | std::views::drop(1), -1) > 0)
      entries.back()["allow_ragged_batch"] = true;
  }
}

void describe_entries(Json& config, const Side& side, bool has_batch) {
  for (Json& entry : config[side.key]) {
    const TensorInfo& tensor = side.tensors[side.index_of(entry)];
    if (entry.value("data_type", "TYPE_INVALID") == "TYPE_INVALID") entry["data_type"] = side.type_of(tensor);
    if (is_set(entry, "dims")) continue;
    const auto sizes = tensor.shape | std::views::drop(has_batch ? 1 : 0);
    entry["dims"] = sizes.empty() ? Shape{1} : Shape(sizes.begin(), sizes.end());
    if (sizes.empty() && has_batch) entry["reshape"] = Json{{"shape", Json::array()}};
  }
}

Port check_entry(const Json& entry, const Side& side, int64_t max_batch_size) {
  const size_t index = side.index_of(entry);
  const TensorInfo& tensor = side.tensors[index];
  const std::string subject = fmt::format("{} '{}'", side.key, tensor.name);
  if (entry.value("optional", false))
    refuse("{} is optional in the configuration, but the model needs it", subject);
  if (const std::string type = entry.value("data_type", "TYPE_INVALID"); type != side.type_of(tensor))
    refuse("{} has {} in the configuration, but {} in the model", subject, type, side.type_of(tensor));

  const bool has_batch = max_batch_size > 0;
  Port port{tensor.name, index, tensor.dtype, sizes_in(entry), tensor.shape.empty()};
  if (has_batch) port.shape.insert(port.shape.begin(), max_batch_size == 1 ? 1 : -1);
  const bool agrees =
      port.is_scalar ? !has_batch && port.shape == Shape{1} : shapes_agree(port.shape, tensor.shape);
  if (!agrees) {
    refuse(
        "{} has shape {} in the configuration, but {} in the model; with a max_batch_size of {}, dims {} the "
        "first axis",
        subject, port.shape, tensor.shape, max_batch_size, has_batch ? "leave out" : "include");
  }
  return port;
}

std::vector<Port> check_entries(const Json& config, const Side& side, int64_t max_batch_size) {
  std::vector<Port> ports;
  for (const Json& entry : config.at(side.key)) ports.push_back(check_entry(entry, side, max_batch_size));
  std::ranges::sort(ports, {}, &Port::index);
  if (const auto twice = std::ranges::adjacent_find(ports, {}, &Port::index); twice != ports.end())
    refuse("the configuration lists {} '{}' twice", side.key, twice->name);
  return ports;
}

void check_batch_size(int64_t max_batch_size, const Engine& engine) {
  if (max_batch_size <= 1) return;
  if (const auto obstacle = obstacle_to_batching(engine))
    refuse("max_batch_size is {}, but {}, or 0 for a model with no batch axis", max_batch_size, *obstacle);
  if (const auto largest = largest_profiled_batch(engine); largest && max_batch_size > *largest)
    refuse("max_batch_size is {}, but the model's profiles take a batch of at most {}", max_batch_size,
           *largest);
}

}  // namespace

void check_features(const Json& config) {
  const auto lacks = [](std::string_view setting, std::string_view advice) {
    throw Error(ErrorCode::Unsupported, fmt::format("the kiln backend does not take {}; {}", setting, advice));
  };
  if (config.contains("sequence_batching")) lacks("sequence_batching", "it keeps no state between requests");
  for (const char* key : {"batch_input", "batch_output"}) {
    if (is_set(config, key)) lacks(key, "it runs requests of different shapes apart");
  }
  if (is_set(config, "cc_model_filenames")) lacks("cc_model_filenames", "build one plan with several targets");
  for (const Json& group : config.at("instance_group")) {
    if (group.at("kind") == "KIND_MODEL") lacks("KIND_MODEL", "use KIND_CPU or KIND_GPU");
  }
}

void complete_config(Json& config, const Engine& engine, int64_t default_max_batch_size) {
  const Side inputs = inputs_of(engine);
  const Side outputs = outputs_of(engine);
  int64_t max_batch_size = config.at("max_batch_size");
  if (max_batch_size == 0 && default_max_batch_size > 0 && !spells_out_first_axis(config, inputs) &&
      !spells_out_first_axis(config, outputs) && !obstacle_to_batching(engine)) {
    max_batch_size = largest_profiled_batch(engine).value_or(default_max_batch_size);
    config["max_batch_size"] = max_batch_size;
  }
  if (max_batch_size > 1 && !config.contains("dynamic_batching")) config["dynamic_batching"] = Json::object();

  add_missing(config, inputs, max_batch_size > 1);
  if (config.at("output").empty()) add_missing(config, outputs, false);
  describe_entries(config, inputs, max_batch_size > 0);
  describe_entries(config, outputs, max_batch_size > 0);
}

Interface check_config(const Json& config, const Engine& engine) {
  const int64_t max_batch_size = config.at("max_batch_size");
  check_batch_size(max_batch_size, engine);
  Interface served{max_batch_size, check_entries(config, inputs_of(engine), max_batch_size),
                   check_entries(config, outputs_of(engine), max_batch_size)};
  for (const TensorInfo& input : engine.inputs()) {
    if (std::ranges::count(served.inputs, input.name, &Port::name) == 0)
      refuse("the configuration lacks the model's input '{}', and auto-completion is off", input.name);
  }
  if (served.outputs.empty()) refuse("the configuration has no output, and auto-completion is off");
  return served;
}

}  // namespace kiln::triton
