// ONNX's own Attention and RotaryEmbedding.
#include <cmath>

#include "onnx/heads.h"
#include "onnx/helpers.h"

namespace kiln::onnx {
namespace {

/// Input `index` as heads. If it has three axes, the attribute `count` says how many heads there are.
Value heads_of(Call& call, size_t index, Name what, Name count) {
  const Value& x = call.input(index);
  if (call.input(0).rank() == 3) return split_heads(call, with_rank(what, x, 3), call.integer(count));
  with_rank(what, x, 4);
  if (call.integer(count, 0) != 0) {
    call.guards.equal(x.dim(1), call.integer(count), fmt::format("the heads of '{}' and '{}'", what, count));
  }
  return x;
}

void add_given_mask(Call& call, Heads& heads) {
  Value mask = call.input(3);
  const bool selects = mask.dtype() == DType::Bool;
  mask = selects ? where(mask, ops::scalar(0, DType::F32), ops::scalar(-INFINITY, DType::F32)) : widened(mask);
  // From opset 24, the keys past the end of a short mask are hidden.
  if (call.opset() >= 24 && mask.rank() > 0 && mask.dim(-1) != heads.k.dim(2)) {
    call.guards.at_least(heads.k.dim(2), mask.dim(-1), "the number of keys, which the mask must not exceed,");
    Shape after(mask.rank(), 0);
    after.back() = heads.k.dim(2) - mask.dim(-1);
    mask =
        ops::pad(mask, Shape(mask.rank(), 0), after, scalar::PadMode::Constant, scalar_like(mask, -INFINITY));
  }
  heads.add_mask(mask);
}

Results attention(Call& call) {
  call.accept_only(7, {"is_causal", "kv_num_heads", "q_num_heads", "qk_matmul_output_mode", "scale", "softcap",
                       "softmax_precision"});
  Heads heads{heads_of(call, 0, "Q", "q_num_heads"), heads_of(call, 1, "K", "kv_num_heads"),
              heads_of(call, 2, "V", "kv_num_heads")};
  if (call.has("scale")) heads.scale = call.real("scale");
  const Dim past = heads.prepend(call.optional_input(4), call.optional_input(5));
  if (call.has_input(3)) add_given_mask(call, heads);
  if (call.flag("is_causal")) heads.hide_future(past);
  if (call.has_input(6)) heads.hide(heads.keys_before(call.input(6)), -INFINITY);

  const int64_t mode = call.integer("qk_matmul_output_mode", 0);
  if (mode < 0 || mode > 3)
    fail(ErrorCode::InvalidModel, "qk_matmul_output_mode must be 0 to 3, but is {}", mode);
  const float cap = call.real("softcap", 0);
  // No softmax is narrower than float, so only a request for double changes anything.
  const bool doubles = element_type(call.integer("softmax_precision", 1)) == DType::F64;

  const Value scores = heads.scores(call);
  // The cap comes first. After the mask, it would let hidden keys be seen again.
  const Value capped = cap > 0 ? scaled(unary(Fn::Tanh, scores / scalar_like(scores, cap)), cap) : scores;
  const Value masked = heads.masked(call, capped);
  const Value weights =
      ops::cast(attention_weights(doubles ? ops::cast(masked, DType::F64) : masked), scores.dtype());
  const Value y = cap > 0 || doubles ? heads.combine(call, weights) : heads.attend(call);
  const Values stages{scores, masked, masked, weights};
  return Values{call.input(0).rank() == 3 ? merge_heads(y) : y, heads.k, heads.v,
                ops::cast(stages[mode], y.dtype())};
}

/// The cosines or sines of each position, as [batch, 1, sequence, pairs].
Value angles(Call& call, size_t index, Name what, const Dim& pairs) {
  const Value cache = with_rank(what, call.input(index), call.has_input(3) ? 2 : 3);
  call.guards.equal(cache.dim(-1), pairs, fmt::format("the last size of '{}' and half the rotated size", what));
  const Value rows =
      call.has_input(3) ? ops::take(cache, with_rank("position_ids", call.input(3), 2), 0) : cache;
  return ops::reshape(rows, {rows.dim(0), 1, rows.dim(1), rows.dim(2)});
}

Results rotary_embedding(Call& call) {
  call.accept_only(4, {"interleaved", "num_heads", "rotary_embedding_dim"});
  const Value x = heads_of(call, 0, "X", "num_heads");
  const int64_t given = call.integer("rotary_embedding_dim", 0);
  const Dim size = given == 0 ? x.dim(3) : checked_positive("rotary_embedding_dim", given);
  const Dim pairs = floor_div(size, 2);
  call.guards.equal(size, pairs * 2, "the rotated size and an even number");
  call.guards.at_least(x.dim(3), size, "the head size");

  const bool interleaved = call.flag("interleaved");
  const Value cos = angles(call, 1, "cos_cache", pairs), sin = angles(call, 2, "sin_cache", pairs);
  const Value a = ops::slice(x, 3, 0, pairs, interleaved ? 2 : 1);
  const Value b = interleaved ? ops::slice(x, 3, 1, pairs, 2) : ops::slice(x, 3, pairs, pairs);
  Values parts{cos * a - sin * b, sin * a + cos * b};
  const Shape leading = sizes_between(x, 0, 3);
  for (Value& part : parts)
    part = ops::reshape(part, joined(leading, interleaved ? Shape{pairs, 1} : Shape{pairs}));
  Value y = ops::reshape(ops::concat(parts, interleaved ? 4 : 3), joined(leading, {size}));
  if (size != x.dim(3)) y = ops::concat({y, ops::slice(x, 3, size, x.dim(3) - size)}, 3);
  return call.input(0).rank() == 3 ? merge_heads(y) : y;
}

}  // namespace

Converters attention_converters() { return {{"Attention", attention}, {"RotaryEmbedding", rotary_embedding}}; }

}  // namespace kiln::onnx
