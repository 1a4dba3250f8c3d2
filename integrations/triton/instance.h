#pragma once

#include <cstdint>
#include <span>

#include "model.h"
#include "request.h"
#include "runner.h"
#include "triton_api.h"

namespace kiln::triton {

/// One of a model's instances, which serves a batch at a time on its device's engine.
class Instance {
 public:
  Instance(api::Instance* handle, Model& model);

  /// Answers and releases every request. If it throws, it has done neither for any, and they remain Triton's.
  void execute(std::span<api::Request* const> handles);

 private:
  void answer(const Run& run, uint64_t start) const noexcept;

  api::Instance* handle_;
  const Interface& served_;
  Runner runner_;
};

}  // namespace kiln::triton
