#include "train/call.h"
#include "train/functions.h"
#include "train/operation.h"

namespace kiln::train {

// Training is several operations, so that history keeps their small results and no large one between them.
Variable batch_norm(const Variable& x, const BatchNormTensors& tensors, bool training, double momentum,
                    double epsilon) {
  constexpr std::string_view kName = "batch_norm";
  if (!training) {
    return operate(kName, {x, tensors.scale, tensors.shift, tensors.mean, tensors.variance},
                   [&](const Values& in) {
                     per_channel(in[1], in[0]);
                     return ops::batch_norm(in[0], in[1], in[2], in[3], in[4], static_cast<float>(epsilon));
                   });
  }
  std::vector<int> axes;
  Dim count = 1;
  const Variable mean = operate(kName, {x, tensors.scale}, [&](const Values& in) {
    per_channel(in[1], in[0]);
    insist(in[0].dtype() == in[1].dtype(), "the input must have the layer's type");
    axes = row_major_order(in[0].rank());
    axes.erase(axes.begin() + 1);
    for (const int axis : axes) count = count * in[0].dim(axis);
    insist(example_of(count) > 1,
           "training needs more than one value in each channel; use a larger batch, or evaluation mode");
    return ops::reduce(Reduce::Mean, in[0], axes);
  });
  // The variance is least at the mean, so its gradient through the mean is zero.
  const Variable variance = operate(kName, {x, mean.detached()}, [&](const Values& in) {
    const Value centred = in[0] - in[1];
    return ops::reduce(Reduce::Mean, centred * centred, axes);
  });
  const Variable slope = operate(kName, {variance, tensors.scale}, [&](const Values& in) {
    return per_channel(in[1], in[0]) / ops::call(Fn::Sqrt, {in[0] + ops::scalar(epsilon, in[0].dtype())});
  });
  const Variable offset = operate(kName, {mean, slope, tensors.shift},
                                  [](const Values& in) { return per_channel(in[2], in[0]) - in[0] * in[1]; });
  Variable y = operate(kName, {x, slope, offset}, [](const Values& in) { return in[0] * in[1] + in[2]; });

  const NoGrad no_grad;
  const Variables running =
      operate_all(kName, {tensors.mean, tensors.variance, mean, variance}, [&](const Values& in) {
        const DType dtype = in[0].dtype();
        const auto blended = [&](const Value& old, const Value& seen) {
          return old + (ops::reshape(seen, old.shape()) - old) * ops::number(momentum, dtype);
        };
        return Values{blended(in[0], in[2]),
                      blended(in[1], in[3] * ops::count(count, dtype) / ops::count(count - 1, dtype))};
      });
  tensors.mean.assign(running[0]);
  tensors.variance.assign(running[1]);
  return y;
}

}  // namespace kiln::train
