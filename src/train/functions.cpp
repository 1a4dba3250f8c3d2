#include "train/functions.h"

#include "ops/draws.h"
#include "train/call.h"
#include "train/operation.h"
#include "train/random.h"
#include "train/trace.h"

namespace kiln::train {
namespace {

const Functions& all_functions() {
  static const Functions kAll = [] {
    Functions all = arithmetic_functions();
    all.merge(shape_functions());
    all.merge(layer_functions());
    all.merge(loss_functions());
    return all;
  }();
  return kAll;
}

Variable dropout(const Variable& x, double rate) {
  insist(rate >= 0 && rate <= 1, "dropout needs a rate from 0 to 1, not {}", rate);
  insist(is_float(x.dtype()), "dropout needs floats, not {}", x.text());
  if (rate == 0) return x;
  const Variable kept = operate("dropout", {x, random_key(x.site())}, [&](const Values& in) {
    return ops::call(Fn::Less,
                     {ops::number(rate, DType::F32), ops::uniform_draws(in[1], in[0].shape(), DType::F32)});
  });
  return operate("dropout", {x, kept}, [&](const Values& in) {
    const DType dtype = in[0].dtype();
    return ops::call(Fn::Where,
                     {in[1], in[0] * ops::number(rate < 1 ? 1 / (1 - rate) : 0, dtype), ops::scalar(0, dtype)});
  });
}

}  // namespace

int64_t Call::integer(size_t index) const {
  insist(index < integers.size(), "it needs at least {} integers, but has {}", index + 1, integers.size());
  return integers[index];
}

double Call::real(size_t index) const {
  insist(index < reals.size(), "it needs at least {} reals, but has {}", index + 1, reals.size());
  return reals[index];
}

int Call::axis(size_t index, std::optional<int> rank) const {
  const int64_t count = rank.value_or(x().rank()), given = integer(index);
  insist(given >= -count && given < count, "there is no axis {} among {}", given, count);
  return static_cast<int>(given < 0 ? given + count : given);
}

DType promoted(DType a, DType b) {
  if (a == b || b == DType::Bool) return a;
  if (a == DType::Bool) return b;
  if (is_float(a) != is_float(b)) return is_float(a) ? a : b;
  if (!is_float(a)) return DType::I64;
  return size_of(a) == size_of(b) ? DType::F32 : size_of(a) > size_of(b) ? a : b;
}

Value total(const Value& x) {
  return x.rank() == 0 ? x : ops::reshape(ops::reduce(Reduce::Sum, x, row_major_order(x.rank())), {});
}

Value per_channel(const Value& vector, const Value& x) {
  insist(x.rank() >= 2, "the input needs a batch axis and a channel axis");
  insist(vector.rank() == 1 && example_of(vector.dim(0)) == example_of(x.dim(1)),
         "axis 1 has {} channels, but a tensor with one element for each is {}", x.dim(1),
         to_text(vector.shape()));
  Shape line(x.rank() - 1, 1);
  line[0] = vector.dim(0);
  return ops::reshape(vector, line);
}

int64_t example_of(const Dim& size) {
  return size.is_constant() ? size.constant() : size.evaluate(Trace::current()->example());
}

Variable call(std::string_view function, const Variables& operands, const Extents& integers,
              const std::vector<double>& reals) {
  const auto require_operands = [&](size_t fewest, size_t most) {
    insist(operands.size() >= fewest && operands.size() <= most, "{} cannot take {} operands", function,
           operands.size());
  };
  if (function == "detach" || function == "dropout") {
    require_operands(1, 1);
    return function == "detach" ? operands[0].detached()
                                : dropout(operands[0], Call{{}, integers, reals}.real(0));
  }
  const auto found = all_functions().find(function);
  insist(found != all_functions().end(), "there is no function '{}'", function);
  const Function& entry = found->second;
  require_operands(entry.fewest_operands, entry.most_operands);
  return operate(function, operands,
                 [&](const Values& stand_ins) { return entry.define({stand_ins, integers, reals}); });
}

Variable filled(Site& site, DType dtype, const Extents& shape, double value) {
  check_holdable(dtype, shape.size());
  element_count(shape);
  Array one = Array::upload(site, Tensor::from_reals(dtype, {}, {value}));
  one.view = one.view.broadcast_to(shape);
  return {site, one};
}

}  // namespace kiln::train
