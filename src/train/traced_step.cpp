#include "passes/training.h"
#include "train/call.h"
#include "train/functions.h"
#include "train/operation.h"
#include "train/step.h"
#include "train/tape.h"

namespace kiln::train {
namespace {

/// Makes the gradients parts of one row, which it returns. So one sum checks them all, and they lie as the
/// parameters do. The scheduler has each written in its place.
Variable lay_in_a_row(Variables& gradients) {
  constexpr int64_t kPiece = 4096;  // Lets a long sum be split evenly.
  std::vector<Variable*> parts;
  for (Variable& gradient : gradients) {
    if (gradient) parts.push_back(&gradient);
  }
  // Those of odd sizes go last, where they put no other out of alignment.
  std::ranges::stable_partition(parts,
                                [](const Variable* part) { return element_count(part->shape()) % 8 == 0; });
  Variables flat;
  int64_t length = 0;
  for (const Variable* part : parts) {
    flat.push_back(call("reshape", {*part}, {element_count(part->shape())}));
    length += flat.back().shape()[0];
  }
  flat.push_back(filled(flat[0].site(), DType::F32, {kPiece - length % kPiece}, 0));
  Variable row = call("concat", flat, {0});
  int64_t start = 0;
  for (Variable* part : parts) {
    const int64_t end = start + element_count(part->shape());
    const Variable own =
        call("reshape", {call("slice", {row}, {0, std::exchange(start, end), end, 1})}, part->shape());
    *part = call("cast", {own}, {static_cast<int64_t>(part->dtype())});
  }
  return row;
}

}  // namespace

Variables parameter_gradients(const Optimizer& optimizer, const Variables& results, const Variable& seed) {
  Variables wanted = optimizer.parameters();
  std::erase_if(wanted, [](const Variable& parameter) { return !parameter.requires_grad(); });
  const Variable& loss = results.at(0);
  insist(is_float(loss.dtype()) && element_count(loss.shape()) == 1, "the loss must be one float, but is {}",
         loss.text());
  const auto scaled = [&] {
    return operate("seed", {seed, loss.detached()}, [](const Values& in) {
      return ops::reshape(ops::cast(in[0], in[1].dtype()), in[1].shape());
    });
  };
  const Variables found = gradients(loss, wanted, seed ? scaled() : seed);
  insist(std::ranges::count(found, Variable()) < std::ssize(found),
         "the loss depends on no parameter of the optimizer that requires a gradient");
  Variables listed;
  auto next = found.begin();
  for (const Variable& parameter : optimizer.parameters())
    listed.push_back(parameter.requires_grad() ? *next++ : Variable());
  return listed;
}

TracedStep::TracedStep(Site& site, const UserFunction& function, const Variables& arguments,
                       Optimizer* optimizer, bool mixed, int64_t width)
    : checks_overflow(mixed && optimizer != nullptr) {
  Trace trace(site, Trace::Kind::Step);
  const auto value_of = [](const Variable& variable) { return std::get<Value>(variable.content()); };
  Variables stand_ins;
  for (const Variable& argument : arguments) stand_ins.push_back(trace.argument(argument.type()));
  const Variables results = function(stand_ins);
  result_count = results.size();
  for (const Variable& result : results) graph.outputs.push_back({"a result", value_of(result)});

  Variable factors, check;
  if (optimizer != nullptr) {
    const auto loss_scale = [optimizer, mixed] { return mixed ? optimizer->state().loss_scale : 1; };
    const Variable seed =
        mixed ? trace.fed({}, [=] { return Tensor::from_reals(DType::F32, {}, {loss_scale()}); }) : Variable();
    Variables found = parameter_gradients(*optimizer, results, seed);
    factors = trace.fed({DType::F64, to_shape(optimizer->factors(1).shape())},
                        [=] { return optimizer->factors(loss_scale()); });
    if (mixed) check = call("sum", {lay_in_a_row(found)}, {0});
    optimizer->update(found, factors);
    for (const Variable& gradient : found) updated.push_back(static_cast<bool>(gradient));
    trace.assume([optimizer, revision = optimizer->revision()] { return optimizer->revision() == revision; });
  }
  for (const auto& [variable, value] : trace.assignments()) {
    assigned.push_back(variable);
    graph.outputs.push_back({"a new value", value});
  }
  if (check) graph.outputs.push_back({"the check for overflow", value_of(check)});
  sources = trace.sources();
  assumptions = trace.assumptions();
  for (const Trace::Source& source : sources) graph.inputs.push_back({{}, source.input});

  graph = optimize(std::move(graph), Precision::Fp32);
  if (width > 0) graph = passes::split_long_sums(graph, width, false);
  if (mixed)
    graph = passes::mix_precision(graph,
                                  factors ? graph.inputs[value_of(factors).as<Input>()->index].value : Value());
}

}  // namespace kiln::train
