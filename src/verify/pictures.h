// Runs on pictures, and the comparison of their predictions.
#pragma once

#include "verify/options.h"
#include "verify/result.h"
#include "verify/tensors.h"
#include "vision/predictor.h"

namespace kiln::verify {

/// Only a batch of them is in memory at a time.
struct PictureSet {
  std::vector<std::string> names;
  std::function<vision::Image(size_t index)> load;
};

PictureSet pictures_at(const std::vector<Path>& files);

/// Predicts as the options say, but keeps the detections that lie a little under the confidence.
std::vector<vision::Prediction> predict_leniently(const vision::Predictor& predictor,
                                                  std::span<const vision::Image> pictures,
                                                  const Options& options);

/// Calls `visit` with each batch, and the number of its first picture.
void for_each_batch(const PictureSet& pictures, int batch, const Options& options,
                    const std::function<void(size_t first, std::span<const vision::Image>)>& visit);

using PictureReference = std::function<std::vector<vision::Prediction>(size_t, std::span<const vision::Image>)>;

/// Fills Result::samples and Result::worst.
void compare_pictures(const PictureSet& pictures, const PictureReference& reference,
                      const vision::Predictor& candidate, const Options& options, Result& result);

/// What the model itself is given for the picture, or for its middle tile. It has no name.
NamedTensors model_input(const vision::Predictor& predictor, const vision::Image& picture,
                         const Options& options);

}  // namespace kiln::verify
