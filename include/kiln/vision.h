/* Kiln's C ABI for pictures: from a camera frame or an image file to results.
 *
 * A struct that starts with `struct_size` may gain fields at its end in a later release. Zero one that you fill
 * yourself, and set that field to its sizeof. */
#ifndef KILN_VISION_H
#define KILN_VISION_H

#include "kiln/runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A 10- or 12-bit sample fills the low bits of 16. A Bayer format is named after the first two pixels of the
 * buffer's top row. NV12's chroma rows follow its luma rows, with the same stride. */
typedef int32_t kiln_pixel_format;
enum {
  KILN_PIXEL_MONO8 = 1,
  KILN_PIXEL_MONO10 = 2,
  KILN_PIXEL_MONO12 = 3,
  KILN_PIXEL_MONO16 = 4,
  KILN_PIXEL_MONO_SIGNED16 = 5,
  KILN_PIXEL_MONO_FLOAT = 6,
  KILN_PIXEL_RGB8 = 7,
  KILN_PIXEL_BGR8 = 8,
  KILN_PIXEL_RGBA8 = 9,
  KILN_PIXEL_BGRA8 = 10,
  KILN_PIXEL_RGB16 = 11,
  KILN_PIXEL_NV12 = 12,
  KILN_PIXEL_BAYER_RG8 = 13,
  KILN_PIXEL_BAYER_GR8 = 14,
  KILN_PIXEL_BAYER_GB8 = 15,
  KILN_PIXEL_BAYER_BG8 = 16,
  KILN_PIXEL_BAYER_RG16 = 17,
  KILN_PIXEL_BAYER_GR16 = 18,
  KILN_PIXEL_BAYER_GB16 = 19,
  KILN_PIXEL_BAYER_BG16 = 20
};

/* In each enumeration below, AUTO leaves the choice to the model's metadata, and then to the preset. */

typedef int32_t kiln_task;
enum {
  KILN_TASK_AUTO = 0,
  KILN_TASK_CLASSIFY = 1,
  KILN_TASK_DETECT = 2,
  KILN_TASK_SEGMENT = 3, /* detections with masks */
  KILN_TASK_POSE = 4,    /* detections with keypoints */
  KILN_TASK_OBB = 5,     /* detections with rotated boxes */
  KILN_TASK_SEMANTIC = 6 /* a class for each pixel */
};

typedef int32_t kiln_preset;
enum { KILN_PRESET_AUTO = 0, KILN_PRESET_IMAGENET = 1, KILN_PRESET_ULTRALYTICS = 2, KILN_PRESET_YOLOX = 3 };

typedef int32_t kiln_resize_kind;
enum { KILN_RESIZE_AUTO = 0, KILN_RESIZE_STRETCH = 1, KILN_RESIZE_LETTERBOX = 2, KILN_RESIZE_CROP = 3 };

typedef int32_t kiln_interpolation;
enum {
  KILN_INTERPOLATION_AUTO = 0,
  KILN_INTERPOLATION_NEAREST = 1,
  KILN_INTERPOLATION_BILINEAR = 2,
  KILN_INTERPOLATION_CUBIC = 3,
  KILN_INTERPOLATION_ANTIALIASED_BILINEAR = 4,
  KILN_INTERPOLATION_ANTIALIASED_CUBIC = 5
};

typedef int32_t kiln_color_order;
enum { KILN_COLOR_AUTO = 0, KILN_COLOR_RGB = 1, KILN_COLOR_BGR = 2, KILN_COLOR_GRAY = 3 };

typedef int32_t kiln_layout;
enum { KILN_LAYOUT_AUTO = 0, KILN_LAYOUT_NCHW = 1, KILN_LAYOUT_NHWC = 2 };

/* How a detector lays out its output. */
typedef int32_t kiln_head;
enum {
  KILN_HEAD_AUTO = 0,
  KILN_HEAD_YOLOV5 = 1, /* also YOLOv7 */
  KILN_HEAD_YOLOV8 = 2, /* also YOLO11 and 12 */
  KILN_HEAD_END_TO_END = 3,
  KILN_HEAD_YOLOX = 4,
  KILN_HEAD_RT_DETR = 5,
  KILN_HEAD_SSD = 6 /* two outputs: scores, the background's first, and corners as fractions of the input */
};

/* What the values of a classifier's or a semantic model's output are. */
typedef int32_t kiln_score_kind;
enum { KILN_SCORES_AUTO = 0, KILN_SCORES_LOGITS = 1, KILN_SCORES_PROBABILITIES = 2 };

typedef int32_t kiln_model_kind;
enum { KILN_MODEL_ONNX = 1, KILN_MODEL_ENGINE_PLAN = 2, KILN_MODEL_PREDICTOR_PLAN = 3 };

typedef struct kiln_size {
  int32_t width;
  int32_t height;
} kiln_size;

typedef struct kiln_rect {
  int32_t x;
  int32_t y;
  int32_t width;
  int32_t height;
} kiln_rect;

typedef struct kiln_optional_int {
  int32_t is_set;
  int32_t value;
} kiln_optional_int;

typedef struct kiln_optional_float {
  int32_t is_set;
  float value;
} kiln_optional_float;

typedef struct kiln_optional_size {
  int32_t is_set;
  kiln_size value;
} kiln_optional_size;

/* Borrowed pixels in host memory. */
typedef struct kiln_image_view {
  size_t struct_size;
  const void* data; /* the buffer's lowest address, whichever way its rows run */
  size_t byte_size;
  int64_t stride; /* bytes from a row to the one below; negative if bottom-up; 0 if rows have no padding */
  kiln_pixel_format format;
  kiln_size size;
  int32_t has_region;
  kiln_rect region; /* the only part that is looked at; results are relative to its corner */
  int32_t has_window;
  float window_low;  /* the sample value that becomes black */
  float window_high; /* the sample value that becomes white */
  int32_t reserved;  /* zero */
} kiln_image_view;

/* Fill with kiln_predictor_options_init(), then change what you need. The model is given
 * (pixel * scale - mean) / std, where a pixel runs from 0 to 255. A predictor's plan keeps these options, and
 * supplies those that are left at their defaults. */
typedef struct kiln_predictor_options {
  size_t struct_size;
  const kiln_engine_options* engine; /* may be null */
  const kiln_string* labels;         /* one for each class */
  size_t label_count;
  kiln_string labels_file;
  const float* mean; /* in the model's colour order */
  size_t mean_count; /* 0, 1 or 3 */
  const float* std;
  size_t std_count; /* 0, 1 or 3 */
  kiln_task task;
  kiln_preset preset;
  kiln_resize_kind resize;
  kiln_interpolation interpolation;
  kiln_color_order color;
  kiln_layout input_layout;
  kiln_optional_size input_size;
  kiln_optional_float scale;
  kiln_optional_float fill;          /* a letterbox's padding, as a pixel */
  kiln_optional_int size_multiple;   /* a model with a dynamic size is padded only to a multiple of this */
  kiln_optional_float crop_fraction; /* the part of the shorter side that a centre crop keeps */
  kiln_head head;
  kiln_layout output_layout; /* of a semantic model */
  kiln_score_kind scores;
  int32_t max_detections;        /* -1 (default): 300 */
  int32_t batch_size;            /* pictures in one run; 0 is the model's fixed batch, or else 1 */
  kiln_optional_size frame_size; /* the size of picture to tune a model with a dynamic size for */
  int32_t reserved;              /* zero */
} kiln_predictor_options;

/* Fill with kiln_predict_options_init(). These may change from call to call at no cost. */
typedef struct kiln_predict_options {
  size_t struct_size;
  kiln_optional_float confidence; /* the least score of a detection, or of a one-channel mask's pixel */
  kiln_optional_float iou;        /* the overlap past which the better box suppresses the other */
  int32_t class_agnostic;         /* non-zero lets a box suppress those of other classes */
  int32_t top_k;                  /* how many classes a classifier gives; 5 by default */
  int32_t tiled;                  /* non-zero cuts the picture into tiles, and merges their results */
  kiln_optional_size tile_size;   /* in the picture's pixels; the model's input size by default */
  kiln_optional_int tile_overlap; /* likewise; a fifth of the tile's shorter side by default */
} kiln_predict_options;

/* The pointers live as long as the predictor. */
typedef struct kiln_predictor_info {
  size_t struct_size; /* set by the caller */
  const kiln_string* labels;
  size_t label_count;
  kiln_string device_name;
  kiln_string device_reason; /* why KILN_DEVICE_AUTO chose this device; otherwise empty */
  kiln_device_kind device;
  int32_t device_index;
  kiln_precision precision;
  kiln_task task;
  kiln_size input_size; /* the largest, if it follows the picture's shape */
  int32_t batch_size;
  int32_t weight_count; /* those that can be refitted */
} kiln_predictor_info;

typedef struct kiln_box {
  float x1;
  float y1;
  float x2;
  float y2;
} kiln_box;

typedef struct kiln_rotated_box {
  float center_x;
  float center_y;
  float width;
  float height;
  float angle; /* radians from the x axis to the width's, toward the y axis */
} kiln_rotated_box;

typedef struct kiln_keypoint {
  float x;
  float y;
  float score;
} kiln_keypoint;

typedef struct kiln_class_score {
  int32_t class_id;
  float score;
} kiln_class_score;

typedef struct kiln_detection {
  size_t struct_size;
  int32_t class_id;
  float score;
  kiln_box box; /* clipped to the picture; for a rotated box, the upright one around it */
  int32_t has_rotated_box;
  kiln_rotated_box rotated_box;
  const kiln_keypoint* keypoints;
  size_t keypoint_count;
  const uint8_t* mask; /* row by row over mask_bounds: 255 on the object, and 0 elsewhere */
  size_t mask_size;
  kiln_rect mask_bounds;
  int32_t has_mask;
  int32_t reserved; /* zero */
} kiln_detection;

/* What a model found in one picture. Coordinates are pixels of the picture's region. Detections are reached
 * through pointers, so that they can grow too. */
typedef struct kiln_prediction_view {
  size_t struct_size;        /* set by the caller */
  const kiln_string* labels; /* indexed by class */
  size_t label_count;
  const kiln_class_score* classes; /* the best first */
  size_t class_count;
  const kiln_detection* const* detections; /* the best first */
  size_t detection_count;
  kiln_tensor_view class_map; /* [height, width] of uint8, or uint16 past 256 classes; else all zeros */
  double preprocess_ms;       /* the pictures of a batch share its times equally */
  double inference_ms;
  double postprocess_ms;
  double total_ms; /* on the host's clock, so with the transfers */
  kiln_size size;
  kiln_task task;
  int32_t reserved; /* zero */
} kiln_prediction_view;

/* Pixels of one class that touch by an edge or a corner. */
typedef struct kiln_region {
  size_t struct_size; /* set by the caller */
  int64_t area;
  kiln_rect bounds;
  float center_x; /* the mean of its pixels' centres */
  float center_y;
  int32_t class_id;
  int32_t reserved;
} kiln_region;

typedef struct kiln_image kiln_image;           /* a picture that owns its pixels */
typedef struct kiln_predictor kiln_predictor;   /* a model with its pre- and postprocessing; thread-safe */
typedef struct kiln_prediction kiln_prediction; /* the results for one picture */
typedef struct kiln_regions kiln_regions;       /* a list of kiln_region */

/* Reads a JPEG, PNG, BMP or TIFF, told apart by content, and turns it upright. */
KILN_API kiln_status kiln_image_load(const char* path, size_t path_size, kiln_image** image);
/* The same from a file's bytes, which are not needed after the call. */
KILN_API kiln_status kiln_image_decode(const void* file, size_t file_size, kiln_image** image);
/* Set view->struct_size first. The view lives as long as the image. */
KILN_API kiln_status kiln_image_get(const kiln_image* image, kiln_image_view* view);
KILN_API void kiln_image_release(kiln_image* image);

/* Fails as any call given this view would. It reads no pixel. */
KILN_API kiln_status kiln_image_check(const kiln_image_view* image);
/* Writes a PNG or JPEG, by the path's extension, whole or not at all. In a PNG, MONO8 and MONO16 with no window
 * keep their values, and any other format becomes 8-bit RGB. */
KILN_API kiln_status kiln_image_save(const kiln_image_view* image, const char* path, size_t path_size);

typedef int32_t kiln_image_encoding;
enum { KILN_IMAGE_ENCODING_PNG = 1, KILN_IMAGE_ENCODING_JPEG = 2 };

/* The same into memory, as a tensor of bytes that the caller releases. */
KILN_API kiln_status kiln_image_encode(const kiln_image_view* image, kiln_image_encoding encoding,
                                       kiln_tensor** file);
/* Writes the region, in the colours that a model would be shown, as RGB8, BGR8, RGBA8 or BGRA8. The buffer is
 * described as in kiln_image_view, and must not overlap the picture's. */
KILN_API kiln_status kiln_image_copy(const kiln_image_view* image, void* buffer, size_t buffer_size,
                                     int64_t stride, kiln_pixel_format format);

KILN_API kiln_status kiln_predictor_options_init(kiln_predictor_options* options, size_t struct_size);
KILN_API kiln_status kiln_predict_options_init(kiln_predict_options* options, size_t struct_size);

/* Tells a plan by its content, and fails for a damaged one. Any other file counts as ONNX, unchecked. */
KILN_API kiln_status kiln_get_model_kind(const char* path, size_t path_size, kiln_model_kind* kind);

/* Compiles an ONNX model together with its preprocessing and decoding, or loads a plan. `options` may be null.
 */
KILN_API kiln_status kiln_predictor_load(const char* path, size_t path_size,
                                         const kiln_predictor_options* options, kiln_predictor** predictor);
/* The same from memory, which is not needed after the call. The model cannot use external data. */
KILN_API kiln_status kiln_predictor_load_bytes(const void* model, size_t model_size,
                                               const kiln_predictor_options* options,
                                               kiln_predictor** predictor);
KILN_API void kiln_predictor_release(kiln_predictor* predictor);
KILN_API kiln_status kiln_predictor_get_info(const kiln_predictor* predictor, kiln_predictor_info* info);
/* Describes the options, fused layers, chosen kernels and memory as JSON. */
KILN_API kiln_status kiln_predictor_inspect(const kiln_predictor* predictor, kiln_text** json);

/* Each of these is as the engine's function of the same name, in runtime.h. */
KILN_API kiln_status kiln_predictor_export_qdq(const kiln_predictor* predictor, const char* path,
                                               size_t path_size);
KILN_API kiln_status kiln_predictor_save(const kiln_predictor* predictor, const char* path, size_t path_size);
KILN_API kiln_status kiln_predictor_save_bytes(const kiln_predictor* predictor, kiln_tensor** plan);
KILN_API kiln_status kiln_predictor_get_calibration(const kiln_predictor* predictor,
                                                    kiln_calibration_info* info);
KILN_API kiln_status kiln_predictor_get_weight(const kiln_predictor* predictor, int32_t index,
                                               kiln_tensor_info* info);
KILN_API kiln_status kiln_predictor_refit(const kiln_predictor* predictor, const kiln_named_tensor* weights,
                                          size_t weight_count, kiln_predictor** refitted);
KILN_API kiln_status kiln_predictor_refit_from(const kiln_predictor* predictor, const char* path,
                                               size_t path_size, kiln_predictor** refitted);
KILN_API kiln_status kiln_predictor_refit_from_bytes(const kiln_predictor* predictor, const void* model,
                                                     size_t model_size, kiln_predictor** refitted);

/* Gives a prediction for each of `count` pictures, which may differ in size and format. `options` may be null.
 * The caller releases each prediction. After a failure every element of `predictions` is null. */
KILN_API kiln_status kiln_predictor_predict(const kiln_predictor* predictor, const kiln_image_view* images,
                                            size_t count, const kiln_predict_options* options,
                                            kiln_prediction** predictions);
/* The tensor that the model is given for this picture, as a batch of one. On a GPU it needs NVRTC, even with a
 * plan. */
KILN_API kiln_status kiln_predictor_preprocess(const kiln_predictor* predictor, const kiln_image_view* image,
                                               kiln_tensor** tensor);

/* The view lives as long as the prediction. */
KILN_API kiln_status kiln_prediction_get(const kiln_prediction* prediction, kiln_prediction_view* view);
KILN_API void kiln_prediction_release(kiln_prediction* prediction);

/* The picture as RGB8, with the prediction drawn on it. You may first change the view, say to leave detections
 * out. A picture whose longer side is under 160 pixels or past 8192 is scaled by a whole factor. */
KILN_API kiln_status kiln_draw_overlay(const kiln_image_view* image, const kiln_prediction_view* prediction,
                                       kiln_image** overlay);

/* Counts the pixels of each class. */
KILN_API kiln_status kiln_class_areas(const kiln_tensor_view* class_map, int64_t* areas, size_t class_count);
/* Finds the regions of at least `min_area` pixels, the largest first. Class 0 is background, and has none. */
KILN_API kiln_status kiln_find_regions(const kiln_tensor_view* class_map, int64_t min_area,
                                       kiln_regions** regions, size_t* count);
KILN_API kiln_status kiln_regions_get(const kiln_regions* regions, size_t index, kiln_region* region);
KILN_API void kiln_regions_release(kiln_regions* regions);

#ifdef __cplusplus
}
#endif

#endif
