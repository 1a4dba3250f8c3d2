#pragma once

#include "verify/result.h"

namespace kiln::report {

std::string verify_page(const verify::Result& result);

}  // namespace kiln::report
