// Runs the model in FP32 over the samples, and looks at the tensors between its layers.
#pragma once

#include "calibration/samples.h"
#include "runtime/probes.h"

namespace kiln::calibration {

class Observer {
 public:
  /// It looks at the model's float inputs, the probes' tensors and `quantized`. The arguments must outlive it.
  Observer(const Source& source, const Samples& samples, std::span<const Probe> probes,
           std::span<const std::string> quantized);

  /// Each tensor's least and greatest finite value, or zero. Throws InvalidArgument for NaN in an input, and
  /// for NaN or infinity in a tensor that is to be quantised.
  TensorRanges extremes() const;
  /// Those of the tensors that are to be quantised, by the options' method.
  TensorRanges ranges(const TensorRanges& extremes, const Options& options) const;

 private:
  /// Called with the tensor's place in `tensors_`, for several tensors at once.
  using Look = std::function<void(size_t tensor, std::span<const float> values)>;

  /// Calls `after` once it has looked at each sample.
  void observe(std::string_view stage, const Look& look, const std::function<void()>& after) const;

  const Source& source_;
  const Samples& samples_;
  std::set<std::string> quantized_;
  std::vector<std::string> tensors_;  ///< The model's inputs, and then the engine's last outputs.
  std::shared_ptr<const Engine> engine_;
};

}  // namespace kiln::calibration
