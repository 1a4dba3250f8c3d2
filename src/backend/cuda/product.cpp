#include "backend/cuda/product.h"

#include <algorithm>

#include "ops/ops.h"
#include "passes/strides.h"

namespace kiln::cuda {
namespace {

/// A longer sum of products of levels could pass 32 bits.
constexpr int64_t kDeepestIntegerSum = INT32_MAX / (255 * 128);

std::vector<int> joined(std::vector<int> first, const std::vector<int>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// `operand` is the step's second input, reshaped to `view`, whose axes are listed for each of B's coordinates.
void set_weights(const Task& task, Product& product, const View& view,
                 const std::vector<std::vector<int>>& axes) {
  product.b = task.access(view, axes);
  if (view.dtype == DType::F16 || view.dtype == DType::Q8) product.element = view.dtype;
  product.batches = extent_of(product.fused[0].coordinates[0]);
  product.rows = extent_of(product.fused[0].coordinates[1]);
  product.columns = extent_of(product.fused[0].coordinates[2]);
  product.weights = task.lowering.program().constant(task.step.inputs[1]);
  if (!product.weights || element_count(product.weights.shape()) != element_count(view.shape)) {
    product.weights = {};
    return;
  }
  std::vector<int> order = joined(joined(axes[0], axes[1]), axes[2]);
  for (int axis = 0; axis < view.rank(); ++axis) {
    if (std::ranges::count(order, axis) == 0) order.push_back(axis);
  }
  const Shape arranged{extent_of(product.b.coordinates[0]), extent_of(product.b.coordinates[1]), product.taps,
                       extent_of(along(view, {axes[2].back()}))};
  product.arranged_weights =
      ops::reshape(ops::transpose(ops::reshape(product.weights, view.shape), order), arranged);
  product.arrangement = to_text(view.shape) + to_text(Extents(order.begin(), order.end())) + to_text(arranged);
}

Product describe_matmul(const Task& task, const MatMul& matmul) {
  const View& out = task.step.output;
  const int rank = out.rank();
  const auto stretched = [&](const View& operand) {
    Shape shape = out.shape;
    std::copy(operand.shape.end() - 2, operand.shape.end(), shape.end() - 2);
    return broadcast(operand, shape);
  };
  const View a = stretched(task.step.inputs[0]);
  View b = task.step.inputs[1];
  // Where every batch has the same right operand, the batches are just more rows.
  const bool shared = std::all_of(b.shape.begin(), b.shape.end() - 2, [](const Dim& dim) { return dim == 1; });
  if (!shared) b = stretched(b);
  const std::vector<int> batch = axes_from(0, shared ? 0 : rank - 2);
  std::vector<int> rows = shared ? task.memory_order(a) : std::vector{rank - 2};
  std::erase(rows, rank - 1);

  Product product;
  product.epilogue = matmul.epilogue;
  product.channels = a.shape.back();
  product.a = task.access(a, {batch, rows, {}, {}, {}, {rank - 1}});
  for (const View& view : task.fused_views(2))
    product.fused.push_back(task.access(view, {batch, rows, {rank - 1}}));
  set_weights(task, product, b, {batch, {b.rank() - 1}, {b.rank() - 2}});
  return product;
}

// Each input pixel makes its own patch of the output, so the patch's pixels are more columns.
bool is_pixel_shuffle(const Conv& conv, const Window& window) {
  return conv.transposed && std::ranges::all_of(window, [](const WindowAxis& axis) {
           return axis.size == axis.stride && axis.span() == axis.size && axis.pad_before == 0 &&
                  axis.pad_after == 0;
         });
}

bool is_pointwise(const Window& window) {
  return std::ranges::all_of(window, [](const WindowAxis& axis) {
    return axis.size == 1 && axis.stride == 1 && axis.pad_before == 0 && axis.pad_after == 0;
  });
}

// Once the channels are split, a tensor's axes are image, group, channel and then the spatial ones.
Access fused_access(const Task& task, const Conv& conv, bool shuffle, View view) {
  const int spatial = view.rank() - 2;
  view = split_axis(view, 1, conv.groups, floor_div(view.shape[1], conv.groups));
  if (!shuffle) return task.access(view, {{1}, joined({0}, axes_from(3, 3 + spatial)), {2}});
  std::vector<int> rows{0};
  std::vector<int> columns;
  for (int i = 0; i < spatial; ++i) {
    view = split_axis(view, 3 + 2 * i, task.step.inputs[0].shape[2 + i], conv.window[i].size);
    rows.push_back(3 + 2 * i);
    columns.push_back(4 + 2 * i);
  }
  return task.access(view, {{1}, rows, joined(columns, {2})});
}

Product describe_conv(const Task& task, const Conv& conv) {
  const View& input = task.step.inputs[0];
  const View& weights = task.step.inputs[1];
  const Window window = three_axes(task, conv.window);
  const bool shuffle = is_pixel_shuffle(conv, window);
  const std::vector<int> spatial = axes_from(3, input.rank() + 1);

  Product product;
  product.epilogue = conv.epilogue;
  product.channels = conv.transposed ? floor_div(weights.shape[0], conv.groups) : weights.shape[1];
  product.windowed = !shuffle && !is_pointwise(window);
  std::vector<std::vector<int>> a_axes{{1}, joined({0}, spatial), {}, {}, {}, {2}};
  if (product.windowed) {
    product.window = window;
    product.input_sizes = spatial_sizes(input);
    product.output_sizes = spatial_sizes(task.step.output);
    product.transposed = conv.transposed;
    a_axes[1] = {0};
    for (size_t i = 0; i < spatial.size(); ++i) {
      a_axes[5 - spatial.size() + i] = {spatial[i]};
      product.taps *= conv.window[i].size;
    }
  }
  product.a = task.access(split_axis(input, 1, conv.groups, product.channels), a_axes);
  for (const View& view : task.fused_views(2)) product.fused.push_back(fused_access(task, conv, shuffle, view));

  const View b = split_axis(weights, 0, conv.groups, floor_div(weights.shape[0], conv.groups));
  if (shuffle) {
    set_weights(task, product, b, {{0}, joined(spatial, {2}), {1}});
  } else {
    set_weights(task, product, b, {{0}, {conv.transposed ? 2 : 1}, joined(spatial, {conv.transposed ? 1 : 2})});
  }
  return product;
}

Kernel plain_kernel(const Task& task, const Product& product) {
  Prelude prelude = product_prelude(task, product, "gemm_plain", {});
  prelude.tensor("A", product.a);
  prelude.tensor("B", product.b);
  return finish_pointwise(task, std::move(prelude), {product.batches, product.rows, product.columns}, {0, 1, 2},
                          -1, 1);
}

}  // namespace

bool Product::whole_pieces_of_a() const {
  const int piece = 16 / element_bytes();
  return a.address.dtype == left_element() && a.pack(5, piece) == piece;
}

std::string_view Product::arithmetic(const Task& task) const {
  return is_levels(element) ? "int8" : element == DType::F16 ? "fp16" : exact(task) ? "fp32" : "tf32";
}

Product describe_product(const Task& task) {
  if (const auto* conv = task.step.as<Conv>()) return describe_conv(task, *conv);
  return describe_matmul(task, *task.step.as<MatMul>());
}

Value padded(const Value& constant, int axis, int64_t multiple) {
  Shape zeros = constant.shape();
  zeros[axis] = ceil_div(zeros[axis], multiple) * multiple - zeros[axis];
  if (zeros[axis] == 0) return constant;
  return ops::concat({constant, ops::expand(ops::scalar(0, constant.dtype()), zeros)}, axis);
}

Prelude product_prelude(const Task& task, const Product& product, std::string function,
                        const Address& weights) {
  // Larger weights would push each other, and the activations, out of the cache.
  constexpr int64_t kMostPrefetched = 8 << 20;
  const int64_t bytes =
      weights.constant ? element_count(weights.constant.shape()).constant() * product.element_bytes() : 0;
  Prelude prelude = task.prelude(std::move(function));
  prelude.epilogue(product.epilogue, product.b.address.dtype, product.fused, 2);
  prelude.window(product.window, product.input_sizes, product.output_sizes, product.transposed);
  prelude.size("BATCHES", product.batches);
  prelude.size("ROWS", product.rows);
  prelude.size("COLUMNS", product.columns);
  prelude.size("CHANNELS", product.channels);
  prelude.size("DEPTH", product.depth());
  prelude.alias("Element", product.element);
  prelude.alias("LeftElement", product.left_element());
  prelude.alias("Sum", is_levels(product.element) ? DType::I32 : DType::F32);
  prelude.constant("kWeightsPointer", weights.constant ? prelude.pointer(weights) : 0);
  prelude.constant("kPrefetchLines", std::min(bytes, kMostPrefetched) / 128);
  return prelude;
}

std::vector<Kernel> lower_product(const Task& task) {
  const Product product = describe_product(task);
  if (compute_type(product.b.address.dtype) != DType::F32 || product.channels == 0)
    return {plain_kernel(task, product)};

  Product halves = product;
  halves.element = DType::F16;
  std::vector<std::vector<Tactic>> families;
  if (!is_levels(product.element) || task.typical(product.depth()) <= kDeepestIntegerSum)
    families = {mma_tactics(task, product), wgmma_tactics(task, product), patch_tactics(task, product)};
  // Levels that must be gathered one by one can be converted on the way, which wastes less on padding.
  if (is_levels(product.element) && (families.empty() || !product.whole_pieces_of_a()))
    families.push_back(mma_tactics(task, halves));
  return likeliest(task, families);
}

}  // namespace kiln::cuda
