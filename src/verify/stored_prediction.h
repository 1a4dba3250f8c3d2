// A prediction, as a baseline keeps it. Every later release must read what this one writes.
#pragma once

#include "verify/folder.h"

namespace kiln::verify {

/// Writes STEM.json, whose name it returns, and for a class map STEM.png.
std::string store_prediction(const vision::Prediction& prediction, const std::string& stem,
                             FolderWriter& folder);

/// It has no labels. Throws unless it is for a picture of that size.
vision::Prediction read_prediction(const FolderReader& folder, const std::string& name, vision::Task task,
                                   vision::Size size);

/// JSON has no NaN or infinity, and gives null for either.
float stored_real(const nlohmann::json& json);

}  // namespace kiln::verify
