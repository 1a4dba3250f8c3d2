#include "capi/options.h"

#include <algorithm>
#include <cstring>

#include "capi/translate.h"

namespace kiln::capi {
namespace {

constexpr kiln_engine_options kDefaults{.struct_size = sizeof(kiln_engine_options), .optimization_level = 1};

/// A larger size is surely not that of a later release's struct, but one that was never set.
constexpr size_t kLargestStruct = 4096;

void check_struct_size(size_t size) {
  if (size < sizeof(size_t) || size > kLargestStruct || size % alignof(kiln_engine_options) != 0) {
    fail(ErrorCode::InvalidArgument,
         "the options' struct_size is {}; pass sizeof(kiln_engine_options) to kiln_engine_options_init()",
         size);
  }
}

kiln_engine_options widened(const kiln_engine_options* options) {
  const size_t size = options->struct_size;
  check_struct_size(size);
  kiln_engine_options known = kDefaults;
  const std::span bytes(reinterpret_cast<const char*>(options), size);
  const size_t shared = std::min(size, sizeof(known));
  std::memcpy(&known, bytes.data(), shared);
  if (std::ranges::any_of(bytes.subspan(shared), [](char byte) { return byte != 0; })) {
    fail(ErrorCode::InvalidArgument, "the options set a field that Kiln {} does not have; use a newer library",
         KILN_VERSION);
  }
  return known;
}

std::vector<NamedShape> shapes_from_c(const kiln_engine_options& options) {
  std::vector<NamedShape> shapes;
  for (const kiln_input_shape& entry : required(options.shapes, options.shape_count, "the option shapes")) {
    const auto sizes = required(entry.shape, entry.rank, "a shape in the option shapes");
    shapes.push_back({from_c(entry.name, "a name in the option shapes"), {sizes.begin(), sizes.end()}});
  }
  return shapes;
}

Progress progress_from_c(kiln_progress_fn callback, void* user) {
  if (!callback) return {};
  return [=](std::string_view stage, int done, int total) {
    const std::string terminated(stage);
    const kiln_string text = to_c(terminated);
    callback(user, &text, done, total);
  };
}

}  // namespace

EngineOptions options_from_c(const kiln_engine_options* options) {
  const kiln_engine_options given = options ? widened(options) : kDefaults;
  EngineOptions result{.device = static_cast<DeviceKind>(given.device),
                       .device_index = given.device_index,
                       .precision = static_cast<Precision>(given.precision),
                       .threads = given.threads,
                       .optimization_level = given.optimization_level,
                       .allow_external_links = given.allow_external_links != 0,
                       .shapes = shapes_from_c(given),
                       .progress = progress_from_c(given.progress, given.progress_user)};
  if (given.cache_dir.size > 0) result.cache_folder = path_from_c(given.cache_dir, "the option cache_dir");
  return result;
}

}  // namespace kiln::capi

kiln_status kiln_engine_options_init(kiln_engine_options* options, size_t struct_size) {
  using namespace kiln::capi;
  return guarded([&] {
    required(options, "options");
    check_struct_size(struct_size);
    std::memset(options, 0, struct_size);
    std::memcpy(options, &kDefaults, std::min(struct_size, sizeof(kDefaults)));
    options->struct_size = struct_size;
  });
}
