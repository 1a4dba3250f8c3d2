// A tensor's magnitudes over all the samples, and where to clip them.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace kiln::calibration {

class Histogram {
 public:
  /// No value may pass `largest` by more than rounding.
  explicit Histogram(float largest) : largest_(largest) {}

  void add(std::span<const float> values);
  /// The magnitude that this percentage of the values do not pass.
  float percentile(double percent) const;
  /// The magnitude at which clipping to that many levels above zero loses the least information: the
  /// Kullback-Leibler divergence of the quantised distribution from the clipped one is least.
  float least_divergent(size_t levels) const;

 private:
  static constexpr size_t kBins = 2048;

  float end_of(size_t bins) const { return largest_ * (static_cast<float>(bins) / kBins); }
  double divergence(size_t bins, size_t levels, double clipped) const;

  float largest_;
  std::vector<int64_t> counts_ = std::vector<int64_t>(kBins);
  int64_t zeros_ = 0;  ///< They are exact at any scale, so they are kept out of the bins.
};

}  // namespace kiln::calibration
