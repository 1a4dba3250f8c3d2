// The calls that need no engine: versions, errors, text, the log and the doctor.
#include <cstring>
#include <new>

#include "capi/callback.h"
#include "capi/translate.h"
#include "core/log.h"
#include "core/os.h"
#include "runtime/reports.h"

namespace kiln::capi {
namespace {

constexpr const char* kOutOfMemory = "out of memory";

thread_local const char* last_message = "";

kiln_status record(kiln_status status, const char* message) noexcept {
  try {
    last_message = os::thread_text().assign(message).c_str();
  } catch (const std::bad_alloc&) {
    last_message = kOutOfMemory;
  }
  return status;
}

}  // namespace

kiln_status record_current_exception() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return record(static_cast<kiln_status>(error.code()), error.what());
  } catch (const std::bad_alloc&) {
    return record(KILN_ERROR_OUT_OF_MEMORY, kOutOfMemory);
  } catch (const std::length_error&) {
    return record(KILN_ERROR_OUT_OF_MEMORY, kOutOfMemory);
  } catch (const std::filesystem::filesystem_error& error) {
    return record(KILN_ERROR_FILE, error.what());
  } catch (const std::exception& error) {
    return record(KILN_ERROR_INTERNAL, error.what());
  } catch (...) {
    return record(KILN_ERROR_INTERNAL, "an exception of unknown type was thrown");
  }
}

}  // namespace kiln::capi

using namespace kiln::capi;

int32_t kiln_abi_version(void) { return KILN_ABI_VERSION; }

void kiln_version(kiln_string* version) {
  if (version) *version = {KILN_VERSION, std::strlen(KILN_VERSION)};
}

kiln_status kiln_require_abi(int32_t version) {
  return guarded([&] {
    if (version >= 1 && version <= KILN_ABI_VERSION) return;
    kiln::fail(
        kiln::ErrorCode::Unsupported,
        "the program needs version {} of Kiln's ABI, but the native library is Kiln {}, which serves 1 to "
        "{}. Use the library of the release that the program was built with, or a later one.",
        version, KILN_VERSION, KILN_ABI_VERSION);
  });
}

void kiln_last_error(kiln_string* message) {
  if (message) *message = {last_message, std::strlen(last_message)};
}

kiln_status kiln_set_logger(kiln_log_level least, kiln_log_fn callback, void* user, kiln_release_fn release) {
  return guarded([&] {
    kiln::LogSink sink;
    if (callback && (least < KILN_LOG_DEBUG || least > KILN_LOG_WARNING)) {
      kiln::fail(kiln::ErrorCode::InvalidArgument,
                 "a log level must be debug (1), info (2) or warning (3), but is {}", least);
    }
    if (callback) {
      sink = [callback, owned = owned_user(user, release)](kiln::LogLevel level, const std::string& message) {
        const kiln_string text = to_c(message);
        callback(owned.get(), static_cast<kiln_log_level>(level), &text);
      };
    }
    kiln::set_log_sink(std::move(sink), static_cast<kiln::LogLevel>(least));
  });
}

kiln_status kiln_doctor(kiln_text** json) {
  return guarded([&] {
    kiln_text*& result = cleared(json, "json");
    result = new kiln_text{kiln::doctor_json()};
  });
}

kiln_status kiln_text_get(const kiln_text* text, kiln_string* content) {
  return guarded([&] { required(content, "content") = to_c(required(text, "text").content); });
}

void kiln_text_release(kiln_text* text) { delete text; }
