#pragma once

#include "train/schedule.h"
#include "train/variable.h"

namespace kiln::train {

/// As kiln_optimizer_options.
struct OptimizerOptions {
  enum Kind : int { Sgd = 1, Adam, AdamW };

  Kind kind = Sgd;
  double learning_rate = 1e-3;
  double weight_decay = 0;
  double momentum = 0;
  bool nesterov = false;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double max_gradient_norm = 0;
  Schedule schedule;
};

/// All that a checkpoint must keep of an optimizer.
struct OptimizerState {
  struct Slot {
    int64_t updates = 0;
    Variables moments;  ///< As Optimizer::moment_names(), or none before the first update.
  };

  std::vector<Slot> slots;   ///< By parameter.
  double learning_rate = 0;  ///< Before the schedule.
  int64_t steps = 0;
  double loss_scale = 65536;  ///< For mixed precision.
  int64_t steps_at_scale = 0;
};

/// PyTorch's updates. One thread uses it at a time.
class Optimizer {
 public:
  Optimizer(const Variables& parameters, const OptimizerOptions& options);
  /// More parameters, whose learning rate is `rate_factor` times the optimizer's.
  void add(const Variables& parameters, double rate_factor, double weight_decay);

  const OptimizerOptions& options() const { return options_; }
  const Variables& parameters() const { return parameters_; }
  /// As in PyTorch: momentum_buffer, or exp_avg and exp_avg_sq.
  std::vector<std::string> moment_names() const;
  const OptimizerState& state() const { return state_; }
  /// It has a slot for each parameter, and each moment has that parameter's type and shape.
  void restore(OptimizerState state);
  void set_learning_rate(double rate);
  /// That of the next step, after the schedule.
  double scheduled_rate() const;

  void zero_grad() const;
  /// Updates each parameter that has a grad(), or if it throws, none.
  void step();

  // The parts of a step. `gradients` and `updated` have an entry for each parameter.

  void step(const Variables& gradients);
  /// Gives moments to the parameters that require gradients, on their devices.
  void prepare();
  /// The numbers that change from step to step, as F64.
  Tensor factors(double loss_scale) const;
  /// Assigns the parameters and moments. A gradient may be null.
  void update(const Variables& gradients, const Variable& factors) const;
  void count_step(const std::vector<bool>& updated);
  /// Lowers the loss scale after an overflow, and raises it after many steps with none.
  void rescale(bool overflowed);
  void set_loss_scale(double scale) { state_.loss_scale = scale; }
  /// Changes whenever a traced update() would no longer be right.
  uint64_t revision() const { return revision_; }

 private:
  struct Group {
    double rate_factor;
    double weight_decay;
  };

  OptimizerOptions options_;
  Variables parameters_;
  std::vector<Group> groups_;  ///< By parameter.
  OptimizerState state_;
  uint64_t revision_ = 0;
};

}  // namespace kiln::train
