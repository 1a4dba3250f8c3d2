// How ONNX says each primitive.
#pragma once

#include "core/error.h"
#include "graph/graph.h"
#include "ops/attribute.h"
#include "ops/ops.h"

namespace kiln::onnx {

/// One ONNX node. Its inputs may be new primitives, which are spelt in turn; a null one is left out.
struct Spelling {
  std::string op;  ///< If it is empty, the one input is an equivalent to spell instead.
  Values inputs;
  std::vector<Attribute> attributes = {};
  int opset = 0;            ///< The first that has it, where that matters.
  size_t output_index = 0;  ///< The outputs before it are not read.

  static Spelling as(const Value& equivalent) { return {{}, {equivalent}}; }

  Spelling& integer(std::string name, int64_t value);
  Spelling& integers(std::string name, Extents values);
  Spelling& real(std::string name, double value);
  Spelling& text(std::string name, std::string value);
  Spelling& since(int first_opset);
};

/// What a spelling may depend on, beside its node.
struct ExportContext {
  const Graph& graph;
  UseCounts uses;
  int opset;

  /// Whether a reader may take the node's work over.
  bool has_one_use(const Value& value) const { return !uses.contains(value) || uses.at(value) == 1; }
};

/// Gives each function of a formula a node of its own, as the functions below expect.
Graph split_formulas(const Graph& graph);

/// For any node but an Input or a Constant. Throws Unsupported for one that cannot be written.
Spelling spell(const Value& value, const ExportContext& context);

// Each of these gives nothing for a node that is not of its family.

/// Several primitives that are one operator in ONNX, such as a convolution and its bias.
std::optional<Spelling> spell_idiom(const Value& value, const ExportContext& context);
std::optional<Spelling> spell_function(const Value& value, const ExportContext& context);
std::optional<Spelling> spell_movement(const Value& value, const ExportContext& context);
std::optional<Spelling> spell_rows(const Value& value, const ExportContext& context);
std::optional<Spelling> spell_window(const Value& value, const ExportContext& context);

/// The function of a Map node.
std::optional<Fn> function_of(const Value& value);
/// Sizes as an I64 vector.
Value size_list(const Shape& sizes);
Value axis_list(const std::vector<int>& axes);
/// Whether runtimes have arithmetic for it. They lack it for bool, for short integers and for unsigned ones.
bool has_arithmetic(DType dtype);
Spelling reduction_spelling(const Value& reduced, bool keeps_axes, const ExportContext& context);

}  // namespace kiln::onnx
