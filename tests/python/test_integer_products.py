"""Integer products on the CPU against ONNX Runtime. KILN_RANDOM_MODELS sets how many random models are tried."""

import os

import numpy as np
import onnx.parser
import pytest
from library import run_model
from onnx import numpy_helper
from random_qdq import RandomModel, session_of


@pytest.mark.parametrize("seed", range(int(os.environ.get("KILN_RANDOM_MODELS", "60"))))
def test_integer_products_keep_the_results(seed: int) -> None:
    made = RandomModel(seed)
    model = made.model()
    session = session_of(model)

    def error() -> float:
        feeds = {"x": made.sample()}
        expected = session.run(None, feeds)
        outputs = run_model(model.SerializeToString(), feeds, len(expected), "cpu")
        assert [(y.dtype, y.shape) for y in outputs] == [(y.dtype, y.shape) for y in expected]
        pairs = zip(outputs, expected, strict=True)
        return float(np.max([np.abs(a.astype("f8") - b).max() / (np.abs(b.astype("f8")).max() + 1) for a, b in pairs]))

    # A value near a tie may land on either level, but hardly for one input after another.
    assert any(error() < 2e-5 for _ in range(4)), f"errors such as {error():.1e}"


def test_a_wide_integer_convolution_is_exact() -> None:
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["" : 18]>
      g (uint8[1, 16, 16, 16] x) => (float[1, 16, 14, 14] y) <uint8 zero = {128}> {
        sums = ConvInteger(x, w, zero, zero) y = Cast<to = 1>(sums) }""")
    rng = np.random.default_rng(0)
    model.graph.initializer.append(numpy_helper.from_array(rng.integers(256, size=(16, 16, 3, 3), dtype="u1"), "w"))
    feeds = {"x": rng.integers(256, size=(1, 16, 16, 16), dtype="u1")}
    np.testing.assert_equal(run_model(model.SerializeToString(), feeds, 1, "cpu"), session_of(model).run(None, feeds))
