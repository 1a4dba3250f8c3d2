/* Compiled as strict C99, to prove that kiln.h is C. */
#include <string.h>

#include "kiln/kiln.h"

kiln_status add_in_c(const void* model, size_t model_size, float sum[3]) {
  float a[] = {1, 2, 3};
  float b[] = {10, 20, 30};
  const int64_t shape[] = {1, 3};
  const kiln_input inputs[] = {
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
