"""Cases for Einsum, attention and the com.microsoft operators, by family. Each family is one model."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from generated import Dynamic, Given, Node, Random, data, op, weight

Cases = Iterator[Node]
N, S, T, P = Dynamic(2), Dynamic(7), Dynamic(11), Dynamic(5)


def ms(type: str, *inputs: Any, **attributes: Any) -> Node:
    return op(type, *inputs, domain="com.microsoft", **attributes)


def einsum() -> Cases:
    sizes = {"b": N, "i": S, "j": T, "k": 3, "l": P, "Z": 4, "u": 1}
    for equation in (
        *("ij->ji", "ij->", "ij->j", "ji", "ii->i", "ii", "kk->k", "iji->ji", "iiki->ik", "kikji->jik"),
        *("ij,jk->ik", "ij,jk", "kj,ij", "i,i", "i,j", "ij,j", "ij,ij->ij", "ij,ij->i", "ij,kl->li", "iu,uj->iju"),
        *("bij, bjk -> bik", "bikl,bjkl->bkij", "bijk,kjZl->Zbli", "bii,bij->bj", "ij,jk,kl->il", "i,j,ij,kj,->k"),
    ):
        terms = equation.replace(" ", "").split("->")[0].split(",")
        yield op("Einsum", *(data(*(sizes[c] for c in term), low=-1) for term in terms), equation=equation)
    yield op("Einsum", data(N, 3, S, S), equation="...ii->...i")
    yield op("Einsum", data(S, N, 3, T), equation="j...i")
    yield op("Einsum", data(N, 1, S, T), data(1, 3, T, P), equation="...ij,...jk->...ik")
    yield op("Einsum", data(N, S, 6), weight(6, 9), equation="...i,ij->...j")
    yield op("Einsum", data(1, S, T), data(N, T, P), equation="bij,bjk->bik")
    for dtype in (np.int32, np.int64, np.float64):
        yield op("Einsum", data(S, T, high=9, dtype=dtype), data(3, T, high=9, dtype=dtype), equation="ij,kj->ki")


def seen(*shape: int) -> Given:
    """A mask that leaves each query its first key."""
    mask = np.random.default_rng(1).random(shape) < 0.6
    mask[..., 0] = True
    return Given(mask)


def attention() -> Cases:
    q = data(N, 6, S, 8)
    for heads in (6, 2, 1):
        k, v, past = data(N, heads, T, 8), data(N, heads, T, 5), (data(N, heads, P, 8), data(N, heads, P, 5))
        yield op("Attention", q, k, v)
        yield op("Attention", q, k, v, is_causal=1, scale=0.7)
        yield from (op("Attention", q, k, v, mask) for mask in (data(S, T), data(N, 1, S, T)))
        yield op("Attention", q, k, v, seen(2, 1, 7, 11))
        yield op("Attention", q, k, v, None, *past, is_causal=1, outputs=3)
        yield op("Attention", q, k, v, softcap=1.5)
        for mode in (0, 3):
            yield op("Attention", q, k, v, data(7, 16), *past, qk_matmul_output_mode=mode, outputs=4)
        flat = data(N, S, 48), data(N, T, 8 * heads), data(N, T, 5 * heads)
        yield op("Attention", *flat, data(S, T), q_num_heads=6, kv_num_heads=heads, is_causal=1)
        yield op("Attention", *flat, None, *past, q_num_heads=6, kv_num_heads=heads, outputs=3)
    yield op("Attention", q, data(N, 6, T, 8), data(N, 6, T, 5), data(N, 6, S, T))
    yield op("Attention", data(N, 2, S, 260), data(N, 1, T, 260), data(N, 1, T, 3), is_causal=1)
    yield op("Attention", data(N, 2, S, P), data(N, 2, T, P), data(N, 2, T, P))

    positions = data(N, S, low=0, high=19, dtype=np.int64)
    for interleaved in (0, 1):
        for size, rotated in ((4, 0), (3, 6)):
            how = {"interleaved": interleaved, "rotary_embedding_dim": rotated}
            yield op("RotaryEmbedding", q, weight(20, size), weight(20, size), positions, **how)
            yield op("RotaryEmbedding", data(N, S, 24), data(N, S, size), data(N, S, size), num_heads=3, **how)


def microsoft_layers() -> Cases:
    x, skip, bias, scale, shift = data(N, S, 13), data(N, S, 13), weight(13), weight(13), weight(13)
    yield from (ms(name, x) for name in ("Gelu", "FastGelu", "QuickGelu"))
    yield from (ms(name, x, bias) for name in ("BiasGelu", "FastGelu"))
    yield ms("QuickGelu", x, alpha=0.6)
    yield ms("FusedMatMul", x, weight(13, 5), alpha=0.3)
    yield ms("FusedMatMul", data(N, T, S), data(N, P, T), transA=1, transB=1)
    yield ms("FusedMatMul", data(S, N, 3, T), data(P, N, 3, T), transBatchA=1, transBatchB=1, transB=1)
    yield ms("FusedMatMul", data(T), data(T, S), transA=1)
    yield ms("SkipLayerNormalization", x, skip, scale)
    yield ms("SkipLayerNormalization", x, data(S, 13), scale, shift, bias, epsilon=0.1)
    yield ms("SkipSimplifiedLayerNormalization", x, skip, scale)
    yield ms("SkipSimplifiedLayerNormalization", x, skip, scale, bias, epsilon=0.1)
    yield op("SimplifiedLayerNormalization", x, scale, epsilon=0.1, outputs=2)
    yield op("SimplifiedLayerNormalization", data(N, 3, 13), weight(3, 13), axis=1)

    ids, segments = data(N, S, low=0, high=19, dtype=np.int32), data(N, S, low=0, high=1, dtype=np.int32)
    words, places, mask = weight(20, 13), weight(21, 13), Given(np.int32(np.arange(7) < [[4], [7]]))
    embed = "EmbedLayerNormalization"
    yield ms(embed, ids, segments, words, places, weight(2, 13), scale, shift, mask, outputs=3)
    yield ms(embed, ids, None, words, places, None, scale, shift, mask, ids, epsilon=0.1, outputs=2)


def microsoft_attention() -> Cases:
    x, weights, bias = data(N, S, 10), weight(10, 36, low=-0.5, high=0.5), weight(36)
    ends = Given(np.int32([4, 7]))

    def raw(*shape: int) -> Random:
        return data(*shape, low=0, high=3, dtype=np.int32)

    for mask in (None, ends, raw(N, S), raw(N, S, S)):
        yield ms("Attention", x, weights, bias, mask, num_heads=3)
    yield ms("Attention", data(2, S, 10), weights, bias, Given(np.int32([5, 7, 1, 3])), num_heads=3)
    yield ms("Attention", x, weights, bias, ends, num_heads=3, unidirectional=1, scale=0.8)
    yield ms("Attention", x, weights, bias, raw(N, S), None, data(1, 3, S, S), num_heads=3, mask_filter_value=-2.0)
    yield ms("Attention", x, weights, bias, num_heads=3, qkv_hidden_sizes=[9, 9, 18])
    yield ms("Attention", x, weights, bias, None, data(2, 2, 3, P, 4), num_heads=3, unidirectional=1, outputs=2)

    name, q, k, v = "MultiHeadAttention", data(N, S, 12), data(N, T, 12), data(N, T, 15)
    for mask in (None, ends, raw(N, T), raw(N, S, T)):
        yield ms(name, q, k, v, weight(39), mask, num_heads=3)
    yield ms(name, q, k, v, None, None, data(N, 1, S, T), num_heads=3, scale=0.8)
    yield ms(name, q, data(N, 3, T, 4), data(N, 3, T, 4), bias, num_heads=3)
    for length in (S, 1):
        new, past = [data(N, length, 12) for _ in "qkv"], [data(N, 3, P, 4) for _ in "kv"]
        yield ms(name, *new, bias, None, None, *past, num_heads=3, unidirectional=1, outputs=3)


def microsoft_quantized() -> Cases:
    for dtype, low in ((np.uint8, 0), (np.int8, -128)):

        def tensor(*shape: int, scale: float, dtype: Any = dtype, low: int = low) -> tuple[Any, ...]:
            return data(*shape, low=low, high=low + 255, dtype=dtype), scale, np.array(low + 121, dtype)

        # The scales share no small ratio, so no result lies halfway between two levels.
        a, b, zero = tensor(N, 3, S, scale=0.021347), tensor(S, scale=0.017713), np.array(low + 99, dtype)
        yield from (ms(name, *a, *b, 0.031907, zero) for name in ("QLinearAdd", "QLinearMul"))
        yield ms("QLinearSigmoid", *a, 0.007103, zero)
        for last in (0, 1):
            yield ms(
                "QLinearGlobalAveragePool", *tensor(N, 3, S, 5, scale=0.021347), 0.007103, zero, channels_last=last
            )
        yield ms("QLinearConcat", 0.017713, zero, *a, *tensor(N, 3, T, scale=0.017713), axis=-1)
        yield ms("QuantizeLinear", data(N, 3, S), 0.011347, zero)
        yield ms("DequantizeLinear", *a)
        yield ms("DequantizeLinear", a[0], [0.1, 0.2, 0.3], np.array([1, 2, 3], dtype), axis=1)

        # Seven bits, because some of ONNX Runtime's kernels saturate on eight.
        w = Random((13, 5), low // 2, low // 2 + 127, dtype, is_weight=True)
        rows = tensor(S, 13, scale=0.021347, dtype=np.uint8, low=0)
        columns = weight(5, low=0.01, high=0.02), np.array([3, 9, 1, 20, 7], dtype)
        for scale, point in ((0.017713, np.array(9, dtype)), columns):
            yield ms("DynamicQuantizeMatMul", data(N, S, 13), w, scale, point, weight(5))
            yield ms("MatMulIntegerToFloat", rows[0], w, rows[1], scale, rows[2], point, weight(5))
            yield ms("QGemm", *rows, w, scale, point, np.int32([900, -70, 5, 3000, -800]), 0.31907, rows[2])
        yield ms("DynamicQuantizeMatMul", data(N, S, 13), w, 0.017713)
        yield ms("MatMulIntegerToFloat", rows[0], w, rows[1], 0.017713)
        turned = tensor(5, S, scale=0.021347, dtype=np.uint8, low=0)
        yield ms("QGemm", *turned, w, 0.017713, np.array(9, dtype), transA=1, transB=1, alpha=0.5)
    yield ms("QuantizeLinear", data(N, S), 0.00011347, np.array(-9, np.int16))


FAMILIES = {
    cases.__name__: (opset, list(cases()))
    for opset, cases in (
        (21, einsum),
        (23, attention),
        (21, microsoft_layers),
        (21, microsoft_attention),
        (21, microsoft_quantized),
    )
}
