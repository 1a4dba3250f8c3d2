#pragma once

#include "runtime/engine.h"
#include "vision/prediction.h"

namespace kiln::vision {

/// A model with its preprocessing and decoding, compiled as one engine. It is immutable, and any number of
/// threads may use it at once.
class Predictor {
 public:
  /// The source has the engine's options. A predictor's plan supplies those of `options` that are unset.
  static std::shared_ptr<const Predictor> load(const Source& source, const PredictorOptions& options);
  static std::shared_ptr<const Predictor> load(const Path& path, const PredictorOptions& options);
  static std::shared_ptr<const Predictor> load_bytes(std::span<const std::byte> model,
                                                     const PredictorOptions& options);
  virtual ~Predictor() = default;

  /// One prediction for each picture. They may differ in size and format, and are run batch() at a time.
  virtual std::vector<Prediction> predict(std::span<const ImageView> pictures,
                                          const PredictOptions& options) const = 0;
  /// The tensor that the model is given for this picture, made on the engine's device, as a batch of one.
  virtual Tensor preprocess(const ImageView& picture) const = 0;

  virtual Task task() const = 0;
  virtual const std::vector<std::string>& labels() const = 0;
  /// The model's input size; the largest, if that follows the picture's shape.
  virtual Size input_size() const = 0;
  virtual int batch() const = 0;
  /// A detector's least score, where PredictOptions gives none. 0 for other tasks.
  virtual float usual_confidence() const = 0;
  /// Its source, saved or refitted, is the predictor's.
  virtual const Engine& engine() const = 0;
};

}  // namespace kiln::vision
