// The functions that Triton calls. No exception leaves them.
#include <kiln/kiln.hpp>
#include <memory>

#include "errors.h"
#include "instance.h"
#include "model.h"

namespace kiln::triton {
namespace {

template <class Action>
api::Error* guarded(const Action& action) noexcept {
  return to_triton(attempt(action)).release();
}

/// Null if the initialisation failed. Triton finalises a model or an instance even then.
template <class State, class Handle>
State* state_of(Handle* handle, api::Error* (*get)(Handle*, void**)) {
  void* state = nullptr;
  check(get(handle, &state));
  return static_cast<State*>(state);
}

template <class State, class Handle>
void attach(std::unique_ptr<State> state, Handle* handle, api::Error* (*set)(Handle*, void*)) {
  check(set(handle, state.get()));
  state.release();  // NOLINT(bugprone-unused-return-value): finalising deletes it.
}

void check_api_version() {
  uint32_t major = 0;
  uint32_t minor = 0;
  check(api::TRITONBACKEND_ApiVersion(&major, &minor));
  if (major == kApiMajor && minor >= kApiMinor) return;
  throw Error(
      ErrorCode::Unsupported,
      fmt::format("the kiln backend needs backend API {0}.{1} or a later {0}.x, but this Triton has {2}.{3}",
                  kApiMajor, kApiMinor, major, minor));
}

void forward_log(LogLevel level, std::string_view message) {
  const api::LogLevel severity = level == LogLevel::Warning ? api::LogLevel::Warning : api::LogLevel::Verbose;
  if (api::TRITONSERVER_LogIsEnabled(severity)) log(severity, fmt::format("kiln: {}", message));
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

api::Error* TRITONBACKEND_Initialize(api::Backend*) {
  return guarded([] {
    check_api_version();
    set_logger(forward_log, LogLevel::Info);
    log(api::LogLevel::Info, fmt::format("kiln: version {}", version()));
  });
}

api::Error* TRITONBACKEND_Finalize(api::Backend*) {
  return guarded([] { set_logger({}); });
}

api::Error* TRITONBACKEND_ModelInitialize(api::Model* model) {
  return guarded([&] { attach(std::make_unique<Model>(model), model, api::TRITONBACKEND_ModelSetState); });
}

api::Error* TRITONBACKEND_ModelFinalize(api::Model* model) {
  return guarded([&] { delete state_of<Model>(model, api::TRITONBACKEND_ModelState); });
}

api::Error* TRITONBACKEND_ModelInstanceInitialize(api::Instance* instance) {
  return guarded([&] {
    api::Model* model = nullptr;
    check(api::TRITONBACKEND_ModelInstanceModel(instance, &model));
    attach(std::make_unique<Instance>(instance, *state_of<Model>(model, api::TRITONBACKEND_ModelState)),
           instance, api::TRITONBACKEND_ModelInstanceSetState);
  });
}

api::Error* TRITONBACKEND_ModelInstanceFinalize(api::Instance* instance) {
  return guarded([&] { delete state_of<Instance>(instance, api::TRITONBACKEND_ModelInstanceState); });
}

api::Error* TRITONBACKEND_ModelInstanceExecute(api::Instance* instance, api::Request** requests,
                                               uint32_t count) {
  return guarded(
      [&] { state_of<Instance>(instance, api::TRITONBACKEND_ModelInstanceState)->execute({requests, count}); });
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace kiln::triton
