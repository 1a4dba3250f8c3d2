// A graph with its layout decided: a list of kernel launches on strided views of buffers.
#pragma once

#include "graph/graph.h"

namespace kiln {

struct Buffer {
  enum Kind { Input, Output, Constant, Scratch };
  Kind kind = Scratch;
  DType dtype = DType::F32;
  Dim elements;
  int port = 0;    ///< For an input or output, its place in the model. These are dense and row-major.
  Value constant;  ///< For a constant, the node whose dense value it holds.
};

/// Strides and the offset count elements. A stride may be zero or negative.
struct View {
  int buffer = -1;
  DType dtype = DType::F32;
  Shape shape;
  Shape strides;
  Dim offset;

  int rank() const { return static_cast<int>(shape.size()); }
};

/// One primitive. It is never a view, a Concat, an Input or a Constant: a copy is a Map with an empty
/// formula. The output overlaps no input, except that a Scatter works in place on its first.
struct Step {
  std::shared_ptr<const Op> op;
  std::string label;
  std::vector<View> inputs;
  View output;

  template <class T>
  const T* as() const {
    return dynamic_cast<const T*>(op.get());
  }
  /// How many of its inputs it reads. The rest are a custom operator's further outputs.
  size_t inputs_read() const;
};

struct Program {
  std::vector<Buffer> buffers;
  std::vector<Step> steps;
  std::vector<View> inputs;
  std::vector<View> outputs;

  /// The constant node that `view` shows whole and in order, or null. A back end packs weights by
  /// building on that node, and loads only the constant buffers that it reads as they are.
  Value constant(const View& view) const;
};

/// Where the model's inputs and outputs lie.
enum class Ports {
  InArena,     ///< An input lasts until it is last read, and an output from when it is first written.
  InputsKept,  ///< The same, but the inputs last throughout, so that a run can be repeated.
  Elsewhere    ///< In the caller's own tensors.
};

/// Gives step numbers, in order, that cut a program into parts.
using Cutter = std::function<std::vector<size_t>(const Program&)>;

/// How a program's memory will be planned.
struct ArenaUse {
  Ports ports = Ports::InArena;
  std::vector<Bindings> shapes;  ///< Those that it must hold, besides the typical one.
  Cutter cuts;                   ///< If set, no step moves from one part to another.
};

/// Chooses each tensor's layout, and turns views and concatenations into strides, except where a
/// copy saves much memory. For that, steps may also leave the graph's order. The program is right for every
/// shape; `typical` only guides the choices.
Program schedule(const Graph& graph, const Bindings& typical, const ArenaUse& use = {});

}  // namespace kiln
