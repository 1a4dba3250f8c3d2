// Optimizers and compiled steps.
#include "capi/sized.h"
#include "capi/variable.h"
#include "train/step.h"

using namespace kiln;
using namespace kiln::capi;

struct kiln_step {
  train::CompiledStep step;
};

namespace {

constexpr StructName kOptimizerOptionsName{"kiln_optimizer_options", "kiln_optimizer_options_init"};
constexpr StructName kStepOptionsName{"kiln_step_options", "kiln_step_options_init"};
constexpr kiln_step_options kDefaultStepOptions{.struct_size = sizeof(kiln_step_options)};

kiln_optimizer_options default_optimizer_options() {
  const train::OptimizerOptions own;
  return {.struct_size = sizeof(kiln_optimizer_options),
          .learning_rate = own.learning_rate,
          .beta1 = own.beta1,
          .beta2 = own.beta2,
          .epsilon = own.epsilon};
}

train::OptimizerOptions optimizer_options_from_c(const kiln_optimizer_options* options) {
  const kiln_optimizer_options given =
      widened(&required(options, "options"), kOptimizerOptionsName, default_optimizer_options());
  return {static_cast<train::OptimizerOptions::Kind>(given.kind),
          given.learning_rate,
          given.weight_decay,
          given.momentum,
          given.nesterov != 0,
          given.beta1,
          given.beta2,
          given.epsilon,
          given.max_gradient_norm,
          {static_cast<train::Schedule::Kind>(given.schedule), given.warmup_steps, given.schedule_steps,
           given.schedule_factor}};
}

train::Optimizer& optimizer_of(const kiln_optimizer* handle) {
  return *required(handle, "optimizer").optimizer;
}

}  // namespace

kiln_status kiln_optimizer_options_init(kiln_optimizer_options* options, size_t size) {
  return guarded([&] { initialize(options, size, default_optimizer_options(), kOptimizerOptionsName); });
}

kiln_status kiln_optimizer_create(const kiln_optimizer_options* options, const kiln_variable* const* parameters,
                                  size_t count, kiln_optimizer** optimizer) {
  return guarded([&] {
    kiln_optimizer*& result = cleared(optimizer, "optimizer");
    result = new kiln_optimizer{std::make_shared<train::Optimizer>(
        variables_from_c(parameters, count, "parameters"), optimizer_options_from_c(options))};
  });
}

void kiln_optimizer_release(kiln_optimizer* optimizer) { delete optimizer; }

kiln_status kiln_optimizer_add(kiln_optimizer* optimizer, const kiln_variable* const* parameters, size_t count,
                               double rate_factor, double weight_decay) {
  return guarded([&] {
    optimizer_of(optimizer).add(variables_from_c(parameters, count, "parameters"), rate_factor, weight_decay);
  });
}

kiln_status kiln_optimizer_zero_grad(kiln_optimizer* optimizer) {
  return guarded([&] { optimizer_of(optimizer).zero_grad(); });
}

kiln_status kiln_optimizer_step(kiln_optimizer* optimizer) {
  return guarded([&] { optimizer_of(optimizer).step(); });
}

kiln_status kiln_optimizer_get_info(const kiln_optimizer* optimizer, kiln_optimizer_info* info) {
  return guarded([&] {
    const train::Optimizer& own = optimizer_of(optimizer);
    const train::OptimizerState& state = own.state();
    fill(
        info,
        {sizeof(kiln_optimizer_info), state.steps, state.learning_rate, own.scheduled_rate(), state.loss_scale},
        {"kiln_optimizer_info"});
  });
}

kiln_status kiln_optimizer_set_learning_rate(kiln_optimizer* optimizer, double rate) {
  return guarded([&] { optimizer_of(optimizer).set_learning_rate(rate); });
}

kiln_status kiln_step_options_init(kiln_step_options* options, size_t size) {
  return guarded([&] { initialize(options, size, kDefaultStepOptions, kStepOptionsName); });
}

kiln_status kiln_step_create(kiln_optimizer* optimizer, const kiln_step_options* options, kiln_step** step) {
  return guarded([&] {
    kiln_step*& result = cleared(step, "step");
    const kiln_step_options given =
        options != nullptr ? widened(options, kStepOptionsName, kDefaultStepOptions) : kDefaultStepOptions;
    result = new kiln_step{{optimizer != nullptr ? optimizer->optimizer : nullptr,
                            {static_cast<Precision>(given.precision), given.optimization_level}}};
  });
}

void kiln_step_release(kiln_step* step) { delete step; }

kiln_status kiln_step_run(kiln_step* step, kiln_train_function function, void* user,
                          const kiln_variable* const* arguments, size_t argument_count, kiln_variable** results,
                          size_t result_count) {
  return guarded([&] {
    variables_to_c(results, result_count, [&] {
      return required(step, "step")
          .step.run(function_from_c(function, user, result_count),
                    variables_from_c(arguments, argument_count, "arguments"));
    });
  });
}
