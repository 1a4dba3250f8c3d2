#include "train/step.h"

#include <cmath>

#include "core/log.h"
#include "train/call.h"
#include "train/operation.h"
#include "train/random.h"

namespace kiln::train {
namespace {

Array array_for(Site& site, const Value& value) {
  return Array::empty(site, value.dtype(), evaluate(value.shape()));
}

void copy_dense(const Array& from, const Array& to) {
  if (!from.is_dense(row_major_order(from.view.rank()))) return from.copy_to(to.view);
  if (from.byte_size() > 0) from.site->workshop->copy_bytes(to.view.data, from.view.data, from.byte_size());
}

/// Keeps the dense form, so that the next run finds it at the same address.
Array dense_elements(const Variable& variable) {
  const Array present = variable.array();
  Array dense = present.row_major();
  if (dense.memory != present.memory) variable.set_array(dense);
  return dense;
}

std::vector<void*> addresses_of(const std::vector<Array>& arrays) {
  std::vector<void*> addresses;
  addresses.reserve(arrays.size());
  for (const Array& array : arrays) addresses.push_back(array.view.data);
  return addresses;
}

}  // namespace

CompiledStep::CompiledStep(std::shared_ptr<Optimizer> optimizer, const StepOptions& options)
    : optimizer_(std::move(optimizer)), options_(options) {
  insist(options.precision >= Precision::Default && options.precision <= Precision::Fp16,
         "a step's precision is fp32, tf32 or fp16");
  insist(options.optimization_level >= 0 && options.optimization_level <= 2,
         "the optimization level must be 0, 1 or 2, not {}", options.optimization_level);
}

Variables CompiledStep::run(const UserFunction& function, const Variables& arguments) {
  if (const Trace* trace = Trace::current())
    fail(ErrorCode::InvalidArgument, "cannot run a compiled step inside {}", trace->purpose());
  insist(!optimizer_ || !modes().no_grad, "cannot take a training step with gradients off");
  if (modes().anomalies) return run_eagerly(function, arguments);
  if (optimizer_) optimizer_->prepare();
  Variant& variant = variant_for(function, arguments);

  const RandomState random = random_state();
  const double loss_scale = optimizer_ ? optimizer_->state().loss_scale : 1;
  try {
    // After an overflow, the same step is taken again with half the scale.
    while (!launch(variant, arguments)) {
      set_random_state(random);
      insist(optimizer_->state().loss_scale > 1,
             "the gradients are not finite in mixed precision, even with no loss scale; find the cause with "
             "the anomaly mode, or train in tf32");
      optimizer_->rescale(true);
    }
  } catch (const Error&) {
    set_random_state(random);
    if (optimizer_) optimizer_->set_loss_scale(loss_scale);
    throw;
  }
  if (variant.traced.checks_overflow) optimizer_->rescale(false);
  if (optimizer_) optimizer_->count_step(variant.traced.updated);

  Variables results;
  for (const Array& result : std::span(variant.results).first(variant.traced.result_count)) {
    const Array own = Array::empty(*variant.site, result.view.dtype, result.view.shape);
    copy_dense(result, own);
    results.emplace_back(*variant.site, own);
  }
  return results;
}

Variables CompiledStep::run_eagerly(const UserFunction& function, const Variables& arguments) const {
  Variables given;
  for (const Variable& argument : arguments) given.push_back(argument.detached());
  Variables results = function(given);
  if (optimizer_) optimizer_->step(parameter_gradients(*optimizer_, results, {}));
  for (Variable& result : results) result = result.detached();
  return results;
}

bool CompiledStep::Variant::serves(const Variables& arguments) const {
  const auto fits = [&](const Variable& argument, const Array& place) {
    const Array given = argument.array();
    return given.site == site && given.view.dtype == place.view.dtype && given.view.shape == place.view.shape;
  };
  return arguments.size() == argument_count &&
         std::ranges::equal(arguments, std::span(supplied).first(argument_count), fits) &&
         std::ranges::all_of(traced.assumptions, [](const auto& holds) { return holds(); });
}

Site& CompiledStep::site_for(const Variables& arguments) const {
  insist(optimizer_ || !arguments.empty(), "a step needs an argument or an optimizer");
  const Variable& first = optimizer_ ? optimizer_->parameters()[0] : arguments[0];
  for (const Variable& argument : arguments) {
    insist(&argument.site() == &first.site(),
           "a step needs its tensors on one device, but has {} and the argument {}; move one of them",
           first.text(), argument.text());
  }
  return first.site();
}

CompiledStep::Variant& CompiledStep::variant_for(const UserFunction& function, const Variables& arguments) {
  constexpr size_t kMostVariants = 8;
  const auto known =
      std::ranges::find_if(variants_, [&](const Variant& variant) { return variant.serves(arguments); });
  if (known != variants_.end()) {
    variants_.splice(variants_.begin(), variants_, known);
    return variants_.front();
  }
  Site& site = site_for(arguments);
  const Precision precision = site.device->precision_for(options_.precision);
  const bool mixed = precision == Precision::Fp16;
  Variant variant{
      &site, {site, function, arguments, optimizer_.get(), mixed, site.workshop->width()}, arguments.size()};
  const TracedStep& traced = variant.traced;
  // Kernels for Fp16 would clamp an overflow, and so hide it.
  const CompileOptions compiling{.precision = mixed ? site.device->precision_for(Precision::Tf32) : precision,
                                 .optimization_level = options_.optimization_level,
                                 .deterministic = true};
  try {
    variant.routine = site.workshop->compile(schedule(traced.graph, {}, {Ports::Elsewhere}), compiling);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::OutOfMemory) throw;
    // Each routine has its own memory for activations, which does not come from the cache.
    variants_.clear();
    site.memory.shrink_to(0);
    variant.routine = site.workshop->compile(schedule(traced.graph, {}, {Ports::Elsewhere}), compiling);
  }
  log(LogLevel::Info, "compiled a step of {} kernels", variant.routine->kernel_count());
  for (const Trace::Source& source : traced.sources)
    variant.supplied.push_back(source.variable ? Array() : array_for(site, source.input));
  for (size_t i = 0; i < traced.result_count; ++i)
    variant.results.push_back(array_for(site, traced.graph.outputs[i].value));
  if (traced.checks_overflow) variant.results.push_back(array_for(site, traced.graph.outputs.back().value));

  variants_.push_front(std::move(variant));
  if (variants_.size() > kMostVariants) variants_.pop_back();
  std::erase_if(spares_, [&](const auto& entry) {
    return std::ranges::count(variants_.front().traced.assigned, entry.first) == 0;
  });
  return variants_.front();
}

bool CompiledStep::launch(Variant& variant, const Variables& arguments) {
  Site& site = *variant.site;
  const TracedStep& traced = variant.traced;
  std::vector<Array> inputs;
  for (const auto& [input, variable, feed] : traced.sources) {
    const size_t index = inputs.size();
    const Array& place = inputs.emplace_back(variable ? dense_elements(variable) : variant.supplied[index]);
    if (index < arguments.size()) copy_dense(arguments[index].array(), place);
    if (const Tensor fed = feed ? feed() : Tensor(); fed.size() > 0)
      site.workshop->upload(place.view.data, fed.data(), fed.byte_size());
  }
  std::vector<void*> outputs = addresses_of(variant.results);
  auto next = outputs.begin() + static_cast<ptrdiff_t>(traced.result_count);
  for (const Variable& variable : traced.assigned) {
    Array& spare = spares_[variable];
    // Someone may still be reading the value before last.
    if (spare.site != &site || spare.memory.use_count() != 1)
      spare = Array::empty(site, variable.dtype(), variable.shape());
    next = outputs.insert(next, spare.view.data) + 1;
  }
  variant.routine->run(addresses_of(inputs), outputs);
  if (traced.checks_overflow && !std::isfinite(variant.results.back().download().to_reals()[0])) return false;
  for (const Variable& variable : traced.assigned) {
    Array& spare = spares_[variable];
    variable.set_array(std::exchange(spare, variable.array()));
  }
  return true;
}

}  // namespace kiln::train
