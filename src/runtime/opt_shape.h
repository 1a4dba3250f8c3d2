#pragma once

#include "runtime/signature.h"

namespace kiln {

/// The sizes to specialise and tune for: those in `shapes`, and a plausible guess for the rest. If no guess
/// passes the guards, it is one that at least leaves no tensor empty, unless an input's values decide a
/// shape; failing that, this throws.
Bindings choose_opt_bindings(const Graph& graph, std::span<const NamedShape> shapes);

}  // namespace kiln
