#include <fmt/format.h>
#include <windows.h>

#include <bit>

#include "core/os.h"

namespace kiln::os {
namespace {

/// The longest path or environment variable, in characters.
constexpr DWORD kLongestText = 32768;

std::string narrow(std::wstring_view text) {
  std::string result(text.size() * 3, '\0');
  result.resize(WideCharToMultiByte(CP_UTF8, 0, text.data(), static_cast<int>(text.size()), result.data(),
                                    static_cast<int>(result.size()), nullptr, nullptr));
  return result;
}

std::string describe(DWORD error) {
  wchar_t text[512];
  const DWORD flags =
      FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK;
  const DWORD length = FormatMessageW(flags, nullptr, error, 0, text, std::size(text), nullptr);
  return fmt::format("{}(error {})", narrow({text, length}), error);
}

HMODULE own_module(DWORD flags) {
  HMODULE module = nullptr;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | flags, reinterpret_cast<LPCWSTR>(&kLongestText),
                     &module);
  return module;
}

}  // namespace

const bool kWindows = true;

void* Library::symbol(const char* name) const {
  return handle ? reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(handle), name)) : nullptr;
}

Library load_library(const Path& path) {
  // A library given by its full path finds its own dependencies beside it.
  const DWORD flags = path.is_absolute() ? LOAD_WITH_ALTERED_SEARCH_PATH : 0;
  const Path native = Path(path).make_preferred();
  if (HMODULE module = LoadLibraryExW(native.c_str(), nullptr, flags)) return {module, {}};
  const DWORD error = GetLastError();
  return {nullptr, fmt::format("{}: {}", to_utf8(path), describe(error))};
}

Path library_folder() {
  std::wstring name(kLongestText, L'\0');
  const HMODULE module = own_module(GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT);
  name.resize(GetModuleFileNameW(module, name.data(), kLongestText));
  return Path(name).parent_path();
}

void pin_library() { own_module(GET_MODULE_HANDLE_EX_FLAG_PIN); }

int allowed_cores() {
  DWORD_PTR process = 0;
  DWORD_PTR system = 0;
  return GetProcessAffinityMask(GetCurrentProcess(), &process, &system) ? std::popcount(process) : 0;
}

std::optional<Path> cache_folder() {
  if (const auto folder = environment("LOCALAPPDATA")) return path_from_utf8(*folder);
  return std::nullopt;
}

std::optional<std::string> environment(const char* name) {
  const std::string_view ascii = name;
  const std::wstring wide(ascii.begin(), ascii.end());
  std::wstring value(kLongestText, L'\0');
  const DWORD length = GetEnvironmentVariableW(wide.c_str(), value.data(), kLongestText);
  if (length == 0 || length >= kLongestText) return std::nullopt;
  return narrow({value.data(), length});
}

}  // namespace kiln::os
