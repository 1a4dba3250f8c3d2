// Makes a model's input from pictures, with the sampler that a predictor would use.
#pragma once

#include "runtime/engine.h"
#include "vision/sampler.h"

namespace kiln::calibration {

class PictureFeed {
 public:
  /// Only for a predictor must Kiln be able to decode the model's outputs.
  PictureFeed(const Graph& model, const vision::PredictorOptions& options, bool is_for_predictor);

  /// The picture fills the whole of a fixed batch.
  Tensor input_for(const vision::ImageView& picture) const;
  /// Set if the model is known to do a vision task, and not merely guessed to.
  const std::optional<vision::PredictorOptions>& predictor() const { return predictor_; }

 private:
  vision::Sampler sampler_;
  std::optional<vision::PredictorOptions> predictor_;
  std::unique_ptr<const Engine> sampling_;
};

}  // namespace kiln::calibration
