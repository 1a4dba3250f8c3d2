// A function, its gradient and an optimizer's update as one program.
//
// A run writes new values beside the old ones, and the variables then change over to them. So a step that
// fails, or overflows in mixed precision, has changed nothing.
#pragma once

#include <list>

#include "train/optimizer.h"
#include "train/trace.h"

namespace kiln::train {

/// As kiln_step_options.
struct StepOptions {
  Precision precision = Precision::Default;
  int optimization_level = 0;
};

/// For each parameter, the gradient of the first result times `seed`, or null. A null seed is 1.
Variables parameter_gradients(const Optimizer& optimizer, const Variables& results, const Variable& seed);

/// A traced step, ready to be scheduled.
struct TracedStep {
  /// Its outputs are the results, then the assigned variables, and in mixed precision a sum of the gradients.
  Graph graph;
  std::vector<Trace::Source> sources;
  Variables assigned;
  std::vector<bool> updated;  ///< By parameter.
  std::vector<std::function<bool()>> assumptions;
  size_t result_count = 0;
  bool checks_overflow = false;

  /// `width` is Workshop::width(), and `optimizer` may be null.
  TracedStep(Site& site, const UserFunction& function, const Variables& arguments, Optimizer* optimizer,
             bool mixed, int64_t width);
};

/// One thread uses it at a time.
class CompiledStep {
 public:
  /// With no optimizer, it only computes the function.
  CompiledStep(std::shared_ptr<Optimizer> optimizer, const StepOptions& options);

  Variables run(const UserFunction& function, const Variables& arguments);

 private:
  struct Variant {
    Site* site;
    TracedStep traced;
    size_t argument_count;
    std::unique_ptr<Routine> routine;
    std::vector<Array> supplied;  ///< By source, for arguments and feeds.
    std::vector<Array> results;   ///< And the check for overflow.

    bool serves(const Variables& arguments) const;
  };

  Variables run_eagerly(const UserFunction& function, const Variables& arguments) const;
  Variant& variant_for(const UserFunction& function, const Variables& arguments);
  Site& site_for(const Variables& arguments) const;
  /// False if the gradients overflowed.
  bool launch(Variant& variant, const Variables& arguments);

  std::shared_ptr<Optimizer> optimizer_;
  StepOptions options_;
  std::list<Variant> variants_;       ///< The latest first.
  std::map<Variable, Array> spares_;  ///< Where each assigned variable's next value goes.
};

}  // namespace kiln::train
