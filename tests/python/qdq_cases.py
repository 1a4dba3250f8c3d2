"""Small float networks, each with the tensors and the weights that INT8 should round."""

import re
from dataclasses import dataclass

import numpy as np
import onnx
import onnx.parser
from onnx import numpy_helper
from parity import Array

SAME = "<pads = [1, 1, 1, 1]>"


@dataclass
class Network:
    """A weight's name holds its shape, as in w16x8x3x3 or w16x8x3x3_b. One that starts with p is positive."""

    text: str
    groups: str = ""  # the quantised tensors, with a comma after those that share a scale; + marks uint8
    weights: str = ""
    opset: int = 17
    shape: tuple[int, ...] = (2, 3, 16, 16)
    functions: str = ""

    def model(self) -> onnx.ModelProto:
        local = ', "local" : 1' if self.functions else ""
        header = f'<ir_version: 8, opset_import: ["" : {self.opset}{local}]>'
        model = onnx.parser.parse_model(f"{header} g (float{list(self.shape)} x) => {self.text} {self.functions}")
        rng = np.random.default_rng(0)
        for name, kind, sizes in sorted(set(re.findall(r"\b(([wp])(\d+(?:x\d+)*)(?:_\w+)?)\b", self.text))):
            shape = [int(size) for size in sizes.split("x")]
            spread = np.sqrt(2 / np.prod(shape[1:])) if len(shape) > 1 else 0.2
            values = rng.uniform(0.5, 1.5, shape) if kind == "p" else rng.normal(0, spread, shape)
            model.graph.initializer.append(numpy_helper.from_array(values.astype("f4"), name))
        return model

    def sample(self, seed: int) -> Array:
        return np.random.default_rng(seed).normal(size=self.shape).astype("f4")


RESIDUAL = Network(
    f"""(float[2, 10] y) {{
      stem = Conv{SAME}(x, w8x3x3x3, w8) r = Relu(stem)
      pool = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(r)
      a = Conv{SAME}(pool, w8x8x3x3) an = BatchNormalization(a, p8, w8, w8_mean, p8_var) ar = Relu(an)
      b = Conv{SAME}(ar, w8x8x3x3_b, w8) sum = Add(b, pool) block = Relu(sum)
      c = Conv<pads = [1, 1, 1, 1], strides = [2, 2]>(block, w16x8x3x3) cr = Relu(c) d = Conv{SAME}(cr, w16x16x3x3)
      down = Conv<strides = [2, 2]>(block, w16x8x1x1) shortcut = BatchNormalization(down, p16, w16, w16, p16)
      joined = Add(shortcut, d) out = Relu(joined) flat = Flatten(out)
      dense = Gemm<transB = 1, alpha = 0.5>(flat, w24x256, w24) hidden = Relu(dense) y = Gemm(hidden, w24x10)
    }}""",
    "+r pool, +ar, +block, +cr, shortcut, +out flat",
    "w8x8x3x3 w8x8x3x3_b w16x8x3x3 w16x16x3x3 w16x8x1x1 w24x256",
)

DETECTOR = Network(
    f"""(float[2, 1, 4, 64] boxes, float[2, 3, 8, 8] scores) <
        int64[2] even = {{0, 0}}, int64[2] odd = {{1, 1}}, int64[2] ends = {{16, 16}}, int64[2] axes = {{2, 3}},
        int64[2] steps = {{2, 2}}, float[4] twice = {{1, 1, 2, 2}}, int64[4] bins = {{2, 8, 4, 64}}> {{
      first = Slice(x, even, ends, axes, steps) second = Slice(x, odd, ends, axes, steps)
      focus = Concat<axis = 1>(first, second, first)
      a = Conv{SAME}(focus, w16x9x3x3, w16) gate = Sigmoid(a) silu = Mul(a, gate)
      left, right = Split<axis = 1>(silu)
      depthwise = Conv<group = 8, pads = [1, 1, 1, 1], strides = [2, 2]>(right, w8x1x3x3) dr = Relu(depthwise)
      up = Resize(dr, , twice) both = Concat<axis = 1>(left, up)
      neck = Conv(both, w16x16x1x1) features = Relu(neck)
      logits = Conv(features, w3x16x1x1) scores = Sigmoid(logits)
      sides = Conv(features, w32x16x1x1) binned = Reshape(sides, bins) shares = Softmax<axis = 1>(binned)
      boxes = Conv(shares, p1x8x1x1)
    }}""",
    "first second focus, silu left right dr up both",
    "w16x9x3x3 w8x1x3x3 w16x16x1x1",
)

DECODER = Network(
    f"""(float[2, 2, 16, 16] y, float[2, 8, 16, 16] skip) {{
      stem = Conv{SAME}(x, w8x3x3x3) skip = Relu(stem)
      down = Conv<strides = [2, 2]>(skip, w16x8x2x2) bottom = Relu(down)
      up = ConvTranspose<strides = [2, 2]>(bottom, w16x8x2x2, w8) both = Concat<axis = 1>(up, skip)
      wide = ConvTranspose<group = 2, pads = [1, 1, 1, 1]>(both, w16x4x3x3) last = Relu(wide)
      y = Conv(last, w2x8x1x1)
    }}""",
    "skip up both, +bottom",
    "w16x8x2x2 w16x8x2x2 w16x4x3x3",
)

TRANSFORMER = Network(
    """(float[2, 12, 16] y) <float root = {1.4142135}, float one = {1}, float half = {0.5}> {
      n = LayerNormalization(x, p16, w16)
      q = MatMul(n, w16x16_q) k = MatMul(n, w16x16_k) v = MatMul(n, w16x16_v) kt = Transpose<perm = [0, 2, 1]>(k)
      s = MatMul(q, kt) scaled = Mul(s, half) p = Softmax(scaled) mixed = MatMul(p, v)
      o = MatMul(mixed, w16x16_o) stream = Add(x, o) m = LayerNormalization(stream, p16, w16)
      h = MatMul(m, w16x32) hb = Add(h, w32)
      d = Div(hb, root) e = Erf(d) f = Add(e, one) g = Mul(hb, f) gelu = Mul(g, half)
      back = MatMul(gelu, w32x16) y = Add(stream, back)
    }""",
    "n, mixed, m",
    "w16x16_q w16x16_k w16x16_v w16x16_o w16x32",
    shape=(2, 12, 16),
)

NESTED = Network(
    """(float[2, 8, 6, 6] y) <float zero = {0}> {
      a = local.Block(x, w8x8x1x1, w8x8x1x1_b) total = ReduceSum<keepdims = 0>(x) positive = Greater(total, zero)
      c = Conv(a, w8x8x1x1_c)
      b = If(positive) <
        then_branch = yes () => (float[2, 8, 6, 6] t) { t = Conv(a, w8x8x1x1_d) },
        else_branch = no () => (float[2, 8, 6, 6] e) { e = Neg(a) }>
      sum = Add(b, c) y = Conv(sum, w8x8x1x1_e)
    }""",
    "x, +Block:a/r, Block:a/out a",
    "w8x8x1x1 w8x8x1x1_b w8x8x1x1_c",
    shape=(2, 8, 6, 6),
    functions="""<domain: "local", opset_import: ["" : 17]>
      Block (in, first, second) => (out) { c = Conv(in, first) r = Relu(c) out = Conv(r, second) }""",
)

OPSET_7 = Network(
    f"""(float[2, 4, 8, 10] y, float[2, 8, 2] best, float[2, 8, 8] sums) {{
      stem = Conv<strides = [2, 2]>(x, w8x3x2x2) n = BatchNormalization<spatial = 1>(stem, p8, w8, w8, p8)
      six = Clip<min = 0.0, max = 2.0>(n) up = Upsample<scales = [1.0, 1.0, 1.5, 2.0]>(six)
      part = Slice<starts = [1, 2], ends = [9, 10], axes = [2, 3]>(up)
      a = Conv{SAME}(part, w8x8x3x3) kept = Dropout<ratio = 0.3>(a)
      padded = Pad<pads = [0, 0, 0, 1, 0, 0, 0, 1], value = 0.5>(kept)
      logits = Conv(padded, w4x8x1x1) rows = Softmax<axis = 2>(logits) large = Mul(rows, p10) y = Add(large, logits)
      total = ReduceSum<axes = [3]>(kept) sums = Squeeze<axes = [3]>(total) best, places = TopK<k = 2>(sums)
    }}""",
    "+six up part",
    "w8x8x3x3",
    opset=7,
)

OPSET_10 = Network(
    """(float[2, 1, 4, 4, 4] y) <float[4] more = {1, 1, 1.5, 1.5}, float[4] less = {1, 1, 0.4, 0.4}> {
      stem = Conv<strides = [2, 2]>(x, w12x3x2x2) smooth = Resize<mode = "linear">(stem, more)
      few, rest = Split<axis = 1, split = [4, 8]>(smooth) small = Resize(rest, less)
      a = Conv(small, w8x8x1x1) logits = Conv(a, w4x8x1x1) s = LogSoftmax(logits) y = Unsqueeze<axes = [1]>(s)
    }""",
    "smooth rest small",
    "w8x8x1x1",
    opset=10,
)

OPSET_11 = Network(
    """(float[2, 4, 12, 12] y) <float[0] none = {}, int64[4] sizes = {2, 8, 12, 12}> {
      stem = Conv<strides = [2, 2]>(x, w8x3x2x2) up = Resize(stem, none, none, sizes)
      a = Conv(up, w8x8x1x1) logits = Conv(a, w4x8x1x1) y = Softmax<axis = 3>(logits)
    }""",
    "stem up",
    "w8x8x1x1",
    opset=11,
)

NETWORKS = {
    "residual": RESIDUAL,
    "detector": DETECTOR,
    "decoder": DECODER,
    "transformer": TRANSFORMER,
    "nested": NESTED,
    "opset7": OPSET_7,
    "opset10": OPSET_10,
    "opset11": OPSET_11,
}
