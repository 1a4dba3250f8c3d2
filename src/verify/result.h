// What a verification found.
#pragma once

#include <algorithm>

#include "vision/agreement.h"

namespace kiln::verify {

using vision::TensorError;

/// Where one side's results came from. Saved outputs have only a title.
struct Origin {
  std::string title;  ///< Such as "cuda:0 fp16", "baseline" or "saved outputs".
  std::string model;
  std::string model_hash;
  std::string device;  ///< "cpu" or "cuda:0".
  std::string device_name;
  std::string precision;
  std::string driver;  ///< Empty on the CPU.
  std::string version;
};

/// A measure over all the samples.
struct Measure {
  std::string name;   ///< Its key in JSON, such as "top1".
  std::string title;  ///< Such as "top-1 agreement".
  double value = 0;
  std::optional<double> limit;  ///< Without one, it is only shown.
  bool higher_is_better = false;

  bool passed() const { return !limit || (higher_is_better ? value >= *limit : value <= *limit); }
};

struct OutputError {
  std::string name;
  TensorError error;
};

struct LayerError {
  std::string name;
  std::string op;
  std::string tensor;
  TensorError error;
  double added = 0;  ///< How much of error.relative() its inputs did not already have.
};

/// One of the candidate's steps.
struct LayerTime {
  std::string name;
  std::string op;
  std::string type;  ///< Of its result.
  std::string kernel;
  double milliseconds = 0;
};

/// A layer to look at.
struct Finding {
  enum Kind { Diverges, NotFinite, Overflows };

  Kind kind = Diverges;
  size_t layer = 0;     ///< In Result::layers.
  std::string message;  ///< A sentence that names the layer.
  std::string remedy;   ///< It may be empty.
};

/// A picture, or one set of input tensors.
struct SampleResult {
  std::string name;
  double error = 0;  ///< The largest relative error among its outputs.
  std::optional<vision::Agreement> agreement;
};

struct WorstPicture {
  size_t sample = 0;  ///< In Result::samples.
  vision::Image picture;
  std::optional<vision::ValueWindow> window;
  // Without the detections that are under the confidence.
  vision::Prediction reference;
  vision::Prediction candidate;

  vision::ImageView view() const {
    vision::ImageView whole = picture.view();
    whole.window = window;
    return whole;
  }
};

struct Result {
  Origin reference;
  Origin candidate;
  std::vector<std::string> notes;    ///< Such as that the inputs were random.
  std::vector<std::string> changes;  ///< Since a baseline was recorded.
  std::vector<Measure> measures;
  std::vector<Finding> findings;
  std::vector<OutputError> outputs;
  std::vector<LayerError> layers;  ///< In the order in which they run. Saved results have none.
  std::vector<LayerTime> times;
  std::vector<SampleResult> samples;
  std::vector<WorstPicture> worst;  ///< A few, the worst first.

  bool passed() const { return std::ranges::all_of(measures, &Measure::passed); }
};

/// One object, which docs/verify.md describes.
std::string to_json(const Result& result);
/// A few lines for people, with no line break at the end.
std::string summary_of(const Result& result);

}  // namespace kiln::verify
