#include "train/clipping.h"

#include "train/call.h"
#include "train/functions.h"
#include "train/operation.h"

namespace kiln::train {

Variable joint_norm(const Variables& tensors) {
  const NoGrad no_grad;
  Variables sums;
  for (const Variable& tensor : tensors) {
    sums.push_back(operate("norm", {tensor}, [](const Values& in) {
      const Value x = ops::cast(in[0], DType::F32);
      return ops::reshape(total(x * x), {1});
    }));
  }
  return operate("norm", sums,
                 [](const Values& parts) { return ops::call(Fn::Sqrt, {total(ops::concat(parts, 0))}); });
}

Variable clipping_factor(const Variable& norm, double most) {
  return operate("clipping", {norm}, [&](const Values& in) {
    const Value ratio = ops::number(most, DType::F32) / (in[0] + ops::scalar(1e-6, DType::F32));
    return ops::call(Fn::Min, {ratio, ops::scalar(1, DType::F32)});
  });
}

double clip_gradients(const Variables& variables, double most) {
  insist(most > 0, "the largest norm must be positive, but is {}", most);
  Variables owners, gradients;
  for (const Variable& variable : variables) {
    if (!variable.grad() || std::ranges::count(owners, variable) > 0) continue;
    owners.push_back(variable);
    gradients.push_back(variable.grad());
  }
  if (owners.empty()) return 0;
  const Variable norm = joint_norm(gradients), factor = clipping_factor(norm, most);
  for (Variable& gradient : gradients) gradient = call("mul", {gradient, factor});
  for (size_t i = 0; i < owners.size(); ++i) owners[i].set_grad(gradients[i]);
  return norm.read().to_reals()[0];
}

}  // namespace kiln::train
