// Spells reshapes and concatenations so that the scheduler can make strides of them.
#include <algorithm>

#include "passes/editing.h"
#include "passes/passes.h"
#include "passes/patterns.h"

namespace kiln::passes {
namespace {

/// If `fine` only splits the axes of `coarse`, or adds axes of size 1, the axes that each one becomes.
std::optional<std::vector<std::vector<int>>> pieces_of(const Shape& coarse, const Shape& fine) {
  std::vector<std::vector<int>> pieces(coarse.size());
  int next = 0;
  for (size_t axis = 0; axis < coarse.size(); ++axis) {
    const bool is_last = axis + 1 == coarse.size();
    Dim covered = 1;
    for (; next < std::ssize(fine) && (covered != coarse[axis] || is_last); ++next) {
      covered = covered * fine[next];
      pieces[axis].push_back(next);
    }
    if (covered != coarse[axis]) return std::nullopt;
  }
  return coarse.empty() ? std::nullopt : std::optional(pieces);
}

// PyTorch's attention joins the batch to the heads, transposes, and parts them again.
Rule split_before_transpose() {
  const Pattern x = any();
  const Pattern transposed = single_use(op<Transpose>({op<Reshape>({x})}));
  return {op<Reshape>({transposed}), [=](const Match& m) -> std::optional<Value> {
            const Shape& fine = m.root().shape();
            const auto pieces = pieces_of(m[transposed].shape(), fine);
            if (!pieces || element_count(fine) == 0) return std::nullopt;
            const std::vector<int>& permutation = m[transposed].as<Transpose>()->permutation;
            Shape shape;
            std::vector<int> order(fine.size());
            for (int axis = 0; axis < std::ssize(permutation); ++axis) {
              for (const int piece : (*pieces)[std::ranges::find(permutation, axis) - permutation.begin()]) {
                order[piece] = static_cast<int>(shape.size());
                shape.push_back(fine[piece]);
              }
            }
            return ops::transpose(ops::reshape(m[x], shape), order);
          }};
}

bool treats_rows_alike(const Value& value) {
  const auto is_row = [](const Value& operand) { return operand.rank() <= 1; };
  return value.as<MatMul>() && value.rank() == 2 &&
         std::ranges::all_of(std::span(value->inputs).subspan(2), is_row);
}

// Gemm takes matrices, so exporters flatten the leading axes around it, which may need a copy.
Rule unflatten_rows() {
  const Pattern product = single_use(Pattern(treats_rows_alike));
  return {op<Reshape>({product}), [=](const Match& m) -> std::optional<Value> {
            Values inputs = m[product]->inputs;
            Shape shape = m.root().shape();
            if (!inputs[0].as<Reshape>() || shape.size() < 3 || shape.back() != m[product].dim(1) ||
                shape.back() == 0)
              return std::nullopt;
            shape.back() = inputs[0].dim(1);
            inputs[0] = ops::reshape(inputs[0].input(0), shape);
            Value unflattened = recompute(m.root(), m[product]->op, inputs);
            unflattened->label = m[product]->label;
            return unflattened;
          }};
}

/// The operand of a Concat that is exactly `slice` of it, seen through any reshape of the later axes.
std::optional<Value> piece_at(const Value& whole, const Slice& slice, int uses) {
  const Value& joined = whole.as<Reshape>() ? whole.input(0) : whole;
  const Concat* concat = joined.as<Concat>();
  if (!concat || concat->axis != slice.axis || std::ssize(joined->inputs) != uses) return std::nullopt;
  Shape shape = whole.shape();
  if (!std::equal(shape.begin(), shape.begin() + slice.axis + 1, joined.shape().begin())) return std::nullopt;
  shape[slice.axis] = slice.length;
  Dim start;
  for (const Value& piece : joined->inputs) {
    if (start == slice.start && piece.dim(slice.axis) == slice.length) return ops::reshape(piece, shape);
    start = start + piece.dim(slice.axis);
  }
  return std::nullopt;
}

// A detector joins boxes to scores at each scale, joins the scales, and parts boxes from scores again.
Rule slice_of_joined_parts() {
  const Pattern joined = op<Concat>();
  return {op<Slice>({joined}), [=](const Match& m) -> std::optional<Value> {
            const Slice& slice = *m.root().as<Slice>();
            if (slice.step != 1 || slice.axis == m[joined].as<Concat>()->axis) return std::nullopt;
            Values parts;
            for (const Value& whole : m[joined]->inputs) {
              const std::optional<Value> part = piece_at(whole, slice, use_count(m.uses(), m[joined]));
              if (!part) return std::nullopt;
              parts.push_back(*part);
            }
            return ops::concat(parts, m[joined].as<Concat>()->axis);
          }};
}

// Each layer can then apply the function itself.
Rule function_of_joined_layers() {
  const Pattern joined = single_use(op<Concat>());
  return {op<Map>({joined}), [=](const Match& m) -> std::optional<Value> {
            Values parts;
            for (const Value& part : m[joined]->inputs) {
              const Value& layer = part.as<Reshape>() ? part.input(0) : part;
              if (!layer.as<Fusable>() || use_count(m.uses(), layer) != 1 || use_count(m.uses(), part) != 1 ||
                  part->constant || part.dtype() != m.root().dtype()) {
                return std::nullopt;
              }
              parts.push_back(ops::reshape(make_node(m.root()->op, {layer}), part.shape()));
            }
            return ops::concat(parts, m[joined].as<Concat>()->axis);
          }};
}

}  // namespace

Graph untangle_views(const Graph& graph) {
  return apply_rules(graph, {split_before_transpose(), unflatten_rows(), slice_of_joined_parts(),
                             function_of_joined_layers()});
}

}  // namespace kiln::passes
