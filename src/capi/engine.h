#pragma once

#include <deque>

#include "capi/calibration.h"
#include "capi/translate.h"
#include "runtime/engine.h"

namespace kiln::capi {

/// Owns the arrays that a kiln_tensor_info points to.
class PortRecord {
 public:
  PortRecord(const PortInfo& port, const Bindings& opt) : port_(port), opt_shape_(evaluate(port.shape, opt)) {
    for (const Dim& dim : port.shape) {
      shape_.push_back(dim.is_constant() ? dim.constant() : -1);
      texts_.push_back(dim.is_constant() ? "" : dim.text());
    }
    for (const std::string& text : texts_) dim_names_.push_back(to_c(text));
  }
  PortRecord(const PortRecord&) = delete;

  kiln_tensor_info info() const {
    return {to_c(port_.name),
            static_cast<kiln_dtype>(port_.dtype),
            static_cast<int32_t>(shape_.size()),
            shape_.data(),
            dim_names_.data(),
            opt_shape_.data()};
  }

 private:
  const PortInfo& port_;
  Extents shape_;
  Extents opt_shape_;
  std::vector<std::string> texts_;
  std::vector<kiln_string> dim_names_;
};

template <class Range>
const auto& entry_at(const Range& entries, int32_t index, std::string_view kind) {
  if (index < 0 || index >= std::ssize(entries)) {
    fail(ErrorCode::InvalidArgument, "there is no {} {}: the model has {}", kind, index, entries.size());
  }
  return *std::next(entries.begin(), index);
}

/// `kind` is "input", "output" or "weight".
std::vector<NamedInput> tensors_from_c(const kiln_named_tensor* tensors, size_t count, std::string_view kind);

}  // namespace kiln::capi

struct kiln_engine {
  explicit kiln_engine(std::shared_ptr<const kiln::Engine> loaded);

  std::shared_ptr<const kiln::Engine> engine;
  std::deque<kiln::capi::PortRecord> inputs;
  std::deque<kiln::capi::PortRecord> outputs;
  std::deque<kiln::capi::PortRecord> weights;
  std::vector<kiln::KernelChoice> kernels;
  kiln::capi::CalibrationView calibration{engine->source().options};
};

namespace kiln::capi {

inline const Engine& engine_of(const kiln_engine* handle) { return *required(handle, "engine").engine; }

}  // namespace kiln::capi
