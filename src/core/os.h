// Calls that differ between operating systems.
#pragma once

#include <optional>
#include <string>

#include "core/files.h"

namespace kiln::os {

/// A shared library that stays loaded until the process ends.
struct Library {
  void* handle = nullptr;
  std::string error;  ///< The loader's reason, when `handle` is null.

  void* symbol(const char* name) const;
};

/// A bare file name is looked for on the loader's path.
Library load_library(const Path& path);

/// The folder that holds Kiln's own library, or the program if Kiln is linked statically.
Path library_folder();

/// Makes unloading Kiln's own library do nothing, for the sake of threads that sleep in its code.
void pin_library();

/// The cores that this process may keep busy; 0 if that is not known.
int allowed_cores();

/// The user's folder for caches, if there is one.
std::optional<Path> cache_folder();

/// UTF-8. An empty variable counts as unset.
std::optional<std::string> environment(const char* name);

/// True when built for Windows.
extern const bool kWindows;

}  // namespace kiln::os
