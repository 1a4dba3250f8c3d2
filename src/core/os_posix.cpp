#include <dlfcn.h>
#include <link.h>
#include <sched.h>

#include <algorithm>
#include <cstdlib>

#include "core/cpu_quota.h"
#include "core/os.h"

namespace kiln::os {
namespace {

/// The file that holds this code; empty if that is the program itself.
const char* own_library() {
  Dl_info info{};
  link_map* map = nullptr;
  const bool found = dladdr1(&kWindows, &info, reinterpret_cast<void**>(&map), RTLD_DL_LINKMAP) != 0;
  return found && map ? map->l_name : "";
}

}  // namespace

const bool kWindows = false;

void* Library::symbol(const char* name) const { return handle ? dlsym(handle, name) : nullptr; }

Library load_library(const Path& path) {
  if (void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) return {handle, {}};
  const char* reason = dlerror();
  return {nullptr, reason ? reason : "the loader gave no reason"};
}

Path library_folder() {
  std::error_code ignored;
  const char* library = own_library();
  return std::filesystem::weakly_canonical(*library ? library : "/proc/self/exe", ignored).parent_path();
}

void pin_library() {
  if (const char* library = own_library(); *library) dlopen(library, RTLD_NOW | RTLD_NOLOAD | RTLD_NODELETE);
}

int allowed_cores() {
  const int quota = cores_in_quota();
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) != 0) return quota;
  return quota > 0 ? std::min(quota, CPU_COUNT(&cores)) : CPU_COUNT(&cores);
}

std::optional<Path> cache_folder() {
  if (const auto folder = environment("XDG_CACHE_HOME"); folder && folder->starts_with('/')) return *folder;
  if (const auto home = environment("HOME")) return Path(*home) / ".cache";
  return std::nullopt;
}

std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);
  if (!value || !*value) return std::nullopt;
  return value;
}

std::string& thread_text() {
  thread_local std::string text;
  return text;
}

Path real_path(const Path& path, std::error_code& error) { return std::filesystem::canonical(path, error); }

Path full_path(const Path& path, std::error_code& error) {
  const Path absolute = std::filesystem::absolute(path, error);
  return error ? Path() : std::filesystem::weakly_canonical(absolute, error);
}

bool is_device(const Path& path) {
  std::error_code ignored;
  return std::filesystem::is_other(path, ignored);
}

std::error_code rename(const Path& from, const Path& to) {
  std::error_code error;
  std::filesystem::rename(from, to, error);
  return error;
}

}  // namespace kiln::os
