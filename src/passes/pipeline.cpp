#include "passes/pipeline.h"

#include "passes/passes.h"
#include "passes/scalars.h"

namespace kiln {
namespace {

constexpr Graph (*kPipeline[])(const Graph&) = {
    passes::expand_batch_norms,
    passes::merge_duplicates,
    passes::simplify,
    passes::recognize_activations,
    passes::recognize_normalizations,
    passes::recognize_attention,
    passes::make_integer_products,
    passes::fold_scales,
    // After the scales, which would make the weights inexact.
    passes::multiply_bytes_as_floats,
    passes::skip_byte_casts,
    passes::simplify,
    // Each layer takes its own bias and activation first. Otherwise a residual sum would take those of
    // both its branches, and only one branch can have the sum as its epilogue.
    passes::fuse_unary_chains,
    passes::fuse_unary_epilogues,
    passes::untangle_views,
    passes::fuse_chains,
    passes::fuse_epilogues,
};

}  // namespace

Graph optimize(Graph graph, Precision precision, const LayerPrecisions& layers) {
  passes::ScalarTable scalars;
  for (const auto pass : kPipeline) {
    scalars.learn(graph);
    graph = pass(graph);
  }
  return precision == Precision::Fp16 ? passes::store_as_fp16(graph, layers) : graph;
}

}  // namespace kiln
