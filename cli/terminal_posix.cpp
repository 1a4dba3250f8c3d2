#include <unistd.h>

#include "terminal.h"

namespace kiln::cli {

// POSIX terminals pass the bytes through.
void use_utf8_terminal() {}

bool stderr_is_terminal() { return isatty(STDERR_FILENO) != 0; }

}  // namespace kiln::cli
