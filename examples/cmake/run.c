/* Runs a model that has one input and one output, from C. */
#include <kiln/kiln.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char** argv) {
  if (argc != 4) {
    fputs("Usage: run_c MODEL INPUT.npy OUTPUT.npy\n", stderr);
    return 2;
  }
  kiln_engine* engine = NULL;
  kiln_tensor* input = NULL;
  kiln_tensor* output = NULL;
  kiln_named_tensor first = {.name = {NULL, 0}};
  kiln_tensor_view result;

  kiln_status status = kiln_require_abi(KILN_ABI_VERSION);
  if (status == KILN_OK) status = kiln_engine_load(argv[1], strlen(argv[1]), NULL, &engine);
  if (status == KILN_OK) status = kiln_tensor_load(argv[2], strlen(argv[2]), &input);
  if (status == KILN_OK) status = kiln_tensor_get(input, &first.tensor);
  if (status == KILN_OK) status = kiln_engine_run(engine, &first, 1, &output, 1);
  if (status == KILN_OK) status = kiln_tensor_get(output, &result);
  if (status == KILN_OK) status = kiln_tensor_save(&result, argv[3], strlen(argv[3]));
  if (status != KILN_OK) {
    kiln_string message;
    kiln_last_error(&message);
    fprintf(stderr, "error: %s\n", message.data);
  }
  kiln_tensor_release(output);
  kiln_tensor_release(input);
  kiln_engine_release(engine);
  return status != KILN_OK;
}
