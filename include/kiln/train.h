/* The part of Kiln's C ABI that trains: variables, gradients, layers, optimizers and compiled steps.
 * train_files.h has checkpoints and ONNX. */
#ifndef KILN_TRAIN_H
#define KILN_TRAIN_H

#include "kiln/kiln.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct kiln_device {
  kiln_device_kind kind;
  int32_t index;
} kiln_device;

/* A tensor on a device, with the history that its gradient needs. Every handle that a call gives is released
 * once. Any thread may use it. It has up to KILN_HIGHEST_RANK axes, and any type but the narrow ones. */
typedef struct kiln_variable kiln_variable;
#define KILN_HIGHEST_RANK 8

typedef struct kiln_variable_info {
  size_t struct_size; /* set by the caller */
  uint64_t identity;  /* the same for all the handles of one variable, while any is alive */
  kiln_dtype dtype;
  int32_t rank;
  int64_t shape[KILN_HIGHEST_RANK];
  kiln_device device;
  int32_t requires_grad;
  int32_t reserved;
} kiln_variable_info;

typedef int32_t kiln_fill;
enum {
  KILN_FILL_CONSTANT = 0, /* a */
  KILN_FILL_UNIFORM = 1,  /* from a to b; for integers, less than b */
  KILN_FILL_NORMAL = 2,   /* with mean a and deviation b */
  KILN_FILL_RANGE = 3     /* a, a + b, a + 2b and so on, in row-major order */
};

/* Copies the elements. */
KILN_API kiln_status kiln_variable_create(const kiln_tensor_view* elements, const kiln_device* device,
                                          kiln_variable** variable);
KILN_API kiln_status kiln_variable_fill(kiln_fill fill, double a, double b, kiln_dtype dtype,
                                        const int64_t* shape, size_t rank, const kiln_device* device,
                                        kiln_variable** variable);
/* Another handle to the same variable. */
KILN_API kiln_status kiln_variable_share(const kiln_variable* variable, kiln_variable** same);
KILN_API void kiln_variable_release(kiln_variable* variable);

KILN_API kiln_status kiln_variable_get_info(const kiln_variable* variable, kiln_variable_info* info);
/* Copies the elements to the host, in row-major order. `byte_size` must be theirs. */
KILN_API kiln_status kiln_variable_read(const kiln_variable* variable, void* data, size_t byte_size);
/* The type, the shape and the device, and then the elements, of which a long axis shows only its ends. */
KILN_API kiln_status kiln_variable_print(const kiln_variable* variable, kiln_text** text);

/* Gives a variable that has no history the elements of another of its shape. It keeps its type and device. */
KILN_API kiln_status kiln_variable_assign(kiln_variable* variable, const kiln_variable* source);
/* Puts a variable that has no history on another device, with its gradient. */
KILN_API kiln_status kiln_variable_move(kiln_variable* variable, const kiln_device* device);
/* A copy on a device, through which gradients flow; or the same variable, if it is there. */
KILN_API kiln_status kiln_variable_to(const kiln_variable* variable, const kiln_device* device,
                                      kiln_variable** result);

/* Applies a function to operands on one device. Below, operands come first, then [integers], then {reals}. A ?
 * marks what may be left out from the end, and a negative axis counts from the last. The meanings are
 * PyTorch's.
 *
 *   detach neg abs sign exp log sqrt erf floor ceil round sin cos tan tanh is_nan logical_not     x
 *   relu sigmoid silu softplus gelu gelu_tanh hard_sigmoid hard_swish                              x
 *   leaky_relu x {slope}      elu x {alpha}      clamp x {low, high}      cast x [dtype]
 *   add sub mul div pow maximum minimum equal not_equal less less_equal logical_and logical_or
 *                             a b; or a {b}; or b [1] {a}
 *   where condition a b       one_hot classes [count]      dropout x {rate}
 *   reshape x [sizes, one of which may be -1]              expand x [sizes, where -1 keeps one]
 *   permute x [axes]          transpose x [axis, axis]     flatten x [first axis, last axis]
 *   squeeze, unsqueeze, flip x [axis]                      concat, stack x... [axis]
 *   slice x [axis, start, stop, step]                      select x [axis, index]
 *   take, gather x indices [axis]                          embedding table indices
 *   pad x [before, after, from the last axis back] {value}
 *   sum mean prod max min var std x [keep the axes, axes; none is all]
 *   argmax argmin x [keep the axis, axis]                  cumsum softmax log_softmax x [axis]
 *   matmul a b                linear x weight bias?
 *   layer_norm x weight? bias? [count of axes] {epsilon}
 *   conv x weight bias? [groups, and for each spatial axis: stride, padding, dilation]
 *   conv_transpose x weight bias? [groups, and for each: stride, padding, dilation, output padding]
 *   max_pool, average_pool x [for each spatial axis: size, stride, padding]
 *   adaptive_average_pool x [sizes]                        upsample_nearest x [sizes], or x {factors}
 *   upsample_linear x [align corners, sizes?] {factors?}
 *   cross_entropy logits classes class_weights? [reduction, ignored class] {label smoothing}
 *   mse x target [reduction]
 *   bce_with_logits logits target positive_weight? [reduction]
 *   dice logits target {smoothing}
 *
 * `take` is ONNX's Gather, so a negative index counts from the end; `gather` and `embedding` refuse one.
 * `max` and `min` give only values. A reduction is 0 for the mean, 1 for the sum or 2 for none. `dice` is 1
 * less the mean over classes of the Dice score of the whole batch. Its logits are [N, C, ...]. Its target is
 * classes [N, ...], for a softmax; or has the logits' shape, for a sigmoid. */
KILN_API kiln_status kiln_variable_call(const char* function, size_t function_size,
                                        const kiln_variable* const* operands, size_t operand_count,
                                        const int64_t* integers, size_t integer_count, const double* reals,
                                        size_t real_count, kiln_variable** result);

/* Only floats with no history can be changed. */
KILN_API kiln_status kiln_variable_set_requires_grad(kiln_variable* variable, int32_t required);
/* Adds the gradient of `result` to that of each variable that requires one and has no history. `seed` has the
 * result's shape, and may be null if that has one element. The history is freed unless it is kept. */
KILN_API kiln_status kiln_variable_backward(const kiln_variable* result, const kiln_variable* seed,
                                            int32_t keep_history);
/* The same for the listed sources, which may have a history. It fills `gradients`, and adds to nothing. An
 * entry is null where the result does not depend on that source. */
KILN_API kiln_status kiln_variable_gradients(const kiln_variable* result, const kiln_variable* seed,
                                             int32_t keep_history, const kiln_variable* const* sources,
                                             size_t count, kiln_variable** gradients);
/* Gives null if there is none. */
KILN_API kiln_status kiln_variable_get_grad(const kiln_variable* variable, kiln_variable** gradient);
/* Null clears it. */
KILN_API kiln_status kiln_variable_set_grad(kiln_variable* variable, const kiln_variable* gradient);
/* Scales the variables' gradients so that together their L2 norm is at most `max_norm`. `norm` may be null, and
 * receives the norm before. */
KILN_API kiln_status kiln_variables_clip_grad(const kiln_variable* const* variables, size_t count,
                                              double max_norm, double* norm);

typedef int32_t kiln_train_modes;
enum {
  KILN_TRAIN_NO_GRAD = 1,  /* results get no history */
  KILN_TRAIN_ANOMALIES = 2 /* the first operation or gradient that gives NaN fails, and is named */
};

/* Sets the calling thread's modes, and returns those that it had. */
KILN_API kiln_train_modes kiln_train_set_modes(kiln_train_modes modes);
/* Restarts the process's random numbers, which are the same on every device. The first seed is 0. */
KILN_API void kiln_train_seed(uint64_t seed);

typedef struct kiln_train_memory {
  size_t struct_size; /* set by the caller */
  uint64_t in_use;    /* bytes in variables and their histories */
  uint64_t cached;    /* freed, and kept for reuse; never more than `peak` */
  uint64_t peak;      /* the most in use since the last trim */
} kiln_train_memory;

/* With a null `device`, the sums over every device in use. */
KILN_API kiln_status kiln_train_get_memory(const kiln_device* device, kiln_train_memory* memory);
/* Frees what every device has cached. */
KILN_API void kiln_train_trim_memory(void);

/* One layer and its tensors, which have PyTorch's names, shapes and kinds of first values. It starts on the
 * CPU, in training mode. kiln_variable_move() on each tensor moves it. */
typedef struct kiln_layer kiln_layer;

typedef int32_t kiln_layer_kind;
enum {
  KILN_LAYER_LINEAR = 1,
  KILN_LAYER_CONV2D = 2,
  KILN_LAYER_CONV_TRANSPOSE2D = 3,
  KILN_LAYER_BATCH_NORM = 4, /* over axis 1, of `inputs` channels */
  KILN_LAYER_LAYER_NORM = 5, /* over the last axis, of size `inputs` */
  KILN_LAYER_EMBEDDING = 6,  /* `inputs` rows of `outputs` elements */
  KILN_LAYER_DROPOUT = 7
};

/* A layer reads only the fields that it has a use for. A pair is height and width. */
typedef struct kiln_layer_options {
  size_t struct_size;
  kiln_layer_kind kind;
  int32_t bias;   /* 1 */
  int64_t inputs; /* features or channels */
  int64_t outputs;
  int64_t window[2]; /* 1 */
  int64_t stride[2]; /* 1 */
  int64_t padding[2];
  int64_t dilation[2]; /* 1 */
  int64_t output_padding[2];
  int64_t groups;  /* 1 */
  double epsilon;  /* 1e-5 */
  double momentum; /* 0.1 */
  double rate;     /* 0.5 */
} kiln_layer_options;

KILN_API kiln_status kiln_layer_options_init(kiln_layer_options* options, size_t size);
KILN_API kiln_status kiln_layer_create(const kiln_layer_options* options, kiln_layer** layer);
KILN_API void kiln_layer_release(kiln_layer* layer);
KILN_API kiln_status kiln_layer_set_training(kiln_layer* layer, int32_t training);
/* `output_count` must be the layer's. It is 1, but for a layer that is an ONNX model. */
KILN_API kiln_status kiln_layer_forward(const kiln_layer* layer, const kiln_variable* const* inputs,
                                        size_t input_count, kiln_variable** outputs, size_t output_count);
KILN_API kiln_status kiln_layer_tensor_count(const kiln_layer* layer, size_t* count);
/* The name lives as long as the layer. A tensor that is no parameter is state, such as a running mean. */
KILN_API kiln_status kiln_layer_get_tensor(const kiln_layer* layer, size_t index, kiln_string* name,
                                           int32_t* is_parameter, kiln_variable** variable);

/* It updates as PyTorch's does. One thread uses it at a time. */
typedef struct kiln_optimizer kiln_optimizer;

typedef int32_t kiln_optimizer_kind;
enum { KILN_OPTIMIZER_SGD = 1, KILN_OPTIMIZER_ADAM = 2, KILN_OPTIMIZER_ADAMW = 3 };

/* What the learning rate is multiplied by. Each kind starts once the warm-up has risen linearly to 1. */
typedef int32_t kiln_schedule;
enum {
  KILN_SCHEDULE_CONSTANT = 0,
  KILN_SCHEDULE_STEP = 1,   /* by `schedule_factor` again after every `schedule_steps` */
  KILN_SCHEDULE_LINEAR = 2, /* down to `schedule_factor` at step `schedule_steps`, which counts the warm-up */
  KILN_SCHEDULE_COSINE = 3  /* the same along half a cosine */
};

typedef struct kiln_optimizer_options {
  size_t struct_size;
  kiln_optimizer_kind kind;
  int32_t nesterov;
  double learning_rate; /* 1e-3 */
  double weight_decay;
  double momentum;          /* for SGD */
  double beta1;             /* 0.9 */
  double beta2;             /* 0.999 */
  double epsilon;           /* 1e-8 */
  double max_gradient_norm; /* each step first clips the gradients to this; 0 for no clipping */
  kiln_schedule schedule;
  int32_t reserved; /* zero */
  int64_t warmup_steps;
  int64_t schedule_steps;
  double schedule_factor;
} kiln_optimizer_options;

typedef struct kiln_optimizer_info {
  size_t struct_size;    /* set by the caller */
  int64_t steps;         /* taken so far */
  double learning_rate;  /* before the schedule */
  double scheduled_rate; /* that of the next step */
  double loss_scale;     /* for mixed precision */
} kiln_optimizer_info;

KILN_API kiln_status kiln_optimizer_options_init(kiln_optimizer_options* options, size_t size);
/* The parameters are floats with no history, on one device. Those that require no gradient are left alone. */
KILN_API kiln_status kiln_optimizer_create(const kiln_optimizer_options* options,
                                           const kiln_variable* const* parameters, size_t count,
                                           kiln_optimizer** optimizer);
KILN_API void kiln_optimizer_release(kiln_optimizer* optimizer);
/* More parameters, whose learning rate is `rate_factor` times the optimizer's. */
KILN_API kiln_status kiln_optimizer_add(kiln_optimizer* optimizer, const kiln_variable* const* parameters,
                                        size_t count, double rate_factor, double weight_decay);
KILN_API kiln_status kiln_optimizer_zero_grad(kiln_optimizer* optimizer);
/* Updates each parameter that has a gradient. If it fails, it changes none. */
KILN_API kiln_status kiln_optimizer_step(kiln_optimizer* optimizer);
KILN_API kiln_status kiln_optimizer_get_info(const kiln_optimizer* optimizer, kiln_optimizer_info* info);
KILN_API kiln_status kiln_optimizer_set_learning_rate(kiln_optimizer* optimizer, double rate);

/* The caller's code. It puts a new handle in each of `results`, which Kiln releases. Any status but KILN_OK
 * ends the call that it was given to, with that status. While it is traced, its variables have shapes but no
 * elements. */
typedef kiln_status (*kiln_train_function)(void* user, const kiln_variable* const* arguments,
                                           size_t argument_count, kiln_variable** results, size_t result_count);

/* A function, its gradient and an optimizer's update, fused into one program: on a GPU, one graph launch. One
 * thread uses it at a time. */
typedef struct kiln_step kiln_step;

typedef struct kiln_step_options {
  size_t struct_size;
  /* KILN_PRECISION_FP16 is mixed precision, with FP32 parameters and a loss scale. A step that overflows is
   * taken again with half the scale. The CPU always uses FP32. */
  kiln_precision precision;
  int32_t optimization_level; /* 0. Higher levels time the kernels, so results may differ between processes. */
} kiln_step_options;

KILN_API kiln_status kiln_step_options_init(kiln_step_options* options, size_t size);
/* `options` may be null. With a null `optimizer`, the step only computes the function. */
KILN_API kiln_status kiln_step_create(kiln_optimizer* optimizer, const kiln_step_options* options,
                                      kiln_step** step);
KILN_API void kiln_step_release(kiln_step* step);
/* Takes one step. The function's first result is the loss. The results have no history, and no variable's
 * gradient is read or set. If the step fails, nothing has changed.
 *
 * `function` must be the same each time. It is called only to be traced: for arguments of new shapes, and after
 * a layer's mode, a variable's device or its need of a gradient has changed. With KILN_TRAIN_ANOMALIES, it runs
 * operation by operation instead. */
KILN_API kiln_status kiln_step_run(kiln_step* step, kiln_train_function function, void* user,
                                   const kiln_variable* const* arguments, size_t argument_count,
                                   kiln_variable** results, size_t result_count);

#ifdef __cplusplus
}
#endif

#endif
