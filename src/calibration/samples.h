// Calibration data, which is read a sample at a time.
#pragma once

#include "calibration/folder.h"
#include "calibration/options.h"
#include "calibration/picture_feed.h"

namespace kiln::calibration {

class Samples {
 public:
  /// The options must outlive it. There is at least one sample.
  Samples(const Source& source, const Options& options);

  size_t size() const;
  /// Whatever these throw for a sample names it.
  void with_inputs(size_t index, const std::function<void(std::span<const NamedInput>)>& use) const;
  void with_picture(size_t index, const std::function<void(const vision::ImageView&)>& use) const;
  /// Set if the samples are pictures, and the model does a vision task.
  std::optional<vision::PredictorOptions> predictor() const {
    return feed_ ? feed_->predictor() : std::nullopt;
  }

 private:
  void naming(size_t index, const std::function<void()>& body) const;

  const Options& options_;
  Listing listing_;
  std::optional<PictureFeed> feed_;
};

}  // namespace kiln::calibration
