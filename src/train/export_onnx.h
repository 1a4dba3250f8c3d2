#pragma once

#include "core/files.h"
#include "train/trace.h"

namespace kiln::train {

/// As kiln_export.
struct Export {
  struct Input {
    std::string name;
    Variable example;
    std::vector<std::string> dim_names = {};  ///< None, or one for each axis. An empty one is for a fixed size.
  };

  UserFunction function;
  std::vector<Input> inputs;
  std::vector<std::string> output_names;
  NamedVariables weights = {};
  std::map<std::string, std::string> metadata = {};
};

/// Gives the function as an ONNX model. It is traced once, and again at other sizes of each dynamic axis.
Bytes export_onnx(const Export& model);

}  // namespace kiln::train
