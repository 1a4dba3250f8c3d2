/* The part of Kiln's C ABI that connects training with files: checkpoints, export to ONNX, and ONNX models as
 * layers. Every file is written whole or not at all. */
#ifndef KILN_TRAIN_FILES_H
#define KILN_TRAIN_FILES_H

#include "kiln/train.h"

#ifdef __cplusplus
extern "C" {
#endif

/* In a list, no name comes twice. A variable may, as tied weights do. */
typedef struct kiln_named_variable {
  kiln_string name;
  kiln_variable* variable;
} kiln_named_variable;

typedef struct kiln_metadata_entry {
  kiln_string key; /* those that start with "kiln." are Kiln's own */
  kiln_string value;
} kiln_metadata_entry;

/* Writes a safetensors file. `optimizer` may be null. Otherwise each of its parameters must be among the
 * variables, and the file also holds its state and that of the process's random numbers. */
KILN_API kiln_status kiln_checkpoint_save(const char* path, size_t path_size,
                                          const kiln_named_variable* variables, size_t variable_count,
                                          const kiln_optimizer* optimizer, const kiln_metadata_entry* metadata,
                                          size_t metadata_count);

/* The contents of a safetensors file, or of one from TorchSharp's Module.save(). Any thread may use it. */
typedef struct kiln_checkpoint kiln_checkpoint;

typedef struct kiln_checkpoint_info {
  size_t struct_size;   /* set by the caller */
  int32_t tensor_count; /* without the optimizer's */
  int32_t metadata_count;
  int32_t has_optimizer;
  int32_t reserved;
} kiln_checkpoint_info;

/* Reads the whole file, whose format is found from its content. */
KILN_API kiln_status kiln_checkpoint_open(const char* path, size_t path_size, kiln_checkpoint** checkpoint);
KILN_API void kiln_checkpoint_release(kiln_checkpoint* checkpoint);
KILN_API kiln_status kiln_checkpoint_get_info(const kiln_checkpoint* checkpoint, kiln_checkpoint_info* info);
/* Both are in order of name. What they give is read-only, and lives as long as the checkpoint. */
KILN_API kiln_status kiln_checkpoint_get_tensor(const kiln_checkpoint* checkpoint, int32_t index,
                                                kiln_named_tensor* tensor);
KILN_API kiln_status kiln_checkpoint_get_metadata(const kiln_checkpoint* checkpoint, int32_t index,
                                                  kiln_metadata_entry* entry);

/* Gives each variable the tensor of its name, converted if both are floats. With an `optimizer`, it also
 * restores that and the random numbers. If any tensor is missing, unexpected, or of another shape or type, the
 * error lists them all and nothing changes. Names that match one of `skipped`, in which each * stands for any
 * text, are left out on both sides. */
KILN_API kiln_status kiln_checkpoint_restore(const kiln_checkpoint* checkpoint,
                                             const kiln_named_variable* variables, size_t variable_count,
                                             kiln_optimizer* optimizer, const kiln_string* skipped,
                                             size_t skipped_count);

typedef struct kiln_export_input {
  kiln_string name;
  const kiln_variable* example; /* gives the type, the shape and the device */
  /* One for each axis, or null if every size is fixed. An axis with a name is dynamic, and axes of one name
   * have one size. */
  const kiln_string* dim_names;
} kiln_export_input;

/* A function to export. Zero it, and set struct_size. */
typedef struct kiln_export {
  size_t struct_size;
  /* Traced once, and again at other sizes of each dynamic axis. Its layers must be in evaluation mode. */
  kiln_train_function function;
  void* user;
  const kiln_export_input* inputs;
  size_t input_count;
  const kiln_string* output_names; /* one for each of the function's results */
  size_t output_count;
  const kiln_named_variable* weights; /* the names by which an engine is refitted; any others are made up */
  size_t weight_count;
  const kiln_metadata_entry* metadata;
  size_t metadata_count;
} kiln_export;

KILN_API kiln_status kiln_export_onnx(const kiln_export* model, const char* path, size_t path_size);
/* The same to memory, as uint8 elements. */
KILN_API kiln_status kiln_export_onnx_bytes(const kiln_export* model, kiln_tensor** bytes);

/* Zero it, and set struct_size. */
typedef struct kiln_onnx_layer_options {
  size_t struct_size;
  /* Tensors to give in place of the model's outputs. Whatever they do not need is left out, with its weights.
   */
  const kiln_string* outputs;
  size_t output_count;
  int32_t without_head;         /* non-zero gives the input of the model's last MatMul, Gemm or Conv instead */
  int32_t allow_external_links; /* as in kiln_engine_options */
} kiln_onnx_layer_options;

typedef struct kiln_onnx_layer_info {
  size_t struct_size; /* set by the caller */
  int32_t input_count;
  int32_t output_count;
  int32_t metadata_count;
  int32_t reserved;
} kiln_onnx_layer_info;

/* An ONNX model as a layer, whose tensors are the model's float weights, under the model's names. `options` may
 * be null. */
KILN_API kiln_status kiln_onnx_layer_load(const char* path, size_t path_size,
                                          const kiln_onnx_layer_options* options, kiln_layer** layer);
/* The same from memory, which is not needed after the call. The model cannot use external data. */
KILN_API kiln_status kiln_onnx_layer_load_bytes(const void* model, size_t model_size,
                                                const kiln_onnx_layer_options* options, kiln_layer** layer);

/* These are for such a layer alone. What they give lives as long as the layer, and opt_shape is null. */
KILN_API kiln_status kiln_onnx_layer_get_info(const kiln_layer* layer, kiln_onnx_layer_info* info);
KILN_API kiln_status kiln_onnx_layer_get_input(const kiln_layer* layer, int32_t index, kiln_tensor_info* info);
KILN_API kiln_status kiln_onnx_layer_get_output(const kiln_layer* layer, int32_t index, kiln_tensor_info* info);
KILN_API kiln_status kiln_onnx_layer_get_metadata(const kiln_layer* layer, int32_t index,
                                                  kiln_metadata_entry* entry);

#ifdef __cplusplus
}
#endif

#endif
