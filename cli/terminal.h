#pragma once

namespace kiln::cli {

/// Makes the terminal show UTF-8 output properly.
void use_utf8_terminal();

bool stderr_is_terminal();

}  // namespace kiln::cli
