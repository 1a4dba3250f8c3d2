#pragma once

#include "kiln/kiln.h"
#include "runtime/source.h"

namespace kiln::capi {

/// Writes an INT8 engine's model for other runtimes, whole or not at all.
void export_qdq(const Source& source, kiln_string path);

}  // namespace kiln::capi
