"""The CPU's bits follow neither the number of threads nor what memory held. tests/runtime has the rest of the mode."""

from pathlib import Path

import numpy as np
import pytest
from command import kiln, save_model, workspace

__all__ = ["workspace"]

# Large enough to be split among threads, at places that are no multiple of a vector.
GRAPH = """g (float[3, 7, 61, 67] x) => (float[3, 11, 1, 1] mean, float[3, 11, 4087] weights, float[33, 1, 7, 37] y) {
  c = Conv<pads = [1, 1, 1, 1]>(x, filters)  e = Erf(c)  s = Sigmoid(c)  gated = Mul(e, s)
  d = Conv<group = 11, pads = [1, 1, 1, 1]>(gated, depthwise)  n = InstanceNormalization(d, scale, scale)
  mean = ReduceMean<axes = [2, 3]>(d)
  flat = Constant<value_ints = [3, 11, -1]>()  rows = Reshape(n, flat)  weights = Softmax(rows)
  p = MatMul(rows, projection)  t = Tanh(p)
  steps = Constant<value_ints = [33, 7, 19]>()  sequence = Reshape(t, steps)
  y = LSTM<hidden_size = 37>(sequence, w, r)
}"""
SHAPES = {
    "filters": (11, 7, 3, 3),
    "depthwise": (11, 1, 3, 3),
    "scale": (11,),
    "projection": (4087, 133),
    "w": (1, 148, 19),
    "r": (1, 148, 37),
}


def test_threads_and_stale_memory_change_no_bit(monkeypatch: pytest.MonkeyPatch) -> None:
    random = np.random.default_rng(0)
    save_model("wide.onnx", GRAPH, **{name: random.normal(0, 0.1, shape) for name, shape in SHAPES.items()})
    np.save("x.npy", random.normal(size=(3, 7, 61, 67)).astype(np.float32))
    results = []
    for threads, filler in [(1, 1), (2, 128), (0, 255)]:
        monkeypatch.setenv("MALLOC_PERTURB_", str(filler))
        kiln(f"run wide.onnx --device cpu --deterministic --threads {threads} --input x=x.npy --output-dir out")
        results.append([path.read_bytes() for path in sorted(Path("out").iterdir())])
    assert len(results[0]) == 3
    assert np.isfinite(np.load("out/output_2.npy")).all()
    assert results[0] == results[1] == results[2]
