"""What the tests of `kiln build`, `bench` and `trtexec` share: small models, and a way to run the command."""

import json
import os
import shlex
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.parser
import pytest
from parity import KILN
from PIL import Image

WEIGHTS = np.random.default_rng(0).normal(size=(3, 5)).astype(np.float32)
A = np.random.default_rng(1).normal(size=(2, 3)).astype(np.float32)
B = np.random.default_rng(2).normal(size=(2, 5)).astype(np.float32)
INPUTS = "--input a=a.npy b=b.npy"


def expected(a: np.ndarray = A, b: np.ndarray = B) -> np.ndarray:
    return np.tanh(a @ WEIGHTS + b)


def save_model(path: str, graph: str, **weights: np.ndarray) -> None:
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {graph}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(v.astype("f4"), k) for k, v in weights.items())
    onnx.save(model, path)


def save_files() -> None:
    """model.onnx computes expected(). colors.onnx takes any size, and its classes are the input's channels."""
    save_model(
        "model.onnx",
        "g (float[n, 3] a, float[n, 5] b) => (float[n, 5] y, float[n, 1] top) {"
        " p = MatMul(a, w) s = Add(p, b) y = Tanh(s) top = ReduceMax<axes = [1]>(a) }",
        w=WEIGHTS,
    )
    save_model(
        "colors.onnx",
        "g (float[n, 3, h, w] x) => (float[n, 3, h, w] y) { y = Conv(x, same) }",
        same=np.eye(3).reshape(3, 3, 1, 1),
    )
    np.save("a.npy", A)
    np.save("b.npy", B)
    flag = np.zeros((32, 64, 3), np.uint8)
    flag[:, :16, 0] = flag[:, 16:, 1] = 255
    Image.fromarray(flag).save("flag.png")


@pytest.fixture(autouse=True)
def workspace(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    save_files()


def kiln(arguments: str, status: int = 0, timeout: int = 300) -> subprocess.CompletedProcess[str]:
    command = [KILN, *shlex.split(arguments)]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=timeout)
    assert result.returncode == status, result.stderr
    return result


def kiln_json(arguments: str) -> Any:
    """The command must have nothing to warn of, such as a plan that it rebuilt."""
    result = kiln(f"{arguments} --json")
    assert "warning" not in result.stderr
    return json.loads(result.stdout)


def assert_refused(arguments: str, *words: str) -> None:
    before = sorted(os.listdir())
    result = kiln(arguments, 2)
    assert result.stdout == ""
    assert result.stderr.startswith("kiln: error: ")
    for word in words:
        assert word in result.stderr
    assert sorted(os.listdir()) == before
