#include "calibration/histogram.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <tuple>

namespace kiln::calibration {

void Histogram::add(std::span<const float> values) {
  const double scale = largest_ > 0 ? kBins / static_cast<double>(largest_) : 0;
  for (const float value : values) {
    const double place = std::abs(value) * scale;
    if (value == 0) {
      ++zeros_;
    } else {
      ++counts_[place < kBins ? static_cast<size_t>(place) : kBins - 1];
    }
  }
}

float Histogram::percentile(double percent) const {
  const auto total = static_cast<double>(std::accumulate(counts_.begin(), counts_.end(), zeros_));
  double may_clip = total * (100 - percent) / 100;
  for (size_t bins = kBins; bins > 0; --bins) {
    may_clip -= static_cast<double>(counts_[bins - 1]);
    if (may_clip < 0) return end_of(bins);
  }
  // Nearly all are zero, so the few that are not are all that the tensor has to say.
  return largest_;
}

// Times the number of values. The clipped ones join the last bin, and each level spreads its own values evenly
// over those of its bins that have any.
double Histogram::divergence(size_t bins, size_t levels, double clipped) const {
  constexpr double kUnseen = 1e-3;
  const auto wanted = [&](size_t bin) {
    return static_cast<double>(counts_[bin]) + (bin + 1 == bins ? clipped : 0);
  };
  double sum = 0;
  for (size_t level = 0; level < levels; ++level) {
    const size_t first = level * bins / levels;
    const size_t last = (level + 1) * bins / levels;
    double count = 0;
    double used = 0;
    for (size_t bin = first; bin < last; ++bin) {
      count += static_cast<double>(counts_[bin]);
      used += wanted(bin) > 0 ? 1 : 0;
    }
    for (size_t bin = first; bin < last; ++bin) {
      if (wanted(bin) > 0) sum += wanted(bin) * std::log(wanted(bin) * used / std::max(count, kUnseen));
    }
  }
  return sum;
}

float Histogram::least_divergent(size_t levels) const {
  size_t best = kBins;
  double least = std::numeric_limits<double>::infinity();
  double clipped = 0;
  for (size_t bins = kBins; bins >= levels; --bins) {
    const double lost = divergence(bins, levels, clipped);
    if (lost < least) std::tie(least, best) = std::pair(lost, bins);
    clipped += static_cast<double>(counts_[bins - 1]);
  }
  return end_of(best);
}

}  // namespace kiln::calibration
