#pragma once

#include "report/html.h"
#include "verify/result.h"

namespace kiln::report {

/// Both sides' overlays, small and embedded, with what each found. Class maps also get their differences.
Html side_by_side(const verify::WorstPicture& worst);

}  // namespace kiln::report
