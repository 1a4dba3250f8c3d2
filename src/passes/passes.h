// The graph passes, in the order of the pipeline. Each returns an equivalent graph, in linear time.
#pragma once

#include "core/precision.h"
#include "graph/graph.h"

namespace kiln::passes {

/// BatchNorm becomes x * a + b.
Graph expand_batch_norms(const Graph& graph);

/// Nodes that apply one primitive to the same operands become one.
Graph merge_duplicates(const Graph& graph);

/// Removes arithmetic, views, padding and concatenation that do nothing or that a neighbour can do.
Graph simplify(const Graph& graph);

/// Finds SiLU, GELU and small powers.
Graph recognize_activations(const Graph& graph);

/// Finds layer and RMS normalisation, with their squares already written as products.
Graph recognize_normalizations(const Graph& graph);

Graph recognize_attention(const Graph& graph);

/// A product of dequantised operands becomes a product of their levels, and tensors stay levels between them.
Graph make_integer_products(const Graph& graph);

/// Moves a constant scale for each channel into the weights before it, and adds up successive biases.
Graph fold_scales(const Graph& graph);

/// A product of 8-bit integers that is then cast to F32 becomes a product of floats.
Graph multiply_bytes_as_floats(const Graph& graph);

/// Floats that are quantised to 8 bits and cast straight back stay floats. So does NaN among them.
Graph skip_byte_casts(const Graph& graph);

/// Joins the Maps that are a function of one tensor alone, such as a bias and its activation.
Graph fuse_unary_chains(const Graph& graph);

/// Makes a Map with one run-time operand the epilogue of that operand.
Graph fuse_unary_epilogues(const Graph& graph);

/// Rewrites the reshapes and concatenations that would need a copy, or keep a function from its layer.
Graph untangle_views(const Graph& graph);

/// Joins each Map with the Maps that only it uses.
Graph fuse_chains(const Graph& graph);

/// Makes a Map the epilogue of an operand that only it uses.
Graph fuse_epilogues(const Graph& graph);

/// Stores the tensors between matrix products as F16. Formulas still compute in FP32. A layer that is
/// listed as Fp32 or Tf32 reads and writes F32.
Graph store_as_fp16(const Graph& graph, const LayerPrecisions& layers = {});

}  // namespace kiln::passes
