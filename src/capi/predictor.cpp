#include "capi/predictor.h"

#include <algorithm>

#include "capi/engine.h"
#include "capi/export.h"
#include "capi/image.h"
#include "capi/prediction.h"
#include "capi/predictor_options.h"
#include "capi/sized.h"
#include "runtime/refit.h"
#include "vision/plan.h"
#include "vision/report.h"

using namespace kiln;
using namespace kiln::capi;

struct kiln_predictor {
  explicit kiln_predictor(std::shared_ptr<const vision::Predictor> loaded)
      : predictor(std::move(loaded)), labels(std::make_shared<const Labels>(predictor->labels())) {
    for (const PortInfo& weight : predictor->engine().weights())
      weights.emplace_back(weight, predictor->engine().opt());
  }

  std::shared_ptr<const vision::Predictor> predictor;
  std::shared_ptr<const Labels> labels;
  std::deque<PortRecord> weights;
  CalibrationView calibration{predictor->engine().source().options};
};

const vision::Predictor& kiln::capi::predictor_of(const kiln_predictor* handle) {
  return *required(handle, "predictor").predictor;
}

template <class Change>
static kiln_status refit(const kiln_predictor* predictor, kiln_predictor** handle, const Change& change) {
  return guarded([&] {
    kiln_predictor*& result = cleared(handle, "refitted");
    result = new kiln_predictor(vision::Predictor::load(change(predictor_of(predictor).engine()), {}));
  });
}

kiln_status kiln_get_model_kind(const char* path, size_t path_size, kiln_model_kind* kind) {
  return guarded([&] {
    const Path file = path_from_c({path, path_size}, "the model's path");
    required(kind, "kind") = static_cast<kiln_model_kind>(vision::model_kind(file));
  });
}

kiln_status kiln_predictor_load(const char* path, size_t path_size, const kiln_predictor_options* options,
                                kiln_predictor** predictor) {
  return guarded([&] {
    kiln_predictor*& result = cleared(predictor, "predictor");
    const Path file = path_from_c({path, path_size}, "the model's path");
    result = new kiln_predictor(vision::Predictor::load(file, options_from_c(options)));
  });
}

kiln_status kiln_predictor_load_bytes(const void* model, size_t model_size,
                                      const kiln_predictor_options* options, kiln_predictor** predictor) {
  return guarded([&] {
    kiln_predictor*& result = cleared(predictor, "predictor");
    const auto bytes = required(static_cast<const std::byte*>(model), model_size, "model");
    result = new kiln_predictor(vision::Predictor::load_bytes(bytes, options_from_c(options)));
  });
}

void kiln_predictor_release(kiln_predictor* predictor) { delete predictor; }

kiln_status kiln_predictor_get_info(const kiln_predictor* predictor, kiln_predictor_info* info) {
  return guarded([&] {
    const vision::Predictor& loaded = predictor_of(predictor);
    const DeviceInfo& device = loaded.engine().device();
    fill(info,
         {.labels = predictor->labels->views().data(),
          .label_count = predictor->labels->views().size(),
          .device_name = to_c(device.name),
          .device_reason = to_c(device.reason),
          .device = static_cast<kiln_device_kind>(device.kind),
          .device_index = device.index,
          .precision = static_cast<kiln_precision>(loaded.engine().precision()),
          .task = static_cast<kiln_task>(loaded.task()),
          .input_size = to_c(loaded.input_size()),
          .batch_size = loaded.batch(),
          .weight_count = static_cast<int32_t>(predictor->weights.size())},
         {"kiln_predictor_info"});
  });
}

kiln_status kiln_predictor_predict(const kiln_predictor* predictor, const kiln_image_view* images, size_t count,
                                   const kiln_predict_options* options, kiln_prediction** predictions) {
  return guarded([&] {
    const std::span<kiln_prediction*> results = required(predictions, count, "predictions");
    std::ranges::fill(results, nullptr);
    const vision::Predictor& loaded = predictor_of(predictor);
    std::vector<std::unique_ptr<kiln_prediction>> handles;
    for (vision::Prediction& found : loaded.predict(images_from_c(images, count), options_from_c(options))) {
      handles.push_back(std::make_unique<kiln_prediction>(std::move(found), predictor->labels));
    }
    for (size_t i = 0; i < count; ++i) results[i] = handles[i].release();
  });
}

kiln_status kiln_predictor_preprocess(const kiln_predictor* predictor, const kiln_image_view* image,
                                      kiln_tensor** tensor) {
  return guarded([&] {
    kiln_tensor*& result = cleared(tensor, "tensor");
    result = new kiln_tensor{predictor_of(predictor).preprocess(image_from_c(image))};
  });
}

kiln_status kiln_predictor_inspect(const kiln_predictor* predictor, kiln_text** json) {
  return guarded([&] {
    kiln_text*& result = cleared(json, "json");
    result = new kiln_text{vision::inspect_json(predictor_of(predictor))};
  });
}

kiln_status kiln_predictor_export_qdq(const kiln_predictor* predictor, const char* path, size_t path_size) {
  return guarded([&] { export_qdq(predictor_of(predictor).engine().source(), {path, path_size}); });
}

kiln_status kiln_predictor_save(const kiln_predictor* predictor, const char* path, size_t path_size) {
  return guarded([&] {
    predictor_of(predictor).engine().source().save(path_from_c({path, path_size}, "the plan's path"));
  });
}

kiln_status kiln_predictor_save_bytes(const kiln_predictor* predictor, kiln_tensor** plan) {
  return guarded([&] {
    kiln_tensor*& result = cleared(plan, "plan");
    const Bytes bytes = predictor_of(predictor).engine().source().plan();
    result = new kiln_tensor{Tensor(DType::U8, {std::ssize(bytes.data)}, bytes.data.data(), bytes.owner)};
  });
}

kiln_status kiln_predictor_get_calibration(const kiln_predictor* predictor, kiln_calibration_info* info) {
  return guarded([&] { required(predictor, "predictor").calibration.write(info); });
}

kiln_status kiln_predictor_get_weight(const kiln_predictor* predictor, int32_t index, kiln_tensor_info* info) {
  return guarded([&] {
    required(info, "info") = entry_at(required(predictor, "predictor").weights, index, "weight").info();
  });
}

kiln_status kiln_predictor_refit(const kiln_predictor* predictor, const kiln_named_tensor* weights,
                                 size_t weight_count, kiln_predictor** refitted) {
  return refit(predictor, refitted, [&](const Engine& old) {
    return kiln::refitted(old, tensors_from_c(weights, weight_count, "weight"));
  });
}

kiln_status kiln_predictor_refit_from(const kiln_predictor* predictor, const char* path, size_t path_size,
                                      kiln_predictor** refitted) {
  return refit(predictor, refitted, [&](const Engine& old) {
    const EngineOptions options{.allow_external_links = old.source().options.allow_external_links};
    return kiln::refitted(old, Source::open(path_from_c({path, path_size}, "the model's path"), options));
  });
}

kiln_status kiln_predictor_refit_from_bytes(const kiln_predictor* predictor, const void* model,
                                            size_t model_size, kiln_predictor** refitted) {
  return refit(predictor, refitted, [&](const Engine& old) {
    return kiln::refitted(
        old, Source::open(required(static_cast<const std::byte*>(model), model_size, "model"), {}));
  });
}
