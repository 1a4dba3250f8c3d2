/* Compiled as strict C99, to prove that the headers are C. */
#include <string.h>

#include "kiln/batcher.h"
#include "kiln/cuda.h"
#include "kiln/kiln.h"
#include "kiln/operator.h"
#include "kiln/report.h"
#include "kiln/verify.h"
#include "kiln/vision.h"

kiln_status add_in_c(const void* model, size_t model_size, float sum[3]) {
  float a[] = {1, 2, 3};
  float b[] = {10, 20, 30};
  const int64_t shape[] = {1, 3};
  const kiln_named_tensor inputs[] = {
      {.name = {"a", 1}, .tensor = {KILN_FLOAT32, 2, shape, a, sizeof a}},
      {.name = {"b", 1}, .tensor = {KILN_FLOAT32, 1, shape + 1, b, sizeof b}},
  };
  kiln_engine_options options;
  kiln_engine* engine = NULL;
  kiln_tensor* outputs[2] = {NULL, NULL};
  kiln_tensor_view result;

  kiln_status status = kiln_engine_options_init(&options, sizeof options);
  options.device = KILN_DEVICE_CPU;
  if (status == KILN_OK) status = kiln_engine_load_bytes(model, model_size, &options, &engine);
  if (status == KILN_OK) status = kiln_engine_run(engine, inputs, 2, outputs, 2);
  kiln_engine_release(engine);
  if (status == KILN_OK) status = kiln_tensor_get(outputs[0], &result);
  if (status == KILN_OK) memcpy(sum, result.data, 3 * sizeof(float));
  kiln_tensor_release(outputs[0]);
  kiln_tensor_release(outputs[1]);
  return status;
}

kiln_status count_defects_in_c(const char* model, const char* picture, int64_t areas[2]) {
  kiln_predictor* predictor = NULL;
  kiln_image* image = NULL;
  kiln_prediction* prediction = NULL;
  kiln_image_view pixels = {.struct_size = sizeof pixels};
  kiln_prediction_view result = {.struct_size = sizeof result};

  kiln_status status = kiln_predictor_load(model, strlen(model), NULL, &predictor);
  if (status == KILN_OK) status = kiln_image_load(picture, strlen(picture), &image);
  if (status == KILN_OK) status = kiln_image_get(image, &pixels);
  if (status == KILN_OK) status = kiln_predictor_predict(predictor, &pixels, 1, NULL, &prediction);
  kiln_image_release(image);
  kiln_predictor_release(predictor);
  if (status == KILN_OK) status = kiln_prediction_get(prediction, &result);
  if (status == KILN_OK) status = kiln_class_areas(&result.class_map, areas, 2);
  kiln_prediction_release(prediction);
  return status;
}
