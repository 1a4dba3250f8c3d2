// One way to run a step: source text, and how to launch it for any shape that it serves.
#pragma once

#include <functional>
#include <optional>

#include "passes/program.h"

namespace kiln {
struct CustomCall;
}  // namespace kiln

namespace kiln::cuda {

/// What a pointer argument points to: a constant if there is one, else a buffer, else the fault word.
struct Address {
  Value constant;
  int buffer = -1;
  DType dtype = DType::F32;
  Dim offset;  ///< In elements.
};

/// A tensor as Hopper's copy engine sees it, innermost axis first. It copies swizzled boxes, whose rows
/// have `box_bytes`. FP32 elements are rounded to TF32 on the way.
struct TensorMap {
  /// Makes the rows of a box a run of window positions over width, height and image.
  struct Windows {
    Shape lower_corner;
    Shape upper_corner;
    Extents strides;
  };

  Address address;
  Shape shape;
  Shape strides;  ///< In elements, for each axis but the first.
  int box_bytes = 0;
  Extents box;  ///< For each axis but the first; with windows, one number of rows.
  std::optional<Windows> windows;
};

/// The nanoseconds that a kernel is expected to take at some shape.
using Cost = std::function<double(const Bindings&)>;

struct Kernel {
  std::string function;  ///< Also the stem of its .cu file.
  std::string tactic;    ///< What sets it apart from the step's other candidates.
  std::string source;

  std::vector<TensorMap> maps;
  std::vector<Address> pointers;
  std::vector<Dim> values;

  Dim blocks;
  int threads = 0;
  int shared_bytes = 0;
  Cost cost;  ///< Empty where the cost model has no view.

  /// For a custom operator, this gives the launch and the arguments after the pointers. If there is no
  /// source, its callback runs on the host.
  std::shared_ptr<const CustomCall> custom;

  std::string name() const { return tactic.empty() ? function : function + " " + tactic; }
};

}  // namespace kiln::cuda
