#include "capi/options.h"

#include "capi/calibration.h"
#include "capi/operator.h"
#include "capi/sized.h"

namespace kiln::capi {
namespace {

constexpr kiln_engine_options kDefaults{.struct_size = sizeof(kiln_engine_options), .optimization_level = -1};
constexpr StructName kName{"kiln_engine_options", "kiln_engine_options_init"};

std::vector<NamedShape> shapes_from_c(const kiln_input_shape* entries, size_t count, std::string_view option) {
  std::vector<NamedShape> shapes;
  for (const kiln_input_shape& entry : required(entries, count, option)) {
    const auto sizes = required(entry.shape, entry.rank, fmt::format("a shape in {}", option));
    shapes.push_back({from_c(entry.name, fmt::format("a name in {}", option)), {sizes.begin(), sizes.end()}});
  }
  return shapes;
}

std::vector<Profile> profiles_from_c(const kiln_engine_options& options) {
  std::vector<Profile> profiles;
  for (const kiln_profile& entry : required(options.profiles, options.profile_count, "the option profiles")) {
    profiles.push_back({shapes_from_c(entry.min, entry.min_count, "a profile's min"),
                        shapes_from_c(entry.opt, entry.opt_count, "a profile's opt"),
                        shapes_from_c(entry.max, entry.max_count, "a profile's max")});
  }
  return profiles;
}

std::vector<std::string> names_from_c(const kiln_string* entries, size_t count, std::string_view option) {
  std::vector<std::string> names;
  for (const kiln_string& entry : required(entries, count, option)) names.push_back(from_c(entry, option));
  return names;
}

}  // namespace

Progress progress_from_c(kiln_progress_fn callback, void* user) {
  if (!callback) return {};
  return [=](std::string_view stage, int done, int total) {
    const std::string terminated(stage);
    const kiln_string text = to_c(terminated);
    if (callback(user, &text, done, total) != 0) fail(ErrorCode::Cancelled, "the load was cancelled");
  };
}

EngineOptions options_from_c(const kiln_engine_options* options, const vision::PredictorOptions* predictor) {
  const kiln_engine_options given = options ? widened(options, kName, kDefaults) : kDefaults;
  EngineOptions result{
      .device = static_cast<DeviceKind>(given.device),
      .device_index = given.device_index,
      .precision = static_cast<Precision>(given.precision),
      .threads = given.threads,

      .allow_external_links = given.allow_external_links != 0,
      .shapes = shapes_from_c(given.shapes, given.shape_count, "the option shapes"),
      .progress = progress_from_c(given.progress, given.progress_user),
      .profiles = profiles_from_c(given),
      .workspace_limit = given.workspace_limit,
      .targets = names_from_c(given.targets, given.target_count, "the option targets"),
      .debug_tensors = names_from_c(given.debug_tensors, given.debug_tensor_count, "the option debug_tensors"),
      .warmup_runs = given.warmup_runs,
      .max_contexts = given.max_contexts,
      .custom_operators = operators_from_c(given.custom_operators, given.custom_operator_count),
      .deterministic = given.deterministic != 0};
  add_precisions(given, predictor, result);
  if (given.optimization_level != -1) result.optimization_level = given.optimization_level;
  if (given.timing_cache.size > 0)
    result.timing_cache = path_from_c(given.timing_cache, "the option timing_cache");
  if (given.cache_dir.size > 0) result.cache_folder = path_from_c(given.cache_dir, "the option cache_dir");
  return result;
}

}  // namespace kiln::capi

kiln_status kiln_engine_options_init(kiln_engine_options* options, size_t struct_size) {
  using namespace kiln::capi;
  return guarded([&] { initialize(options, struct_size, kDefaults, kName); });
}
