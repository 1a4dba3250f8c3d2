#pragma once

#include "train/variable.h"

namespace kiln::train {

/// This thread's settings.
struct Modes {
  bool no_grad = false;    ///< Results get no history.
  bool anomalies = false;  ///< The first operation or gradient that gives NaN throws InvalidArgument.
};

Modes& modes();

/// Turns gradients off while it lives.
class NoGrad {
 public:
  NoGrad() : previous_(std::exchange(modes().no_grad, true)) {}
  ~NoGrad() { modes().no_grad = previous_; }
  NoGrad(const NoGrad&) = delete;
  NoGrad& operator=(const NoGrad&) = delete;

 private:
  bool previous_;
};

/// Builds an operation's results on stand-ins for its operands. It is called once, at once.
using Definition = std::function<Values(const Values& operands)>;

/// Applies an operation to one or more operands on one device. A fault in the definition or the data throws
/// InvalidArgument, which gives `name` and the operands' shapes. History keeps only the operands and the
/// results, so a gradient computes again whatever else it needs.
Variables operate_all(std::string_view name, const Variables& operands, const Definition& define);
Variable operate(std::string_view name, const Variables& operands,
                 const std::function<Value(const Values& operands)>& define);

/// A copy on another device, through which gradients flow; or `x` itself if it is there.
Variable transfer(const Variable& x, Site& site);

}  // namespace kiln::train
