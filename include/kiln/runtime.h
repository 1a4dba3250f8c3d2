/* The part of Kiln's C ABI for deployment: plans, refitting, contexts and callbacks. */
#ifndef KILN_RUNTIME_H
#define KILN_RUNTIME_H

#include "kiln/kiln.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A callback may be replaced or detached at any time, on any thread, even from inside itself. A call that has
 * begun runs to its end. Kiln then calls this, if it is not null, once for each callback
 * that was attached. It is not called for one whose attaching failed. */
typedef void (*kiln_release_fn)(void* user);

typedef int32_t kiln_log_level;
enum { KILN_LOG_DEBUG = 1, KILN_LOG_INFO = 2, KILN_LOG_WARNING = 3 };

/* Called on any thread, and perhaps on several at once. */
typedef void (*kiln_log_fn)(void* user, kiln_log_level level, const kiln_string* message);

/* Sets the process's one logger, for messages of level `least` and above. A null `callback` detaches it. */
KILN_API kiln_status kiln_set_logger(kiln_log_level least, kiln_log_fn callback, void* user,
                                     kiln_release_fn release);

/* Writes the engine's plan, whole or not at all. kiln_engine_load() reads it. */
KILN_API kiln_status kiln_engine_save(const kiln_engine* engine, const char* path, size_t path_size);
/* The same into memory, as a tensor of bytes that the caller releases. */
KILN_API kiln_status kiln_engine_save_bytes(const kiln_engine* engine, kiln_tensor** plan);

/* Writes an INT8 engine's model as an ONNX file with QuantizeLinear and DequantizeLinear nodes, whole or not at
 * all. */
KILN_API kiln_status kiln_engine_export_qdq(const kiln_engine* engine, const char* path, size_t path_size);

/* One input's shapes in one profile. Each array receives `rank` sizes, with -1 for one that has no bound. */
KILN_API kiln_status kiln_engine_get_profile(const kiln_engine* engine, int32_t profile, int32_t input,
                                             int64_t* min, int64_t* opt, int64_t* max, size_t rank);

/* One of the weights that can be refitted, in order of name. */
KILN_API kiln_status kiln_engine_get_weight(const kiln_engine* engine, int32_t index, kiln_tensor_info* info);
/* Makes a second engine with some weights replaced, and the same kernels. The first does not change. */
KILN_API kiln_status kiln_engine_refit(const kiln_engine* engine, const kiln_named_tensor* weights,
                                       size_t weight_count, kiln_engine** refitted);
/* The same with every weight of another ONNX model or plan, which must have the same weights by name. */
KILN_API kiln_status kiln_engine_refit_from(const kiln_engine* engine, const char* path, size_t path_size,
                                            kiln_engine** refitted);
KILN_API kiln_status kiln_engine_refit_from_bytes(const kiln_engine* engine, const void* model,
                                                  size_t model_size, kiln_engine** refitted);

/* What an engine holds now. */
typedef struct kiln_memory_usage {
  size_t struct_size;      /* set by the caller */
  size_t weight_bytes;     /* on its device */
  size_t activation_bytes; /* on its device, for all its contexts */
  size_t output_bytes;     /* on the host: the pool behind kiln_engine_run(), lent or idle */
  size_t model_bytes;      /* on the host: the model, kept for saving and refitting */
  size_t context_count;
} kiln_memory_usage;

KILN_API kiln_status kiln_engine_get_memory(const kiln_engine* engine, kiln_memory_usage* usage);

/* One fused layer. The text lives as long as the engine. */
typedef struct kiln_layer_info {
  size_t struct_size; /* set by the caller */
  kiln_string name;   /* the ONNX node that it is named after */
  kiln_string op;
  kiln_string kernel;
} kiln_layer_info;

KILN_API kiln_status kiln_engine_get_layer(const kiln_engine* engine, int32_t index, kiln_layer_info* info);

/* Why the builder made a layer more exact than its engine. */
typedef int32_t kiln_raise_cause;
enum {
  KILN_RAISED_FOR_OVERFLOW = 1,
  KILN_RAISED_FOR_BUDGET = 2,
  KILN_RAISED_FOR_MISSING_RANGE = 3,
  KILN_RAISED_FOR_SPEED = 4,
  KILN_RAISED_FOR_SENSITIVITY = 5
};

typedef struct kiln_raised_layer {
  kiln_string name;
  kiln_string reason; /* for people to read */
  kiln_precision precision;
  kiln_raise_cause cause;
} kiln_raised_layer;

/* What calibration found, in this load or when the plan was built. The pointers live as long as the engine. */
typedef struct kiln_calibration_info {
  size_t struct_size; /* set by the caller */
  size_t sample_count;
  const kiln_raised_layer* raised_layers;
  size_t raised_layer_count;
  kiln_string accuracy_measure; /* how the loss was measured; empty if it was not */
  float accuracy_loss;          /* by that measure, on the calibration data */
  int32_t has_stale_scales;     /* non-zero once an INT8 engine is refitted */
} kiln_calibration_info;

KILN_API kiln_status kiln_engine_get_calibration(const kiln_engine* engine, kiln_calibration_info* info);

/* Activation memory, a stream, and buffers bound by name. One thread uses it at a time; only its callbacks may
 * be set from another. It keeps its engine alive. */
typedef struct kiln_context kiln_context;

/* Pinned memory is host memory. */
typedef int32_t kiln_memory_kind;
enum { KILN_MEMORY_HOST = 0, KILN_MEMORY_DEVICE = 1 };

KILN_API kiln_status kiln_context_create(const kiln_engine* engine, kiln_context** context);
/* Waits for the runs that it has started. It must not be called from one of the context's callbacks. */
KILN_API void kiln_context_release(kiln_context* context);

/* A buffer stays bound until another takes its place, and must live until the runs that use it have ended. Each
 * run reads an input anew. After a failure, the old binding remains. */
KILN_API kiln_status kiln_context_set_input(kiln_context* context, const kiln_named_tensor* input,
                                            kiln_memory_kind memory);
/* The buffer may be larger than the output, which fills it from the start. */
KILN_API kiln_status kiln_context_set_output(kiln_context* context, const char* name, size_t name_size,
                                             void* data, size_t byte_size, kiln_memory_kind memory);
/* The shape that an input, output or debug tensor has with the inputs now bound. `shape` has room for
 * `capacity` sizes, and `*rank` receives how many it needs. A shape that depends on data, as after NonZero,
 * is that of the last run, and needs one. */
KILN_API kiln_status kiln_context_get_shape(kiln_context* context, const char* name, size_t name_size,
                                            int64_t* shape, size_t capacity, size_t* rank);
/* Succeeds if a run could start. Otherwise the message names all that is unbound, or what does not fit. */
KILN_API kiln_status kiln_context_check_ready(kiln_context* context);

/* Runs, and waits for the outputs. */
KILN_API kiln_status kiln_context_run(kiln_context* context);
/* Puts the copies and the run on `stream`, a CUstream or cudaStream_t of the engine's GPU, and after this
 * context's earlier runs. Null is the context's own stream; for CUDA's default one, pass CU_STREAM_LEGACY. The
 * call also waits for the run if an output is in pageable memory, a callback is set, or the engine is on the
 * CPU. */
KILN_API kiln_status kiln_context_enqueue(kiln_context* context, void* stream);
/* Waits for the runs enqueued, and reports a fault in any of them, such as an index out of range. */
KILN_API kiln_status kiln_context_synchronize(kiln_context* context);

/* These are called after each run, on the thread that started it. A null `callback` detaches one. */
typedef void (*kiln_profiler_fn)(void* user, const double* layer_milliseconds, size_t layer_count);
/* Called for each debug tensor, which is in host memory and lives only during the call. */
typedef void (*kiln_debug_fn)(void* user, const kiln_named_tensor* tensor);

KILN_API kiln_status kiln_context_set_profiler(kiln_context* context, kiln_profiler_fn callback, void* user,
                                               kiln_release_fn release);
KILN_API kiln_status kiln_context_set_debug_listener(kiln_context* context, kiln_debug_fn callback, void* user,
                                                     kiln_release_fn release);

#ifdef __cplusplus
}
#endif

#endif
