// Calls that differ between operating systems.
#pragma once

#include <optional>
#include <string>
#include <system_error>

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

/// A string for each thread, freed when the thread ends. Use it for want of a `thread_local` with a destructor,
/// which MinGW runs on memory that it has already freed.
std::string& thread_text();

// MinGW's std::filesystem gets the following wrong. It takes \\server\share for a folder of the current drive,
// follows no links, and knows no devices.

/// The absolute path of something that exists, with its links followed.
Path real_path(const Path& path, std::error_code& error);

/// The same for a path that need not exist.
Path full_path(const Path& path, std::error_code& error);

/// Whether this is a device or a pipe, rather than a place for a file.
bool is_device(const Path& path);

/// Replaces any file at `to`. The error is `permission_denied` if Windows refuses because either is open.
std::error_code rename(const Path& from, const Path& to);

/// True when built for Windows.
extern const bool kWindows;

}  // namespace kiln::os
