/* The part of Kiln's C ABI that compares a loaded model, the candidate, with a reference. */
#ifndef KILN_VERIFY_H
#define KILN_VERIFY_H

#include "kiln/vision.h"

#ifdef __cplusplus
extern "C" {
#endif

/* What a comparison found. It never changes, and does not need its model. */
typedef struct kiln_verification kiln_verification;

/* Fill with kiln_verify_options_init(), then change what you need. The reference is a baseline, or saved
 * outputs, or else a second engine. */
typedef struct kiln_verify_options {
  size_t struct_size;
  const kiln_string* images; /* for a predictor: files, and folders of them */
  size_t image_count;
  /* It may be null. A classifier's image counts only if the reference has at least this confidence. */
  const kiln_predict_options* predict;
  const kiln_named_tensor* inputs; /* for an engine; those that are left out are seeded random values */
  size_t input_count;
  const kiln_named_tensor* reference_outputs; /* saved outputs for these inputs */
  size_t reference_output_count;
  kiln_string baseline;        /* a recorded folder, which has its own inputs */
  kiln_string reference_model; /* an ONNX file or a plan; by default the candidate's own model */
  kiln_progress_fn progress;
  void* progress_user;
  kiln_device_kind reference_device; /* the CPU by default */
  int32_t reference_device_index;
  kiln_precision reference_precision; /* FP32 by default */
  int32_t skip_layers;                /* non-zero measures neither the error nor the time of each layer */
  float window_low;                   /* the images' sample values that become black and white; or both 0 */
  float window_high;
  kiln_optional_float match_iou; /* the least overlap of two boxes that are one object; 0.8 by default */
  /* The limits. Those that are unset suit the less exact of the two precisions. */
  kiln_optional_float max_error;            /* of an output: its difference's L2 norm over the reference's */
  kiln_optional_float min_agreement;        /* of each task measure */
  kiln_optional_float max_score_difference; /* of a class or a detection */
} kiln_verify_options;

/* In each of these, the caller sets struct_size, and the pointers live as long as the verification. */

typedef struct kiln_verification_info {
  size_t struct_size;
  kiln_string summary; /* a few lines for people */
  kiln_string json;    /* everything, as `kiln verify --json` prints it */
  int32_t passed;      /* 1 if every measure is within its limit */
  int32_t measure_count;
  int32_t layer_count;
  /* The first layer of each kind, or -1. */
  int32_t diverging_layer;
  int32_t not_finite_layer;
  int32_t overflowing_layer; /* its values pass FP16's range */
} kiln_verification_info;

typedef struct kiln_verified_measure {
  size_t struct_size;
  kiln_string name; /* such as "top1", "boxes", "dice" or "error" */
  double value;
  double limit; /* NaN if it has none */
  int32_t higher_is_better;
  int32_t passed;
} kiln_verified_measure;

typedef struct kiln_verified_layer {
  size_t struct_size;
  kiln_string name;
  kiln_string op;
  double error;         /* relative, over all the inputs */
  double added_error;   /* how far that is above the error of every layer that feeds it */
  double largest_value; /* the largest finite magnitude on either side */
} kiln_verified_layer;

KILN_API kiln_status kiln_verify_options_init(kiln_verify_options* options, size_t struct_size);

/* `options` may be null. A measure past its limit is not an error: see kiln_verification_info.passed. */
KILN_API kiln_status kiln_engine_verify(const kiln_engine* engine, const kiln_verify_options* options,
                                        kiln_verification** verification);
KILN_API kiln_status kiln_predictor_verify(const kiln_predictor* predictor, const kiln_verify_options* options,
                                           kiln_verification** verification);

/* Writes the inputs, the results and the options to a new or empty folder, whole or not at all. */
KILN_API kiln_status kiln_engine_record_baseline(const kiln_engine* engine, const kiln_verify_options* options,
                                                 const char* folder, size_t folder_size);
KILN_API kiln_status kiln_predictor_record_baseline(const kiln_predictor* predictor,
                                                    const kiln_verify_options* options, const char* folder,
                                                    size_t folder_size);

/* Loads a model as options->baseline was recorded, and checks it. A plan keeps its own options. `overrides` may
 * be null; what it sets comes before either's. */
KILN_API kiln_status kiln_verify_baseline(const char* path, size_t path_size,
                                          const kiln_predictor_options* overrides,
                                          const kiln_verify_options* options, kiln_verification** verification);

KILN_API kiln_status kiln_verification_get_info(const kiln_verification* verification,
                                                kiln_verification_info* info);
KILN_API kiln_status kiln_verification_get_measure(const kiln_verification* verification, int32_t index,
                                                   kiln_verified_measure* measure);
/* They are in the order in which they run. */
KILN_API kiln_status kiln_verification_get_layer(const kiln_verification* verification, int32_t index,
                                                 kiln_verified_layer* layer);
/* Writes one HTML page that needs no other file, whole or not at all. */
KILN_API kiln_status kiln_verification_save_report(const kiln_verification* verification, const char* path,
                                                   size_t path_size);
KILN_API void kiln_verification_release(kiln_verification* verification);

#ifdef __cplusplus
}
#endif

#endif
