#include "verify/verify.h"

#include <cmath>

#include "capi/engine.h"
#include "capi/options.h"
#include "capi/predictor.h"
#include "capi/predictor_options.h"
#include "capi/sized.h"
#include "kiln/verify.h"
#include "report/verify_page.h"
#include "verify/baseline.h"

using namespace kiln;
using namespace kiln::capi;

struct kiln_verification {
  verify::Result result;
  std::string summary = summary_of(result);
  std::string json = to_json(result);
};

namespace {

constexpr StructName kVerifyName{"kiln_verify_options", "kiln_verify_options_init"};
constexpr kiln_verify_options kVerifyDefaults{.struct_size = sizeof(kiln_verify_options),
                                              .reference_device = KILN_DEVICE_CPU,
                                              .reference_precision = KILN_PRECISION_FP32};

verify::Options verify_options_from_c(const kiln_verify_options* options) {
  const auto given = options ? widened(options, kVerifyName, kVerifyDefaults) : kVerifyDefaults;
  verify::Options result{
      .predict = options_from_c(given.predict),
      .match_iou = if_set(given.match_iou),
      .inputs = tensors_from_c(given.inputs, given.input_count, "input"),
      .reference_outputs = tensors_from_c(given.reference_outputs, given.reference_output_count, "output"),
      .reference_device = static_cast<DeviceKind>(given.reference_device),
      .reference_device_index = given.reference_device_index,
      .reference_precision = static_cast<Precision>(given.reference_precision),
      .limits = {if_set(given.max_error), if_set(given.min_agreement), if_set(given.max_score_difference)},
      .skip_layers = given.skip_layers != 0,
      .progress = progress_from_c(given.progress, given.progress_user)};
  for (const kiln_string image : required(given.images, given.image_count, "the option images"))
    result.images.push_back(path_from_c(image, "an image's path"));
  if (given.window_low != 0 || given.window_high != 0) result.window = {given.window_low, given.window_high};
  if (given.baseline.size > 0) result.baseline = path_from_c(given.baseline, "the option baseline");
  if (given.reference_model.size > 0)
    result.reference_model = path_from_c(given.reference_model, "the option reference_model");
  return result;
}

template <class Compare>
kiln_status make_verification(const kiln_verify_options* options, kiln_verification** handle,
                              const Compare& compare) {
  return guarded([&] {
    kiln_verification*& made = cleared(handle, "verification");
    made = new kiln_verification{compare(verify_options_from_c(options))};
  });
}

const verify::Result& result_of(const kiln_verification* handle) {
  return required(handle, "verification").result;
}

int32_t layer_found(const verify::Result& result, verify::Finding::Kind kind) {
  const auto found = std::ranges::find(result.findings, kind, &verify::Finding::kind);
  return found == result.findings.end() ? -1 : static_cast<int32_t>(found->layer);
}

}  // namespace

kiln_status kiln_verify_options_init(kiln_verify_options* options, size_t struct_size) {
  return guarded([&] { initialize(options, struct_size, kVerifyDefaults, kVerifyName); });
}

kiln_status kiln_engine_verify(const kiln_engine* engine, const kiln_verify_options* options,
                               kiln_verification** verification) {
  return make_verification(options, verification,
                           [&](const verify::Options& how) { return verify::verify(engine_of(engine), how); });
}

kiln_status kiln_predictor_verify(const kiln_predictor* predictor, const kiln_verify_options* options,
                                  kiln_verification** verification) {
  return make_verification(options, verification, [&](const verify::Options& how) {
    return verify::verify(predictor_of(predictor), how);
  });
}

kiln_status kiln_engine_record_baseline(const kiln_engine* engine, const kiln_verify_options* options,
                                        const char* folder, size_t folder_size) {
  return guarded([&] {
    verify::record_baseline(engine_of(engine), verify_options_from_c(options),
                            path_from_c({folder, folder_size}, "the baseline's path"));
  });
}

kiln_status kiln_predictor_record_baseline(const kiln_predictor* predictor, const kiln_verify_options* options,
                                           const char* folder, size_t folder_size) {
  return guarded([&] {
    verify::record_baseline(predictor_of(predictor), verify_options_from_c(options),
                            path_from_c({folder, folder_size}, "the baseline's path"));
  });
}

kiln_status kiln_verify_baseline(const char* path, size_t path_size, const kiln_predictor_options* overrides,
                                 const kiln_verify_options* options, kiln_verification** verification) {
  return make_verification(options, verification, [&](const verify::Options& how) {
    return verify::check_baseline(path_from_c({path, path_size}, "the model's path"), options_from_c(overrides),
                                  how);
  });
}

kiln_status kiln_verification_get_info(const kiln_verification* verification, kiln_verification_info* info) {
  return guarded([&] {
    const verify::Result& result = result_of(verification);
    fill(info,
         {.summary = to_c(verification->summary),
          .json = to_c(verification->json),
          .passed = result.passed() ? 1 : 0,
          .measure_count = static_cast<int32_t>(result.measures.size()),
          .layer_count = static_cast<int32_t>(result.layers.size()),
          .diverging_layer = layer_found(result, verify::Finding::Diverges),
          .not_finite_layer = layer_found(result, verify::Finding::NotFinite),
          .overflowing_layer = layer_found(result, verify::Finding::Overflows)},
         {"kiln_verification_info"});
  });
}

kiln_status kiln_verification_get_measure(const kiln_verification* verification, int32_t index,
                                          kiln_verified_measure* measure) {
  return guarded([&] {
    const verify::Measure* own = &entry_at(result_of(verification).measures, index, "measure");
    fill(measure,
         {.name = to_c(own->name),
          .value = own->value,
          .limit = own->limit.value_or(NAN),
          .higher_is_better = own->higher_is_better ? 1 : 0,
          .passed = own->passed() ? 1 : 0},
         {"kiln_verified_measure"});
  });
}

kiln_status kiln_verification_get_layer(const kiln_verification* verification, int32_t index,
                                        kiln_verified_layer* layer) {
  return guarded([&] {
    const verify::LayerError* own = &entry_at(result_of(verification).layers, index, "layer");
    fill(layer,
         {.name = to_c(own->name),
          .op = to_c(own->op),
          .error = own->error.relative(),
          .added_error = own->added,
          .largest_value = own->error.largest_value()},
         {"kiln_verified_layer"});
  });
}

kiln_status kiln_verification_save_report(const kiln_verification* verification, const char* path,
                                          size_t path_size) {
  return guarded([&] {
    write_file(path_from_c({path, path_size}, "the report's path"),
               {report::verify_page(result_of(verification))});
  });
}

void kiln_verification_release(kiln_verification* verification) { delete verification; }
