// Errors and log lines, to and from Triton. Inside the backend, a failure is an exception.
#pragma once

#include <fmt/format.h>

#include <exception>
#include <kiln/error.hpp>
#include <memory>
#include <source_location>
#include <string>
#include <utility>

#include "triton_api.h"

namespace kiln::triton {

using OwnedError = std::unique_ptr<api::Error, decltype(&api::TRITONSERVER_ErrorDelete)>;

/// Refuses a configuration or a request.
template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(ErrorCode::InvalidArgument, fmt::format(format, std::forward<Args>(args)...));
}

/// Throws if a call to Triton failed.
void check(api::Error* error);

/// Throws if a call to Kiln's C ABI failed.
void check(kiln_status status);

/// Logs the failure of a call to Triton that no client can be told of.
void log_failure(api::Error* error, std::source_location where = std::source_location::current()) noexcept;

void log(api::LogLevel level, const std::string& message,
         std::source_location where = std::source_location::current()) noexcept;

/// Null for no failure.
OwnedError to_triton(const std::exception_ptr& failure) noexcept;

/// Calls `action`, and returns what it threw.
template <class Action>
std::exception_ptr attempt(const Action& action) noexcept {
  try {
    action();
    return nullptr;
  } catch (...) {
    return std::current_exception();
  }
}

}  // namespace kiln::triton
