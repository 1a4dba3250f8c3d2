#include <fmt/format.h>
#include <windows.h>

#include <bit>
#include <new>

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

/// The standard system category gives its messages in the ANSI code page.
class WindowsErrors final : public std::error_category {
 public:
  const char* name() const noexcept override { return "Windows"; }

  std::string message(int error) const override {
    return is_refusal(error) ? "it is protected, or another program has it open" : describe(error);
  }

  std::error_condition default_error_condition(int error) const noexcept override {
    return is_refusal(error) ? std::errc::permission_denied : std::error_condition(error, *this);
  }

 private:
  static bool is_refusal(int error) { return error == ERROR_ACCESS_DENIED || error == ERROR_SHARING_VIOLATION; }
};

std::error_code last_error() {
  const int error = static_cast<int>(GetLastError());
  static const auto* const category = new WindowsErrors();
  return {error, *category};
}

/// Calls `get(buffer, size)`, which returns the length of the path that it wrote, or 0.
template <class Get>
std::wstring fetch_path(const Get& get) {
  std::wstring text(kLongestText, L'\0');
  const DWORD length = get(text.data(), kLongestText);
  return text.substr(0, length < kLongestText ? length : 0);
}

std::wstring full_name(const Path& path) {
  return fetch_path([&](wchar_t* to, DWORD size) { return GetFullPathNameW(path.c_str(), size, to, nullptr); });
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
  // A library given with its folder finds its own dependencies beside it.
  const bool has_folder = path.has_parent_path();
  const std::wstring name = has_folder ? full_name(path) : path.native();
  // A damaged library would otherwise bring up a dialog box.
  DWORD mode = 0;
  SetThreadErrorMode(SEM_FAILCRITICALERRORS, &mode);
  const HMODULE module = LoadLibraryExW(name.c_str(), nullptr, has_folder ? LOAD_WITH_ALTERED_SEARCH_PATH : 0);
  const DWORD error = GetLastError();
  SetThreadErrorMode(mode, nullptr);
  if (module) return {module, {}};
  return {nullptr, fmt::format("{}: {}", to_utf8(path), describe(error))};
}

Path library_folder() {
  const HMODULE module = own_module(GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT);
  const Path file = fetch_path([&](wchar_t* to, DWORD size) { return GetModuleFileNameW(module, to, size); });
  return file.parent_path();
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

std::string& thread_text() {
  static const DWORD slot = [] {
    pin_library();  // Windows calls back into it as each thread ends.
    return FlsAlloc([](void* text) { delete static_cast<std::string*>(text); });
  }();
  if (void* text = FlsGetValue(slot)) return *static_cast<std::string*>(text);
  auto text = std::make_unique<std::string>();
  if (!FlsSetValue(slot, text.get())) throw std::bad_alloc();
  return *text.release();
}

Path real_path(const Path& path, std::error_code& error) {
  const HANDLE file = CreateFileW(path.c_str(), 0, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
                                  nullptr, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, nullptr);
  error = file == INVALID_HANDLE_VALUE ? last_error() : std::error_code();
  if (error) return {};
  const std::wstring name =
      fetch_path([&](wchar_t* to, DWORD size) { return GetFinalPathNameByHandleW(file, to, size, 0); });
  CloseHandle(file);

  constexpr std::wstring_view kShare = LR"(\\?\UNC\)";
  constexpr std::wstring_view kDrive = LR"(\\?\)";
  if (name.starts_with(kShare)) return LR"(\\)" + name.substr(kShare.size());
  if (name.starts_with(kDrive)) return name.substr(kDrive.size());
  // Some drives, such as RAM disks, cannot name an open file.
  return full_name(path);
}

Path full_path(const Path& path, std::error_code& error) {
  if (Path real = real_path(path, error); !error) return real;
  Path full = full_name(path);
  error = full.empty() ? std::make_error_code(std::errc::invalid_argument) : std::error_code();
  return full;
}

// The full name of NUL is \\.\NUL.
bool is_device(const Path& path) { return full_name(path).starts_with(LR"(\\.\)"); }

std::error_code rename(const Path& from, const Path& to) {
  return MoveFileExW(from.c_str(), to.c_str(), MOVEFILE_REPLACE_EXISTING) ? std::error_code() : last_error();
}

}  // namespace kiln::os
