// TfIdfVectorizer on integers. The pool becomes a trie, which is walked from every place in a row at once.
#include <algorithm>

#include "onnx/call.h"
#include "onnx/helpers.h"
#include "onnx/lookup.h"
#include "ops/scatter.h"

namespace kiln::onnx {
namespace {

constexpr int64_t kLongestGram = 16;
constexpr int64_t kWidestWeighted = 1 << 24;

Tensor integer_tensor(const Extents& values) { return integer_list(values).as<Constant>()->tensor; }

/// A token is known by its last place in the pool, and a node of the trie by the place of the edge that leads
/// to it.
class Trie {
 public:
  static constexpr int64_t kRoot = -1;

  /// Takes the pool's n-grams of `shortest` to `longest` tokens.
  Trie(const Call& call, int64_t shortest, int64_t longest) : pool_(call.integers("pool_int64s")) {
    for (int64_t i = 0; i < std::ssize(pool_); ++i) tokens_[pool_[i]] = i;
    const Extents columns = call.integers("ngram_indexes");
    for (const int64_t column : columns) {
      if (column < 0 || column >= Dim::kLargestSymbol)
        fail(ErrorCode::InvalidModel, "'ngram_indexes' holds {}", column);
      width_ = std::max(width_, column + 1);
    }
    Extents starts = call.integers("ngram_counts");
    starts.push_back(std::ssize(pool_));
    if (starts[0] < 0 || !std::ranges::is_sorted(starts))
      fail(ErrorCode::InvalidModel, "'ngram_counts' must rise, within the pool");
    size_t grams = 0;
    for (int64_t length = 1; length < std::ssize(starts); ++length) {
      if ((starts[length] - starts[length - 1]) % length != 0) {
        fail(ErrorCode::InvalidModel, "the pool's part for {}-grams ends inside one", length);
      }
      for (int64_t start = starts[length - 1]; start < starts[length]; start += length, ++grams) {
        if (grams < columns.size() && length >= shortest && length <= longest)
          add(start, length, columns[grams]);
      }
    }
    expect_length("ngram_indexes", columns.size(), grams);
    columns_.push_back(width_);
  }

  int64_t depth() const { return depth_; }
  int64_t width() const { return width_; }

  /// What a token that is not in the pool is known by.
  int64_t stranger() const { return std::ssize(pool_); }
  Value tokens(const Value& x) const { return place_among(integer_tensor(pool_), ops::cast(x, DType::I64)); }
  /// Where there is no such edge, a node that has no edges and no column.
  Value children(const Value& nodes, const Value& tokens) const {
    return place_among(integer_tensor(edges_), nodes * size_value(stranger() + 1) + tokens);
  }
  /// Gives width() for a node that is not a whole n-gram.
  Value columns(const Value& nodes) const { return ops::take(integer_list(columns_), nodes, 0); }

 private:
  void add(int64_t start, int64_t length, int64_t column) {
    if (length > kLongestGram)
      fail(ErrorCode::Unsupported, "it has {}-grams, and Kiln allows {}", length, kLongestGram);
    int64_t node = kRoot;
    for (const int64_t token : std::span(pool_).subspan(start, length)) {
      const auto [child, is_new] =
          nodes_.try_emplace(node * (stranger() + 1) + tokens_.at(token), std::ssize(edges_));
      if (is_new) {
        edges_.push_back(child->first);
        columns_.push_back(width_);
      }
      node = child->second;
    }
    if (std::exchange(columns_[node], column) != width_)
      fail(ErrorCode::InvalidModel, "the pool holds an n-gram twice");
    depth_ = length;
  }

  Extents pool_;
  std::map<int64_t, int64_t> tokens_;
  std::map<int64_t, int64_t> nodes_;  ///< By edge.
  Extents edges_;                     ///< By node.
  Extents columns_;                   ///< By node.
  int64_t width_ = 0;
  int64_t depth_ = 0;
};

/// [rows, trie.width()]. Each n-gram is sought with each of `strides` distances between its tokens.
Value count_grams(const Trie& trie, const Value& x, const Dim& strides) {
  const Dim& rows = x.dim(0);
  const Dim& length = x.dim(1);
  const Value tokens =
      ops::pad(trie.tokens(x), {0, 0}, {0, 1}, scalar::PadMode::Constant, size_value(trie.stranger()));
  Value counts = ops::expand(ops::scalar(0, DType::F32), {rows, trie.width() + 1});
  Value nodes = size_value(Trie::kRoot);
  for (int64_t level = 0; level < trie.depth(); ++level) {
    const Value distances =
        (counting(DType::I64, level == 0 ? 1 : strides, 0, 2) + size_value(1)) * size_value(level);
    nodes =
        trie.children(nodes, ops::take(tokens, clamped_place(ops::iota(length) + distances, length + 1), 1));
    const Value found = as_matrix(trie.columns(nodes), 1);
    counts = ops::scatter(Scatter::Add, counts, found, ops::expand(scalar_like(counts, 1), found.shape()), 1);
  }
  return ops::slice(counts, 1, 0, trie.width());
}

/// The attribute has a weight for each n-gram of the pool.
Value column_weights(const Call& call, int64_t width) {
  const Extents columns = call.integers("ngram_indexes");
  const auto given = call.reals("weights");
  expect_length("weights", given.size(), columns.size());
  std::map<int64_t, double> chosen;
  for (size_t gram = 0; gram < columns.size(); ++gram) {
    const auto [entry, is_new] = chosen.emplace(columns[gram], given[gram]);
    if (!is_new && entry->second != given[gram])
      fail(ErrorCode::Unsupported, "n-grams that share column {} have different weights", columns[gram]);
  }
  if (width > kWidestWeighted)
    fail(ErrorCode::Unsupported, "it has weights for {} columns, and Kiln allows {}", width, kWidestWeighted);
  std::vector<double> weights(width);
  for (const auto& [column, weight] : chosen) weights[column] = weight;
  return real_list(weights);
}

Value weighted(const Call& call, const Value& counts) {
  enum Mode { Tf, Idf, TfIdf };
  const auto mode = call.choice<Mode>("mode", {{"TF", Tf}, {"IDF", Idf}, {"TFIDF", TfIdf}});
  Value terms = mode == Idf ? unary(Fn::Sign, counts) : counts;
  if (mode == Tf || !call.has("weights")) return terms;
  return terms * column_weights(call, counts.dim(1).constant());
}

Results tf_idf_vectorizer(Call& call) {
  if (call.has("pool_strings")) fail(ErrorCode::Unsupported, "strings are not supported");
  const Value& given = call.input(0, 1);
  if (given.rank() > 2 || is_float(given.dtype())) {
    fail(ErrorCode::InvalidModel, "it takes a vector or a matrix of integers, not {} {}", given.dtype(),
         to_text(given.shape()));
  }
  const int64_t skips = call.integer("max_skip_count");
  if (skips < 0) fail(ErrorCode::InvalidModel, "'max_skip_count' is {}", skips);
  const Trie trie(call, checked_positive("min_gram_length", call.integer("min_gram_length")),
                  checked_positive("max_gram_length", call.integer("max_gram_length")));
  const Value x = as_matrix(given, given.rank() - 1);
  const Value y = weighted(call, count_grams(trie, x, min(x.dim(1), std::min(skips, Dim::kLargestSymbol) + 1)));
  return given.rank() == 1 ? drop_axes(y, {0}) : y;
}

}  // namespace

Converters ngram_converters() { return {{"TfIdfVectorizer", tf_idf_vectorizer}}; }

}  // namespace kiln::onnx
