#include "train/checkpoint.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <ranges>
#include <set>

#include "core/error.h"
#include "core/precision.h"
#include "train/random.h"
#include "train/safetensors.h"
#include "train/trace.h"

namespace kiln::train {
namespace {

constexpr std::string_view kOwnKeys = "kiln.";
constexpr const char* kFormatKey = "kiln.format";
constexpr const char* kFormat = "1";
constexpr const char* kOptimizerKey = "kiln.optimizer";

constexpr std::string_view kOptimizerTensors = "optimizer.";
constexpr const char* kLearningRate = "optimizer.learning_rate";
constexpr const char* kSteps = "optimizer.steps";
constexpr const char* kLossScale = "optimizer.loss_scale";
constexpr const char* kStepsAtScale = "optimizer.steps_at_scale";
constexpr const char* kRandomState = "optimizer.random_state";
constexpr const char* kUpdates = "step";

std::string slot_tensor(std::string_view parameter, std::string_view part) {
  return fmt::format("{}{}.{}", kOptimizerTensors, parameter, part);
}

std::string stored_kind(const Optimizer& optimizer) {
  const OptimizerOptions::Kind kind = optimizer.options().kind;
  return kind == OptimizerOptions::Sgd ? "SGD" : kind == OptimizerOptions::Adam ? "Adam" : "AdamW";
}

/// The name of each of the optimizer's parameters. Of several, it is the least, whatever the list's order.
std::vector<std::string> parameter_names(const Optimizer& optimizer, const NamedVariables& variables) {
  std::map<Variable, std::string> known;
  for (const auto& [name, variable] : variables) {
    std::string& least = known.try_emplace(variable, name).first->second;
    least = std::min(least, name);
  }
  std::vector<std::string> names;
  for (const Variable& parameter : optimizer.parameters()) {
    if (!known.contains(parameter)) {
      fail(ErrorCode::InvalidArgument,
           "the optimizer's parameter {} ({}) is not among the named tensors, so its state has no name",
           names.size(), parameter.text());
    }
    names.push_back(known.at(parameter));
  }
  return names;
}

void store_optimizer(const Optimizer& optimizer, const NamedVariables& variables, Archive& archive) {
  for (const NamedVariable& each : variables) {
    if (!each.name.starts_with(kOptimizerTensors)) continue;
    fail(ErrorCode::InvalidArgument, "'{}' cannot be saved with an optimizer, whose own names start with '{}'",
         each.name, kOptimizerTensors);
  }
  const auto count = [](int64_t value) { return Tensor::from_integers(DType::I64, {}, {value}); };
  const OptimizerState& state = optimizer.state();
  const RandomState random = random_state();
  Archive::Tensors& tensors = archive.tensors;
  archive.metadata[kOptimizerKey] = stored_kind(optimizer);
  tensors[kLearningRate] = Tensor::from_reals(DType::F64, {}, {state.learning_rate});
  tensors[kLossScale] = Tensor::from_reals(DType::F64, {}, {state.loss_scale});
  tensors[kSteps] = count(state.steps);
  tensors[kStepsAtScale] = count(state.steps_at_scale);
  tensors[kRandomState] = Tensor::from_integers(
      DType::I64, {2}, {static_cast<int64_t>(random.seed), static_cast<int64_t>(random.draws)});

  const std::vector<std::string> names = parameter_names(optimizer, variables),
                                 parts = optimizer.moment_names();
  for (size_t i = 0; i < names.size(); ++i) {
    const OptimizerState::Slot& slot = state.slots[i];
    tensors[slot_tensor(names[i], kUpdates)] = count(slot.updates);
    for (size_t part = 0; part < slot.moments.size(); ++part)
      tensors[slot_tensor(names[i], parts[part])] = slot.moments[part].read();
  }
}

class SkippedNames {
 public:
  explicit SkippedNames(const std::vector<std::string>& patterns) {
    for (const std::string& pattern : patterns) patterns_.push_back({pattern});
  }

  bool operator()(std::string_view name) const {
    return std::ranges::any_of(patterns_, [&](const LayerPrecision& each) { return each.matches(name); });
  }

 private:
  LayerPrecisions patterns_;
};

using Mismatches = std::vector<std::string>;

/// Hands out a file's tensors, and notes each that does not fit.
class TensorMatcher {
 public:
  TensorMatcher(const Archive::Tensors& stored, Mismatches& mismatches)
      : stored_(stored), mismatches_(mismatches) {}

  bool has(const std::string& name) const { return stored_.contains(name); }

  std::optional<Tensor> take(const std::string& name, DType dtype, const Extents& shape) {
    const auto found = stored_.find(name);
    if (found == stored_.end()) {
      mismatches_.push_back(fmt::format("missing: '{}' ({} {})", name, dtype, to_text(shape)));
      return std::nullopt;
    }
    taken_.insert(name);
    const Tensor& tensor = found->second;
    const bool converts = is_float(tensor.dtype()) && is_float(dtype);
    if (tensor.shape() != shape || (tensor.dtype() != dtype && !converts)) {
      mismatches_.push_back(fmt::format("{}: '{}' must be {} {}, but in the file is {} {}",
                                        tensor.shape() != shape ? "shape" : "type", name, dtype, to_text(shape),
                                        tensor.dtype(), to_text(tensor.shape())));
      return std::nullopt;
    }
    if (tensor.dtype() == dtype) return tensor;
    Tensor converted(dtype, shape);
    copy(tensor.view(), converted.view());
    return converted;
  }

  /// A count or a rate. It is 0 after a mismatch.
  template <class T>
  T number(const std::string& name) {
    const std::optional<Tensor> tensor = take(name, std::is_integral_v<T> ? DType::I64 : DType::F64, {});
    const T value = tensor ? tensor->elements<T>()[0] : 0;
    if (value >= 0 && static_cast<double>(value) < 0x1p62) return value;
    mismatches_.push_back(fmt::format("value: '{}' cannot be {}", name, value));
    return 0;
  }

  void note_unexpected(const std::function<bool(std::string_view)>& is_skipped) {
    for (const auto& [name, tensor] : stored_) {
      if (taken_.contains(name) || is_skipped(name)) continue;
      mismatches_.push_back(
          fmt::format("unexpected: {} ({} {})", quoted_name(name), tensor.dtype(), to_text(tensor.shape())));
    }
  }

 private:
  const Archive::Tensors& stored_;
  Mismatches& mismatches_;
  std::set<std::string> taken_;
};

struct StoredWeight {
  std::string name;
  Tensor tensor;
};

std::map<Variable, StoredWeight> match_weights(const Archive::Tensors& stored, const NamedVariables& variables,
                                               const SkippedNames& is_skipped, Mismatches& mismatches) {
  TensorMatcher matcher(stored, mismatches);
  std::set<Variable> found;
  for (const auto& [name, variable] : variables) {
    if (matcher.has(name) && !is_skipped(name)) found.insert(variable);
  }
  std::map<Variable, StoredWeight> weights;
  for (const auto& [name, variable] : variables) {
    // Other tools store tied weights under only one of their names.
    if (is_skipped(name) || (!matcher.has(name) && found.contains(variable))) continue;
    const std::optional<Tensor> tensor = matcher.take(name, variable.dtype(), variable.shape());
    if (!tensor) continue;
    const auto [first, is_new] = weights.try_emplace(variable, StoredWeight{name, *tensor});
    if (is_new || tensor->size() == 0) continue;
    if (std::memcmp(first->second.tensor.data(), tensor->data(), tensor->byte_size()) == 0) continue;
    mismatches.push_back(
        fmt::format("value: '{}' and '{}' are one tensor, but differ in the file", first->second.name, name));
  }
  matcher.note_unexpected(is_skipped);
  return weights;
}

OptimizerState::Slot match_slot(TensorMatcher& matcher, const std::string& name, const Variable& parameter,
                                const std::vector<std::string>& parts) {
  OptimizerState::Slot slot{matcher.number<int64_t>(slot_tensor(name, kUpdates))};
  const auto is_stored = [&](const std::string& part) { return matcher.has(slot_tensor(name, part)); };
  if (slot.updates == 0 && std::ranges::none_of(parts, is_stored)) return slot;
  for (const std::string& part : parts) {
    if (const auto moment = matcher.take(slot_tensor(name, part), parameter.dtype(), parameter.shape()))
      slot.moments.emplace_back(parameter.site(), *moment);
  }
  return slot;
}

struct StoredProgress {
  OptimizerState optimizer;
  RandomState random;
};

/// A skipped parameter keeps the state that it has.
StoredProgress match_optimizer(const Archive::Tensors& stored, const Optimizer& optimizer,
                               const NamedVariables& variables, const SkippedNames& is_skipped,
                               Mismatches& mismatches) {
  TensorMatcher matcher(stored, mismatches);
  StoredProgress progress{optimizer.state()};
  OptimizerState& state = progress.optimizer;
  state.learning_rate = matcher.number<double>(kLearningRate);
  state.loss_scale = matcher.number<double>(kLossScale);
  state.steps = matcher.number<int64_t>(kSteps);
  state.steps_at_scale = matcher.number<int64_t>(kStepsAtScale);
  if (const std::optional<Tensor> random = matcher.take(kRandomState, DType::I64, {2}))
    progress.random = {random->elements<uint64_t>()[0], random->elements<uint64_t>()[1]};

  const std::vector<std::string> names = parameter_names(optimizer, variables),
                                 parts = optimizer.moment_names();
  for (size_t i = 0; i < names.size(); ++i) {
    if (!is_skipped(names[i])) state.slots[i] = match_slot(matcher, names[i], optimizer.parameters()[i], parts);
  }
  matcher.note_unexpected([&](std::string_view name) {
    name.remove_prefix(kOptimizerTensors.size());
    return is_skipped(name.substr(0, name.rfind('.')));
  });
  return progress;
}

void check_assignable(const NamedVariables& variables) {
  if (const Trace* trace = Trace::current())
    fail(ErrorCode::InvalidArgument, "cannot load a checkpoint inside {}", trace->purpose());
  for (const auto& [name, variable] : variables) {
    if (variable.has_history())
      fail(ErrorCode::InvalidArgument, "cannot load '{}', which an operation computed; detach it first", name);
    variable.array();
  }
}

}  // namespace

void check_names(const NamedVariables& variables) {
  std::set<std::string_view> names;
  for (const NamedVariable& each : variables) {
    if (each.name.empty()) fail(ErrorCode::InvalidArgument, "tensor {} has no name", names.size());
    if (!names.insert(each.name).second)
      fail(ErrorCode::InvalidArgument, "two tensors are named '{}'", each.name);
  }
}

void save_checkpoint(const Path& path, const NamedVariables& variables, const Optimizer* optimizer,
                     Archive::Metadata metadata) {
  check_names(variables);
  for (const std::string& key : metadata | std::views::keys) {
    if (!key.starts_with(kOwnKeys)) continue;
    fail(ErrorCode::InvalidArgument, "the metadata key '{}' starts with '{}', as only Kiln's own may", key,
         kOwnKeys);
  }
  Archive archive{.metadata = std::move(metadata)};
  archive.metadata[kFormatKey] = kFormat;
  if (optimizer) store_optimizer(*optimizer, variables, archive);
  for (const auto& [name, variable] : variables) archive.tensors[name] = variable.read();
  write_safetensors(path, archive);
}

Checkpoint::Checkpoint(const Bytes& file, std::string source)
    : source_(std::move(source)), model_(parse_archive(file, source_)) {
  Archive::Metadata& metadata = model_.metadata;
  if (metadata.contains(kFormatKey) && metadata[kFormatKey] != kFormat) {
    fail(ErrorCode::Unsupported,
         "the checkpoint '{}' has the format {}, and this release of Kiln reads format {}; use a later release",
         source_, quoted_name(metadata[kFormatKey]), kFormat);
  }
  optimizer_kind_ = metadata[kOptimizerKey];
  std::erase_if(metadata, [](const auto& entry) { return entry.first.starts_with(kOwnKeys); });
  if (!has_optimizer()) return;
  auto entry = model_.tensors.lower_bound(kOptimizerTensors);
  while (entry != model_.tensors.end() && entry->first.starts_with(kOptimizerTensors))
    optimizer_.insert(model_.tensors.extract(entry++));
}

void Checkpoint::restore(const NamedVariables& variables, Optimizer* optimizer,
                         const std::vector<std::string>& skipped) const {
  check_names(variables);
  check_assignable(variables);
  const SkippedNames is_skipped(skipped);
  Mismatches mismatches;
  const std::map<Variable, StoredWeight> weights = match_weights(tensors(), variables, is_skipped, mismatches);
  StoredProgress progress;
  if (optimizer && !has_optimizer()) {
    mismatches.emplace_back("optimizer: the file has the state of none");
  } else if (optimizer && optimizer_kind_ != stored_kind(*optimizer)) {
    mismatches.push_back(fmt::format("optimizer: it must be '{}', but in the file is {}",
                                     stored_kind(*optimizer), quoted_name(optimizer_kind_)));
  } else if (optimizer) {
    progress = match_optimizer(optimizer_, *optimizer, variables, is_skipped, mismatches);
  }
  if (!mismatches.empty()) {
    fail(ErrorCode::InvalidArgument, "the checkpoint '{}' does not fit, so nothing was loaded:\n  {}", source_,
         fmt::join(mismatches, "\n  "));
  }
  // Memory may run out, so every upload comes before the first change.
  std::vector<std::pair<Variable, Array>> uploaded;
  for (const auto& [variable, stored] : weights)
    uploaded.emplace_back(variable, Array::upload(variable.site(), stored.tensor));
  for (auto& [variable, array] : uploaded) variable.set_array(std::move(array));
  if (!optimizer) return;
  optimizer->restore(std::move(progress.optimizer));
  set_random_state(progress.random);
}

}  // namespace kiln::train
