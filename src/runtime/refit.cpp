#include "runtime/refit.h"

#include <algorithm>
#include <cstring>

#include "core/error.h"
#include "core/log.h"

namespace kiln {
namespace {

const PortInfo* refittable(const Engine& engine, const std::string& name) {
  const auto found = std::ranges::lower_bound(engine.weights(), name, {}, &PortInfo::name);
  return found != engine.weights().end() && found->name == name ? &*found : nullptr;
}

onnx::Weights stored_weights(const Source& source) { return onnx::read_weights(source.model, source.reading); }

[[noreturn]] void refuse_fixed(const std::string& name) {
  fail(ErrorCode::InvalidArgument,
       "'{}' cannot be refitted, because its value shaped the kernels; load the new model instead", name);
}

void check_fits(const PortInfo& weight, DType dtype, const Extents& shape) {
  if (dtype == weight.dtype && shape == evaluate(weight.shape)) return;
  fail(ErrorCode::InvalidArgument, "weight '{}' must be {} {}, but is {} {}", weight.name, weight.dtype,
       to_text(weight.shape), dtype, to_text(shape));
}

bool same(const Tensor& a, const Tensor& b) {
  if (a.dtype() != b.dtype() || a.shape() != b.shape()) return false;
  return a.size() == 0 || std::memcmp(a.data(), b.data(), a.byte_size()) == 0;
}

Source with_replaced(const Engine& engine, const onnx::Weights& replacements) {
  Source source = engine.source().with_weights(replacements);
  CalibrationRecord& record = source.options.calibration;
  record.accuracy = {};
  record.is_stale = !source.options.ranges.empty();
  if (record.is_stale && engine.precision() == Precision::Int8) {
    log(LogLevel::Warning,
        "the INT8 scales of '{}' are stale: they were found with the weights that this refit replaces; "
        "calibrate again, unless the new weights are close to the old",
        source.reading.source);
  }
  return source;
}

}  // namespace

Source refitted(const Engine& engine, std::span<const NamedInput> weights) {
  onnx::Weights replacements;
  for (const NamedInput& given : weights) {
    const PortInfo* weight = refittable(engine, given.name);
    if (!weight && stored_weights(engine.source()).contains(given.name)) refuse_fixed(given.name);
    if (!weight) fail(ErrorCode::InvalidArgument, "the model has no weight named '{}'", given.name);
    check_fits(*weight, given.dtype, given.shape);
    const TensorView view = given.checked_view(fmt::format("weight '{}'", given.name));
    if (!replacements.try_emplace(given.name, view.dtype, view.shape, view.data, nullptr).second) {
      fail(ErrorCode::InvalidArgument, "weight '{}' is given twice", given.name);
    }
  }
  return with_replaced(engine, replacements);
}

Source refitted(const Engine& engine, const Source& other) {
  const onnx::Weights own = stored_weights(engine.source());
  const std::string& file = other.reading.source;
  onnx::Weights replacements;
  for (const auto& [name, tensor] : stored_weights(other)) {
    const auto old = own.find(name);
    if (const PortInfo* weight = refittable(engine, name)) {
      check_fits(*weight, tensor.dtype(), tensor.shape());
      replacements.emplace(name, tensor);
    } else if (old == own.end()) {
      fail(ErrorCode::InvalidArgument, "'{}' has the weight '{}', and the engine's model has none of that name",
           file, name);
    } else if (!same(old->second, tensor)) {
      refuse_fixed(name);
    }
  }
  for (const PortInfo& weight : engine.weights()) {
    if (!replacements.contains(weight.name))
      fail(ErrorCode::InvalidArgument, "'{}' has no weight named '{}'", file, weight.name);
  }
  return with_replaced(engine, replacements);
}

}  // namespace kiln
