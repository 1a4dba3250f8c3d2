"""A model whose skip connection is copied to save memory: its results, and what `kiln inspect` says of it."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from command import save_model
from parity import KILN, TARGETS, Target, relative_error, run_kiln, run_onnxruntime

WIDTH, SIDE = 16, 128


@pytest.fixture
def unet(tmp_path: Path) -> Path:
    """Four levels, each twice as wide as the one above it."""
    random, lines, weights = np.random.default_rng(0), [], {}

    def layer(name: str, source: str, op: str, *shape: int) -> None:
        weights[f"w_{name}"] = random.normal(size=shape) / np.sqrt(shape[1] * shape[2] * shape[3] / 2)
        lines.append(f"{name}_sum = {op}({source}, w_{name}) {name} = Relu({name}_sum)")

    conv = "Conv<pads = [1, 1, 1, 1]>"
    layer("down0", "x", conv, WIDTH, 3, 3, 3)
    for level in range(1, 5):
        lines.append(f"pool{level} = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(down{level - 1})")
        layer(f"down{level}", f"pool{level}", conv, WIDTH << level, WIDTH << level - 1, 3, 3)
    for level in reversed(range(4)):
        width, below = WIDTH << level, "down4" if level == 3 else f"merge{level + 1}"
        layer(f"up{level}", below, "ConvTranspose<strides = [2, 2]>", 2 * width, width, 2, 2)
        lines.append(f"both{level} = Concat<axis = 1>(down{level}, up{level})")
        layer(f"merge{level}", f"both{level}", conv, width, 2 * width, 3, 3)
    layer("y", "merge0", "Conv", 2, WIDTH, 1, 1)
    path = tmp_path / "unet.onnx"
    save_model(str(path), f"g (float[n, 3, h, w] x) => (float[n, 2, h, w] y) {{ {' '.join(lines)} }}", **weights)
    return path


@pytest.mark.parametrize("target", TARGETS, ids=str)
def test_a_copied_skip_connection(unet: Path, target: Target) -> None:
    target.skip_if_absent()
    options = ["--shape", f"x=1x3x{SIDE}x{SIDE}", "--optimization-level", "0"]
    command = [KILN, "inspect", str(unet), "--device", target.device, "--precision", target.precision, "--json"]
    report = json.loads(subprocess.check_output([*command, *options], timeout=600))
    # The outermost concatenation's two parts, and the layer that reads them.
    alive = 3 * WIDTH * SIDE * SIDE * (2 if target.precision == "fp16" else 4)
    assert report["memory"]["activation_bytes_alive"] == alive
    assert alive <= report["memory"]["activation_bytes"] <= 1.2 * alive

    for shape in [(1, 3, SIDE, SIDE), (3, 3, 48, 80)]:
        inputs = {"x": np.random.default_rng(1).normal(size=shape).astype(np.float32)}
        [output], [reference] = run_kiln(unet, inputs, target, options), run_onnxruntime(unet, inputs)
        assert relative_error(output, reference) < target.tolerance
