"""Small models for the tests of the Triton backend, and random requests for them."""

import numpy as np
import onnx
import onnx.parser
from parity import Array

VOCABULARY = 50


def model(graph: str, **weights: tuple[int, ...]) -> onnx.ModelProto:
    """Takes the shape of each weight."""
    parsed = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 19]> {graph}')
    rng = np.random.default_rng(0)
    for name, shape in weights.items():
        parsed.graph.initializer.append(onnx.numpy_helper.from_array(floats(rng, *shape), name))
    return parsed


def floats(rng: np.random.Generator, *shape: int) -> Array:
    return rng.normal(size=shape).astype(np.float32)


CLASSIFIER = model(
    """g (float[n, 3, 32, 32] image) => (float[n, 10] scores, float[n, 8, 16, 16] features) {
      c = Conv<pads = [1, 1, 1, 1], strides = [2, 2]>(image, filters)
      features = Relu(c)
      pooled = GlobalMaxPool(features)
      flat = Flatten(pooled)
      scores = MatMul(flat, classes)
    }""",
    filters=(8, 3, 3, 3),
    classes=(8, 10),
)

# It averages over the tokens, so padding a request would change its answer.
EMBEDDER = model(
    """g (int64[n, length] ids, float[n, length, 1] weights) => (float[n, length, 6] tokens, float[n, 6] mean) {
      found = Gather(table, ids)
      tokens = Mul(found, weights)
      axes = Constant<value_ints = [1]>()
      mean = ReduceMean<keepdims = 0>(tokens, axes)
    }""",
    table=(VOCABULARY, 6),
)


def pictures(rng: np.random.Generator, rows: int = 1) -> dict[str, Array]:
    return {"image": floats(rng, rows, 3, 32, 32)}


def sentences(rng: np.random.Generator, length: int = 5, rows: int = 1) -> dict[str, Array]:
    return {"ids": rng.integers(1, VOCABULARY, (rows, length)), "weights": floats(rng, rows, length, 1)}
