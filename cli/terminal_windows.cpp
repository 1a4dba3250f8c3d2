#include <windows.h>

#include <cstdlib>

#include "terminal.h"

namespace kiln::cli {

void use_utf8_terminal() {
  // The code page belongs to the console, and would outlast this process.
  static const UINT previous = GetConsoleOutputCP();
  if (SetConsoleOutputCP(CP_UTF8)) std::atexit([] { SetConsoleOutputCP(previous); });
}

bool stderr_is_terminal() {
  DWORD mode = 0;
  return GetConsoleMode(GetStdHandle(STD_ERROR_HANDLE), &mode) != 0;
}

}  // namespace kiln::cli
