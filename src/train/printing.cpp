#include "train/printing.h"

#include "ops/host.h"
#include "train/trace.h"

namespace kiln::train {
namespace {

std::string element_text(const TensorView& one) {
  const Tensor element(one.dtype, {}, one.data, nullptr);
  if (one.dtype == DType::Bool) return element.to_integers()[0] != 0 ? "true" : "false";
  if (one.dtype == DType::U64) return std::to_string(element.elements<uint64_t>()[0]);
  return is_float(one.dtype) ? fmt::format("{:.5g}", element.to_reals()[0])
                             : std::to_string(element.to_integers()[0]);
}

/// `ends` elements are shown at each end of an axis.
std::string nested_text(const TensorView& view, int axis, int64_t ends) {
  if (axis == view.rank()) return element_text(view);
  const std::string separator = axis + 1 == view.rank() ? ", " : ",\n" + std::string(axis + 1, ' ');
  std::string text = "[";
  for (int64_t i = 0; i < view.shape[axis]; ++i) {
    if (i == ends && view.shape[axis] - ends > ends) {
      text += separator + "...";
      i = view.shape[axis] - ends;
    }
    text += (i > 0 ? separator : "") + nested_text(host::sliced(view, axis, i, 1), axis + 1, ends);
  }
  return text + "]";
}

}  // namespace

std::string printed(const Variable& variable) {
  constexpr int64_t kMostShownWhole = 1000;
  const std::string heading = variable.text() + (variable.requires_grad() ? ", requires a gradient" : "");
  if (Trace::current() != nullptr) return heading + "\n(traced)";
  const Tensor tensor = variable.read();
  if (tensor.size() == 0) return heading + "\n[]";
  return heading + "\n" + nested_text(tensor.view(), 0, tensor.size() <= kMostShownWhole ? kMostShownWhole : 3);
}

}  // namespace kiln::train
