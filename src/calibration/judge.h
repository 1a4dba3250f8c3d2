// Measures how much of FP32's result a less exact build loses. docs/precision.md defines the measures.
#pragma once

#include "calibration/samples.h"

namespace kiln::calibration {

class Judge {
 public:
  /// Uses the task's measure if there is one, and if FP32 finds something in the samples. They must outlive it.
  static std::unique_ptr<Judge> make(const Source& source, const Samples& samples);
  /// Uses the relative output error, and only ever takes a quick look.
  static std::unique_ptr<Judge> glancing_at_outputs(const Source& source, const Samples& samples);
  /// Uses the task's measure, and only ever takes a quick look. Null where make() would use the output error.
  static std::unique_ptr<Judge> glancing_at_task(const Source& source, const Samples& samples);
  virtual ~Judge() = default;

  virtual std::string measure() const = 0;
  /// Never NaN. A quick look uses only a few of the samples.
  virtual double loss(const Source& trial, bool quick) const = 0;
};

/// A trial on the CPU, which needs no compiler, and which rounds to FP16 wherever a GPU would.
Source judged_trial_of(const Source& source, Precision precision);

}  // namespace kiln::calibration
