"""Models that take a copy or another order to save memory: their results, and what `kiln inspect` says of them."""

import json
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from command import save_model
from parity import KILN, TARGETS, Target, relative_error, run_kiln, run_onnxruntime

WIDTH, SIDE = 16, 128
OPTIONS = ["--shape", f"x=1x3x{SIDE}x{SIDE}", "--optimization-level", "0"]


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


@pytest.fixture
def pyramid(tmp_path: Path) -> Path:
    """Four branches that are pooled, enlarged and joined. The second is wide while the first one's result waits."""
    random, lines = np.random.default_rng(0), []
    weights = {"scales": np.array([1.0, 1, 4, 4]), "w": random.normal(size=(2, 4 * WIDTH, 1, 1))}
    for i, width in enumerate([WIDTH, 3 * WIDTH, WIDTH // 2, WIDTH // 2]):
        weights[f"u{i}"] = random.normal(size=(width, 3, 3, 3))
        weights[f"v{i}"] = random.normal(size=(WIDTH, width, 1, 1)) / width
        lines.append(f"""wide{i} = Conv<pads = [1, 1, 1, 1]>(x, u{i})
            pool{i} = MaxPool<kernel_shape = [4, 4], strides = [4, 4]>(wide{i})
            low{i} = Conv(pool{i}, v{i})
            part{i} = Resize<mode = "linear">(low{i}, , scales)""")
    lines.append("all = Concat<axis = 1>(part0, part1, part2, part3) y = Conv(all, w)")
    path = tmp_path / "pyramid.onnx"
    save_model(str(path), f"g (float[n, 3, h, w] x) => (float[n, 2, h, w] y) {{ {' '.join(lines)} }}", **weights)
    return path


def checked_report(model: Path, target: Target) -> Any:
    """What `kiln inspect` says, once the results and the arena's limit are seen to hold."""
    target.skip_if_absent()
    for shape in [(1, 3, SIDE, SIDE), (3, 3, 48, 80)]:
        inputs = {"x": np.random.default_rng(1).normal(size=shape).astype(np.float32)}
        [output], [reference] = run_kiln(model, inputs, target, OPTIONS), run_onnxruntime(model, inputs)
        assert relative_error(output, reference) < target.tolerance
    command = [KILN, "inspect", str(model), "--device", target.device, "--precision", target.precision, "--json"]
    report = json.loads(subprocess.check_output([*command, *OPTIONS], timeout=600))
    assert 1 <= report["memory"]["activation_bytes"] / report["memory"]["activation_bytes_alive"] <= 1.2
    return report


@pytest.mark.parametrize("target", TARGETS, ids=str)
def test_a_copied_skip_connection(unet: Path, target: Target) -> None:
    # The outermost concatenation's two parts, and the layer that reads them.
    alive = 3 * WIDTH * SIDE * SIDE * (2 if target.precision == "fp16" else 4)
    assert checked_report(unet, target)["memory"]["activation_bytes_alive"] == alive


@pytest.mark.parametrize("target", TARGETS, ids=str)
def test_a_part_that_is_made_later(pyramid: Path, target: Target) -> None:
    kinds = [layer["op"] for layer in checked_report(pyramid, target)["layers"]]
    assert kinds[: kinds.index("resize")].count("max_pool") >= 2
    assert "copy" not in kinds
