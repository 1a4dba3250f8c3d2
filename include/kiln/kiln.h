/* Kiln's C ABI.
 *
 * Every call that can fail returns a kiln_status, and kiln_last_error() then gives the message.
 * Text is UTF-8 and carries its length. Handles may be released in any order. */
#ifndef KILN_KILN_H
#define KILN_KILN_H

#include <stddef.h>
#include <stdint.h>

#if defined(_WIN32) && defined(KILN_BUILDING_LIBRARY)
#define KILN_API __declspec(dllexport)
#elif defined(_WIN32)
#define KILN_API __declspec(dllimport)
#else
#define KILN_API __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Grows when functions or option fields are added. A library serves every version up to its own. */
#define KILN_ABI_VERSION 5

typedef int32_t kiln_status;
enum {
  KILN_OK = 0,
  KILN_ERROR_INVALID_ARGUMENT = 1, /* a wrong option, or an input the model cannot take */
  KILN_ERROR_FILE = 2,             /* a file is missing, unreadable or unwritable */
  KILN_ERROR_INVALID_MODEL = 3,    /* the model breaks the ONNX specification */
  KILN_ERROR_UNSUPPORTED = 4,      /* the model or request is valid, and Kiln cannot run it */
  KILN_ERROR_DEVICE = 5,           /* the GPU, its driver or NVRTC is missing or failed */
  KILN_ERROR_OUT_OF_MEMORY = 6,
  KILN_ERROR_INTERNAL = 7,  /* a fault in Kiln */
  KILN_ERROR_CANCELLED = 8, /* the caller asked to stop */
  KILN_ERROR_QUEUE_FULL = 9 /* a queue has no room for another request */
};

/* Element types, numbered as in ONNX. */
typedef int32_t kiln_dtype;
enum {
  KILN_FLOAT32 = 1,
  KILN_UINT8 = 2,
  KILN_INT8 = 3,
  KILN_UINT16 = 4,
  KILN_INT16 = 5,
  KILN_INT32 = 6,
  KILN_INT64 = 7,
  KILN_BOOL = 9,
  KILN_FLOAT16 = 10,
  KILN_FLOAT64 = 11,
  KILN_UINT32 = 12,
  KILN_UINT64 = 13,
  KILN_BFLOAT16 = 16,
  /* The narrow types. Each element takes a whole byte, unlike in an ONNX file. One of 4 or 2 bits is the byte's
     low bits, and the others are ignored. */
  KILN_FLOAT8E4M3FN = 17,
  KILN_FLOAT8E4M3FNUZ = 18,
  KILN_FLOAT8E5M2 = 19,
  KILN_FLOAT8E5M2FNUZ = 20,
  KILN_UINT4 = 21,
  KILN_INT4 = 22,
  KILN_FLOAT4E2M1 = 23,
  KILN_FLOAT8E8M0 = 24,
  KILN_UINT2 = 25,
  KILN_INT2 = 26
};

typedef int32_t kiln_device_kind;
enum { KILN_DEVICE_AUTO = 0, KILN_DEVICE_CPU = 1, KILN_DEVICE_CUDA = 2 };

/* The least exact arithmetic allowed. A device without it uses the next more exact kind. */
typedef int32_t kiln_precision;
enum {
  KILN_PRECISION_DEFAULT = 0, /* FP32 on the CPU, TF32 on a GPU */
  KILN_PRECISION_FP32 = 1,
  KILN_PRECISION_TF32 = 2,
  KILN_PRECISION_FP16 = 3,
  KILN_PRECISION_INT8 = 4 /* on every device; the layers that stay in floats are as for KILN_PRECISION_FP16 */
};

/* Borrowed text. Text that Kiln returns is also followed by a zero byte. */
typedef struct kiln_string {
  const char* data;
  size_t size;
} kiln_string;

/* A borrowed, dense, row-major tensor in host memory. */
typedef struct kiln_tensor_view {
  kiln_dtype dtype;
  int32_t rank;
  const int64_t* shape;
  void* data;
  size_t byte_size;
} kiln_tensor_view;

/* An input, output or weight. With an empty name, it is the model's input or output at the same position. */
typedef struct kiln_named_tensor {
  kiln_string name;
  kiln_tensor_view tensor;
} kiln_named_tensor;

/* The shape of one input. With an empty name, it is the model's input at the same position. */
typedef struct kiln_input_shape {
  kiln_string name;
  const int64_t* shape;
  size_t rank;
} kiln_input_shape;

/* A range of input shapes, and the one to tune for. An input that a list leaves out has no such bound. */
typedef struct kiln_profile {
  const kiln_input_shape* min;
  size_t min_count;
  const kiln_input_shape* opt;
  size_t opt_count;
  const kiln_input_shape* max;
  size_t max_count;
} kiln_profile;

/* Makes layers more exact than their engine. In an INT8 engine, KILN_PRECISION_INT8 quantises a first or last
 * layer, which would otherwise stay in floats. */
typedef struct kiln_layer_precision {
  kiln_string layers; /* a layer's name, in which each * stands for any text */
  kiln_precision precision;
  int32_t reserved; /* zero */
} kiln_layer_precision;

/* The values that a tensor's 8-bit levels must cover. */
typedef struct kiln_tensor_range {
  kiln_string tensor;
  float low;
  float high;
} kiln_tensor_range;

/* How a tensor's range follows from the values that it took. */
typedef int32_t kiln_calibration_method;
enum { KILN_CALIBRATION_MIN_MAX = 0, KILN_CALIBRATION_PERCENTILE = 1, KILN_CALIBRATION_ENTROPY = 2 };

/* The inputs of one run. */
typedef struct kiln_sample {
  const kiln_named_tensor* inputs;
  size_t input_count;
} kiln_sample;

struct kiln_image_view;        /* see vision.h */
struct kiln_predictor_options; /* likewise */

/* Typical inputs, from which a load finds INT8's ranges, mends FP16 overflow and meets an accuracy budget. Zero
 * it, set struct_size, and give a folder, samples or images, or else only a cache. */
typedef struct kiln_calibration {
  size_t struct_size;
  kiln_string folder; /* of images, of .npy or .pb files, or of a folder of such files for each sample */
  const kiln_sample* samples;
  size_t sample_count;
  const struct kiln_image_view* images;
  size_t image_count;
  /* How an engine's images become its input; may be null. A predictor uses its own options. */
  const struct kiln_predictor_options* preprocessing;
  kiln_string cache; /* a TensorRT calibration cache, which gives the ranges in place of `method` */
  kiln_calibration_method method;
  float percentile;      /* for KILN_CALIBRATION_PERCENTILE; 0 is 99.99 */
  float accuracy_budget; /* the share of agreement with FP32 that may be lost, such as 0.02; 0 is no budget */
  float window_low;      /* for a folder's images, as in kiln_image_view; both 0 for no window */
  float window_high;
  int32_t reserved; /* zero */
} kiln_calibration;

/* A model's input, output or weight. The pointers live as long as the engine. */
typedef struct kiln_tensor_info {
  kiln_string name;
  kiln_dtype dtype;
  int32_t rank;
  const int64_t* shape;         /* -1 where the size is dynamic */
  const kiln_string* dim_names; /* a dynamic size's name or formula; empty where it is fixed */
  const int64_t* opt_shape;     /* the shape that the kernels were tuned for */
} kiln_tensor_info;

/* Reports build progress, on the thread that is loading the engine. A non-zero result cancels the load. */
typedef int32_t (*kiln_progress_fn)(void* user, const kiln_string* stage, int32_t done, int32_t total);

typedef struct kiln_operator kiln_operator; /* a custom operator; see operator.h */

/* Fill with kiln_engine_options_init(), then change what you need. A plan keeps the options marked "kept", and
 * supplies those that are left at their defaults. */
typedef struct kiln_engine_options {
  size_t struct_size;
  kiln_device_kind device;
  int32_t device_index;
  kiln_precision precision;     /* kept */
  int32_t threads;              /* CPU threads; 0 uses every core */
  int32_t optimization_level;   /* kept; 0: cost model alone; 1: time a few kernels; 2: many; -1 (default): 1 */
  int32_t allow_external_links; /* non-zero lets external data be a link that leaves the folder */
  const kiln_input_shape* shapes; /* kept; the shapes to tune for, in place of profiles; others still run */
  size_t shape_count;
  kiln_string cache_dir; /* compiled kernels and timings; empty uses the user's cache folder */
  kiln_progress_fn progress;
  void* progress_user;
  const kiln_profile* profiles; /* kept; inputs must lie in one, and each opt shape is tuned for */
  size_t profile_count;
  size_t workspace_limit;     /* kept; the most bytes of activations for one context, or 0 */
  kiln_string timing_cache;   /* a file of timings that is read, and then updated */
  const kiln_string* targets; /* other GPUs to compile for, such as "sm_86", for the sake of a plan */
  size_t target_count;
  const kiln_string* debug_tensors; /* kept; the tensors that a debug listener is given */
  size_t debug_tensor_count;
  int32_t warmup_runs;                          /* kept; runs at each opt shape before the load returns */
  int32_t max_contexts;                         /* the most calls that run at once; 0 suits the device */
  const kiln_operator* const* custom_operators; /* the engine shares their ownership */
  size_t custom_operator_count;
  const kiln_calibration*
      calibration; /* may be null; its findings are kept; the default precision is then INT8 */
  const kiln_layer_precision* layer_precisions; /* kept, and added to a plan's; the last that matches wins */
  size_t layer_precision_count;
  const kiln_tensor_range* ranges; /* kept, and added to a plan's; they replace calibrated ones */
  size_t range_count;
  int32_t deterministic; /* kept; non-zero makes a plan give the same bits for the same input, on every run */
  int32_t reserved;      /* zero */
} kiln_engine_options;

/* Where an engine runs. The text lives as long as the engine. */
typedef struct kiln_engine_info {
  size_t struct_size; /* set by the caller */
  kiln_device_kind device;
  int32_t device_index;
  kiln_precision precision; /* the precision in use; never KILN_PRECISION_DEFAULT */
  int32_t input_count;
  int32_t output_count;
  int32_t metadata_count;
  kiln_string device_name;   /* such as "NVIDIA H100 80GB HBM3" */
  kiln_string device_reason; /* why KILN_DEVICE_AUTO chose this device; otherwise empty */
  int32_t weight_count;      /* those that can be refitted */
  int32_t profile_count;
  int32_t layer_count;
  int32_t max_contexts;
} kiln_engine_info;

typedef struct kiln_engine kiln_engine; /* a compiled model; safe to share between threads */
typedef struct kiln_tensor kiln_tensor; /* a tensor that owns its host memory */
typedef struct kiln_text kiln_text;     /* text that the caller must release */

KILN_API int32_t kiln_abi_version(void);
KILN_API void kiln_version(kiln_string* version);

/* Fails with KILN_ERROR_UNSUPPORTED unless this library serves `version`. Pass KILN_ABI_VERSION. */
KILN_API kiln_status kiln_require_abi(int32_t version);

/* The message of this thread's last failure. It is valid until this thread's next failure. */
KILN_API void kiln_last_error(kiln_string* message);

/* Reports on the driver, GPUs and NVRTC as JSON, with a remedy for each gap. */
KILN_API kiln_status kiln_doctor(kiln_text** json);

KILN_API kiln_status kiln_text_get(const kiln_text* text, kiln_string* content);
KILN_API void kiln_text_release(kiln_text* text);

/* Reads a NumPy .npy file or an ONNX TensorProto .pb file. */
KILN_API kiln_status kiln_tensor_load(const char* path, size_t path_size, kiln_tensor** tensor);
/* Writes a NumPy .npy file, whole or not at all. */
KILN_API kiln_status kiln_tensor_save(const kiln_tensor_view* tensor, const char* path, size_t path_size);
/* The view lives as long as the tensor. */
KILN_API kiln_status kiln_tensor_get(const kiln_tensor* tensor, kiln_tensor_view* view);
KILN_API void kiln_tensor_release(kiln_tensor* tensor);

KILN_API kiln_status kiln_engine_options_init(kiln_engine_options* options, size_t struct_size);

/* Compiles an ONNX model, or loads a plan. `options` may be null. */
KILN_API kiln_status kiln_engine_load(const char* path, size_t path_size, const kiln_engine_options* options,
                                      kiln_engine** engine);
/* The same from memory, which is not needed after the call. The model cannot use external data. */
KILN_API kiln_status kiln_engine_load_bytes(const void* model, size_t model_size,
                                            const kiln_engine_options* options, kiln_engine** engine);
KILN_API void kiln_engine_release(kiln_engine* engine);

KILN_API kiln_status kiln_engine_get_info(const kiln_engine* engine, kiln_engine_info* info);
KILN_API kiln_status kiln_engine_get_input(const kiln_engine* engine, int32_t index, kiln_tensor_info* info);
KILN_API kiln_status kiln_engine_get_output(const kiln_engine* engine, int32_t index, kiln_tensor_info* info);
/* One entry of the model's metadata_props. The text lives as long as the engine. */
KILN_API kiln_status kiln_engine_get_metadata(const kiln_engine* engine, int32_t index, kiln_string* key,
                                              kiln_string* value);

/* Describes the inputs, outputs, fused layers, chosen kernels and memory as JSON. */
KILN_API kiln_status kiln_engine_inspect(const kiln_engine* engine, kiln_text** json);

/* Runs the model, from any thread. `output_count` must be the model's; the caller releases each
 * output. After a failure every element of `outputs` is null. */
KILN_API kiln_status kiln_engine_run(const kiln_engine* engine, const kiln_named_tensor* inputs,
                                     size_t input_count, kiln_tensor** outputs, size_t output_count);

/* The same, into the caller's tensors, which must have the outputs' shapes and overlap nothing else. */
KILN_API kiln_status kiln_engine_run_into(const kiln_engine* engine, const kiln_named_tensor* inputs,
                                          size_t input_count, const kiln_named_tensor* outputs,
                                          size_t output_count);

/* Runs the model `warmup_runs` times, then times `run_count` runs, one at a time. The inputs and
 * outputs stay on the device, so no transfer is counted. */
KILN_API kiln_status kiln_engine_benchmark(const kiln_engine* engine, const kiln_named_tensor* inputs,
                                           size_t input_count, size_t warmup_runs, double* milliseconds,
                                           size_t run_count);

#ifdef __cplusplus
}
#endif

#endif
