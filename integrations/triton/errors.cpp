#include "errors.h"

#include <new>

namespace kiln::triton {
namespace {

api::ErrorCode code_for(ErrorCode code) {
  switch (code) {
    case ErrorCode::InvalidArgument:
    case ErrorCode::InvalidModel: return api::ErrorCode::InvalidArgument;
    case ErrorCode::File: return api::ErrorCode::NotFound;
    case ErrorCode::Unsupported: return api::ErrorCode::Unsupported;
    case ErrorCode::OutOfMemory: return api::ErrorCode::Unavailable;
    default: return api::ErrorCode::Internal;
  }
}

OwnedError own(api::Error* error) { return {error, api::TRITONSERVER_ErrorDelete}; }

void write_log(api::LogLevel level, const char* message, const std::source_location& where) {
  own(api::TRITONSERVER_LogMessage(level, where.file_name(), static_cast<int>(where.line()), message));
}

}  // namespace

void check(api::Error* error) {
  if (const OwnedError owned = own(error))
    throw Error(ErrorCode::Internal, api::TRITONSERVER_ErrorMessage(owned.get()));
}

void check(kiln_status status) {
  if (status == KILN_OK) return;
  kiln_string message{};
  kiln_last_error(&message);
  throw Error(static_cast<ErrorCode>(status), std::string(message.data, message.size));
}

void log_failure(api::Error* error, std::source_location where) noexcept {
  if (const OwnedError owned = own(error))
    write_log(api::LogLevel::Error, api::TRITONSERVER_ErrorMessage(owned.get()), where);
}

void log(api::LogLevel level, const std::string& message, std::source_location where) noexcept {
  write_log(level, message.c_str(), where);
}

OwnedError to_triton(const std::exception_ptr& failure) noexcept {
  if (!failure) return own(nullptr);
  try {
    std::rethrow_exception(failure);
  } catch (const Error& error) {
    return own(api::TRITONSERVER_ErrorNew(code_for(error.code()), error.what()));
  } catch (const std::bad_alloc&) {
    return own(api::TRITONSERVER_ErrorNew(api::ErrorCode::Unavailable, "the host ran out of memory"));
  } catch (const std::exception& error) {
    return own(api::TRITONSERVER_ErrorNew(api::ErrorCode::Internal, error.what()));
  }
}

}  // namespace kiln::triton
