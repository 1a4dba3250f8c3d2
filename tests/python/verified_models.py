"""Small models for the tests of `kiln verify`, and ways to spoil them."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from command import kiln, save_model
from test_predict_cli import save, save_detector, scene

X = np.random.default_rng(3).uniform(size=(1, 8, 4, 4)).astype(np.float32)
TASKS = ["classify", "detect", "segment", "pose", "obb", "semantic"]


def save_chain(path: str, **gains: float) -> None:
    """Five convolutions, named a to e, each of which multiplies by about its gain."""
    rng = np.random.default_rng(4)
    weights = {f"w{name}": rng.normal(size=(8, 8, 1, 1)) / 2 * gains.get(name, 1) for name in "abcde"}
    graph = """g (float[n, 8, 4, 4] x) => (float[n, 8, 4, 4] y) {
        [a] ya = Conv(x, wa)  ra = Relu(ya)
        [b] yb = Conv(ra, wb) rb = Relu(yb)
        [c] yc = Conv(rb, wc) rc = Relu(yc)
        [d] yd = Conv(rc, wd) rd = Relu(yd)
        [e] y = Conv(rd, we)
    }"""
    save_model(path, graph, **weights)


def save_vision_models() -> None:
    """TASK.onnx for each task. In scene.png they find a red cell that scores 1, and a blue one that scores 0.75."""
    save("scene.png")
    save("images/scene.png")
    save("images/flipped.png", scene()[::-1, :, ::-1].copy())
    save_detector("detect", np.zeros((0, 64)))
    save_detector("segment", np.ones((32, 64)))
    save_detector("pose", np.tile([[20], [30], [0.9]], 64), kpt_shape=[1, 3])
    save_detector("obb", np.full((1, 64), 0.5))
    save_model(
        "semantic.onnx",
        "g (float[1, 3, 64, 64] x) => (float[1, 4, 64, 64] y) { y = Conv(x, w, b) }",
        w=np.eye(4, 3, -1).reshape(4, 3, 1, 1),
        b=np.array([0.5, 0, 0, 0]),
    )
    save_model(
        "classify.onnx",
        "g (float[2, 3, 64, 64] x) => (float[2, 3] y) { p = GlobalAveragePool(x) f = Flatten(p) y = MatMul(f, w) }",
        w=np.eye(3) * 300,
    )


def spoil(path: str, weight: str, change: Callable[[np.ndarray], np.ndarray]) -> None:
    """Writes spoiled.onnx."""
    model = onnx.load(path)
    [tensor] = [each for each in model.graph.initializer if each.name == weight]
    tensor.CopyFrom(onnx.numpy_helper.from_array(change(onnx.numpy_helper.to_array(tensor)).astype("f4"), weight))
    onnx.save(model, "spoiled.onnx")


def row_plus(row: int, amount: float) -> Callable[[np.ndarray], np.ndarray]:
    return lambda weights: weights + amount * (np.arange(len(weights)) == row)[:, None]


# For each task: a weight, a change to it, and the measure that must notice.
FAULTS = {
    "classify": ("w", lambda w: w[::-1], "top1"),
    "detect": ("rest", row_plus(0, 2), "boxes"),
    "segment": ("bias", lambda bias: bias - 0.4, "masks"),
    "pose": ("rest", row_plus(7, 1), "keypoints"),
    "obb": ("rest", row_plus(7, np.pi / 4), "boxes"),
    "semantic": ("b", lambda bias: bias * [3, 1, 1, 1], "dice"),
}


def verify(arguments: str, status: int = 0, device: str = "cpu") -> Any:
    result = json.loads(kiln(f"verify {arguments} --device {device} --json", status).stdout)
    assert result["passed"] == (status == 0)
    return result


def value(result: Any, measure: str) -> float:
    return result["measures"][measure]["value"]


def failed(result: Any) -> set[str]:
    return {name for name, measure in result["measures"].items() if not measure["passed"]}


def contents(folder: str) -> dict[Path, bytes]:
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}
