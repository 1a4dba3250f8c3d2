#include "train/optimizer.h"

#include <cmath>

#include "train/call.h"
#include "train/clipping.h"
#include "train/functions.h"
#include "train/operation.h"
#include "train/trace.h"

namespace kiln::train {
namespace {

/// Each parameter's part of Optimizer::factors(), which come after one that undoes the loss scale.
enum Factor { kStepSize, kSecondCorrection, kDecay, kFactorCount };

void insist_on_rate(std::string_view what, double value) {
  insist(value >= 0 && std::isfinite(value), "{} cannot be {}", what, value);
}

void check_options(const OptimizerOptions& options) {
  insist(options.kind >= OptimizerOptions::Sgd && options.kind <= OptimizerOptions::AdamW,
         "there is no kind of optimizer {}", static_cast<int>(options.kind));
  insist_on_rate("the learning rate", options.learning_rate);
  insist_on_rate("epsilon", options.epsilon);
  insist_on_rate("the largest gradient norm", options.max_gradient_norm);
  for (const auto& [what, value] :
       {std::pair("the momentum", options.momentum), {"beta1", options.beta1}, {"beta2", options.beta2}})
    insist(value >= 0 && value < 1, "{} must be at least 0 and below 1, but is {}", what, value);
  insist(!options.nesterov || options.momentum > 0, "Nesterov's method needs a momentum");
  options.schedule.check();
}

/// Returns the new parameter, and then the new moments.
Values updated(const OptimizerOptions& options, double weight_decay, Value weights, Value gradient,
               std::span<const Value> moments, const Value& factors) {
  const auto of = [&](double value) { return ops::scalar(value, weights.dtype()); };
  const auto factor = [&](Factor which) { return ops::reshape(ops::slice(factors, 0, which, 1), {}); };
  if (weight_decay > 0 && options.kind == OptimizerOptions::AdamW) {
    weights = weights * factor(kDecay);
  } else if (weight_decay > 0) {
    gradient = gradient + weights * of(weight_decay);
  }
  if (moments.empty()) return {weights - gradient * factor(kStepSize)};
  if (options.kind == OptimizerOptions::Sgd) {
    const Value velocity = moments[0] * of(options.momentum) + gradient;
    return {weights -
                (options.nesterov ? gradient + velocity * of(options.momentum) : velocity) * factor(kStepSize),
            velocity};
  }
  const Value first = moments[0] + (gradient - moments[0]) * of(1 - options.beta1);
  const Value second = moments[1] * of(options.beta2) + gradient * gradient * of(1 - options.beta2);
  const Value scale = ops::call(Fn::Sqrt, {second}) / factor(kSecondCorrection) + of(options.epsilon);
  return {weights - first / scale * factor(kStepSize), first, second};
}

}  // namespace

Optimizer::Optimizer(const Variables& parameters, const OptimizerOptions& options) : options_(options) {
  check_options(options);
  state_.learning_rate = options.learning_rate;
  add(parameters, 1, options.weight_decay);
}

void Optimizer::add(const Variables& parameters, double rate_factor, double weight_decay) {
  insist_on_rate("the weight decay", weight_decay);
  insist_on_rate("a factor of the learning rate", rate_factor);
  insist(!parameters.empty(), "an optimizer needs at least one parameter");
  Variables all = parameters_;
  for (const Variable& parameter : parameters) {
    parameter.array();
    insist(parameter.dtype() == DType::F32 || parameter.dtype() == DType::F64,
           "a parameter must be float32 or float64, but one is {}", parameter.text());
    insist(!parameter.has_history(), "an operation computed the parameter {}; detach it first",
           parameter.text());
    insist(std::ranges::count(all, parameter) == 0, "the optimizer already has the parameter {}",
           parameter.text());
    all.push_back(parameter);
  }
  parameters_ = std::move(all);
  groups_.resize(parameters_.size(), {rate_factor, weight_decay});
  state_.slots.resize(parameters_.size());
  ++revision_;
}

std::vector<std::string> Optimizer::moment_names() const {
  if (options_.kind != OptimizerOptions::Sgd) return {"exp_avg", "exp_avg_sq"};
  return options_.momentum > 0 ? std::vector<std::string>{"momentum_buffer"} : std::vector<std::string>();
}

void Optimizer::restore(OptimizerState state) {
  state_ = std::move(state);
  ++revision_;
}

void Optimizer::set_learning_rate(double rate) {
  insist_on_rate("the learning rate", rate);
  state_.learning_rate = rate;
}

double Optimizer::scheduled_rate() const { return state_.learning_rate * options_.schedule.at(state_.steps); }

void Optimizer::zero_grad() const {
  for (const Variable& parameter : parameters_) parameter.set_grad({});
}

void Optimizer::step() {
  Variables gradients;
  for (const Variable& parameter : parameters_) gradients.push_back(parameter.grad());
  step(gradients);
}

void Optimizer::step(const Variables& gradients) {
  if (const Trace* trace = Trace::current())
    fail(ErrorCode::InvalidArgument, "cannot step an optimizer inside {}; return the loss instead",
         trace->purpose());
  std::vector<bool> moved;
  for (const Variable& gradient : gradients) moved.push_back(static_cast<bool>(gradient));
  const auto first = std::ranges::find(moved, true);
  insist(first != moved.end(), "no parameter of the optimizer has a gradient; run backward on the loss first");
  prepare();
  update(gradients, {gradients[first - moved.begin()].site(), factors(1)});
  count_step(moved);
}

void Optimizer::prepare() {
  const size_t count = moment_names().size();
  for (size_t i = 0; i < parameters_.size(); ++i) {
    const Variable& parameter = parameters_[i];
    Variables& moments = state_.slots[i].moments;
    for (const Variable& moment : moments) moment.move_to(parameter.site());
    while (moments.size() < count && (parameter.requires_grad() || parameter.grad())) {
      moments.push_back(filled(parameter.site(), parameter.dtype(), parameter.shape(), 0));
      ++revision_;
    }
  }
}

Tensor Optimizer::factors(double loss_scale) const {
  const double scheduled = scheduled_rate();
  std::vector<double> numbers{1 / loss_scale};
  for (size_t i = 0; i < parameters_.size(); ++i) {
    const double rate = scheduled * groups_[i].rate_factor,
                 count = static_cast<double>(state_.slots[i].updates) + 1;
    const double first_correction =
        options_.kind == OptimizerOptions::Sgd ? 1 : 1 - std::pow(options_.beta1, count);
    numbers.insert(numbers.end(), {rate / first_correction, std::sqrt(1 - std::pow(options_.beta2, count)),
                                   1 - rate * groups_[i].weight_decay});
  }
  return Tensor::from_reals(DType::F64, {std::ssize(numbers)}, numbers);
}

void Optimizer::update(const Variables& gradients, const Variable& factors) const {
  const NoGrad no_grad;
  std::map<DType, Variable> typed;
  const auto factors_as = [&](DType dtype) {
    Variable& converted = typed[dtype];
    if (!converted) converted = call("cast", {factors}, {static_cast<int64_t>(dtype)});
    return converted;
  };
  Variable gain = call("select", {factors_as(DType::F32)}, {0, 0});
  if (options_.max_gradient_norm > 0) {
    Variables present = gradients;
    std::erase(present, Variable());
    gain = call("mul",
                {gain, clipping_factor(call("mul", {joint_norm(present), gain}), options_.max_gradient_norm)});
  }

  std::vector<std::pair<Variable, Variable>> changes;
  // The last layer's gradient is the first to be ready, so a compiled step can free it soonest.
  for (size_t i = parameters_.size(); i-- > 0;) {
    if (!gradients[i]) continue;
    Variables targets = state_.slots[i].moments;
    targets.insert(targets.begin(), parameters_[i]);
    Variables operands = targets;
    operands.insert(operands.end(), {gradients[i], gain, factors_as(parameters_[i].dtype())});
    const Variables results = operate_all("the optimizer's update", operands, [&](const Values& in) {
      const size_t count = targets.size();
      const Value own = ops::slice(in[count + 2], 0, static_cast<int64_t>(1 + i * kFactorCount), kFactorCount);
      const Value gradient = in[count] * ops::cast(in[count + 1], in[0].dtype());
      return updated(options_, groups_[i].weight_decay, in[0], gradient, std::span(in).subspan(1, count - 1),
                     own);
    });
    for (size_t j = 0; j < targets.size(); ++j) changes.emplace_back(targets[j], results[j]);
  }
  for (const auto& [target, value] : changes) target.assign(value);
}

void Optimizer::count_step(const std::vector<bool>& updated) {
  for (size_t i = 0; i < updated.size(); ++i) state_.slots[i].updates += updated[i] ? 1 : 0;
  ++state_.steps;
}

void Optimizer::rescale(bool overflowed) {
  constexpr int64_t kStepsBeforeRaising = 2000;
  if (!overflowed && ++state_.steps_at_scale < kStepsBeforeRaising) return;
  state_.loss_scale = std::min(state_.loss_scale * (overflowed ? 0.5 : 2), 0x1p24);
  state_.steps_at_scale = 0;
}

}  // namespace kiln::train
