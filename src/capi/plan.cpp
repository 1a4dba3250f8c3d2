// Plans, refitting, and what a deployment asks about an engine.
#include <algorithm>

#include "capi/engine.h"
#include "capi/export.h"
#include "capi/sized.h"
#include "kiln/runtime.h"
#include "runtime/refit.h"

using namespace kiln;
using namespace kiln::capi;

namespace {

template <class Change>
kiln_status refit(const kiln_engine* engine, kiln_engine** handle, const Change& change) {
  return guarded([&] {
    kiln_engine*& result = cleared(handle, "refitted");
    result = new kiln_engine(Engine::load(change(engine_of(engine))));
  });
}

}  // namespace

kiln_status kiln_engine_save(const kiln_engine* engine, const char* path, size_t path_size) {
  return guarded([&] { engine_of(engine).source().save(path_from_c({path, path_size}, "the plan's path")); });
}

kiln_status kiln_engine_save_bytes(const kiln_engine* engine, kiln_tensor** plan) {
  return guarded([&] {
    kiln_tensor*& result = cleared(plan, "plan");
    const Bytes bytes = engine_of(engine).source().plan();
    result = new kiln_tensor{Tensor(DType::U8, {std::ssize(bytes.data)}, bytes.data.data(), bytes.owner)};
  });
}

kiln_status kiln_engine_export_qdq(const kiln_engine* engine, const char* path, size_t path_size) {
  return guarded([&] { export_qdq(engine_of(engine).source(), {path, path_size}); });
}

kiln_status kiln_engine_get_profile(const kiln_engine* engine, int32_t profile, int32_t input, int64_t* min,
                                    int64_t* opt, int64_t* max, size_t rank) {
  return guarded([&] {
    const Signature& signature = engine_of(engine).signature();
    const SizeRange& range = entry_at(signature.ranges, profile, "profile");
    const PortInfo& port = entry_at(signature.inputs, input, "input");
    if (rank != port.shape.size()) {
      fail(ErrorCode::InvalidArgument, "rank is {}, but input '{}' has rank {}", rank, port.name,
           port.shape.size());
    }
    std::ranges::copy(signature.shape_at(input, range.min), required(min, rank, "min").begin());
    std::ranges::copy(evaluate(port.shape, engine->engine->opts()[profile]),
                      required(opt, rank, "opt").begin());
    std::ranges::copy(signature.shape_at(input, range.max), required(max, rank, "max").begin());
  });
}

kiln_status kiln_engine_get_weight(const kiln_engine* engine, int32_t index, kiln_tensor_info* info) {
  return guarded(
      [&] { required(info, "info") = entry_at(required(engine, "engine").weights, index, "weight").info(); });
}

kiln_status kiln_engine_refit(const kiln_engine* engine, const kiln_named_tensor* weights, size_t weight_count,
                              kiln_engine** refitted) {
  return refit(engine, refitted, [&](const Engine& old) {
    return kiln::refitted(old, tensors_from_c(weights, weight_count, "weight"));
  });
}

kiln_status kiln_engine_refit_from(const kiln_engine* engine, const char* path, size_t path_size,
                                   kiln_engine** refitted) {
  return refit(engine, refitted, [&](const Engine& old) {
    const EngineOptions options{.allow_external_links = old.source().options.allow_external_links};
    return kiln::refitted(old, Source::open(path_from_c({path, path_size}, "the model's path"), options));
  });
}

kiln_status kiln_engine_refit_from_bytes(const kiln_engine* engine, const void* model, size_t model_size,
                                         kiln_engine** refitted) {
  return refit(engine, refitted, [&](const Engine& old) {
    return kiln::refitted(
        old, Source::open(required(static_cast<const std::byte*>(model), model_size, "model"), {}));
  });
}

kiln_status kiln_engine_get_memory(const kiln_engine* engine, kiln_memory_usage* usage) {
  return guarded([&] {
    const MemoryUsage now = engine_of(engine).memory_usage();
    fill(usage, {0, now.weights, now.activations, now.outputs, now.model, now.contexts}, {"kiln_memory_usage"});
  });
}

kiln_status kiln_engine_get_calibration(const kiln_engine* engine, kiln_calibration_info* info) {
  return guarded([&] { required(engine, "engine").calibration.write(info); });
}

kiln_status kiln_engine_get_layer(const kiln_engine* engine, int32_t index, kiln_layer_info* info) {
  return guarded([&] {
    const Layer& layer = entry_at(engine_of(engine).layers(), index, "layer");
    fill(info, {0, to_c(layer.name), to_c(layer.op), to_c(engine->kernels[index].name)}, {"kiln_layer_info"});
  });
}
