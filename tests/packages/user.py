"""Stands in for a user's machine: it has dist/, the system's compilers and the .NET SDK, and none of Kiln's toolchain."""

import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
from parity import ROOT
from PIL import Image

DIST = ROOT / "dist"
VERSION = re.search(r"Kiln VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
DOTNET_ROOT = Path(os.environ["KILN_TOOLCHAIN"]) / "lib" / "dotnet"
CMAKE = Path(os.environ["KILN_TOOLCHAIN"]) / "bin" / "cmake"


def run(*command, folder, succeeds=True, **variables):
    environment = {
        "PATH": f"/usr/bin:/bin:{DOTNET_ROOT}",
        "HOME": str(folder),
        "LC_ALL": "C.UTF-8",
        "DOTNET_ROOT": str(DOTNET_ROOT),
        "DOTNET_NOLOGO": "1",
        "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
        "DOTNET_GENERATE_ASPNET_CERTIFICATE": "false",
        "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",
        # Or a CUDA toolkit would stand in for a package that lacks NVRTC.
        "CUDA_PATH": str(folder / "absent"),
    }
    done = subprocess.run(
        [str(word) for word in command],
        cwd=folder,
        env=environment | {name: str(value) for name, value in variables.items()},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        timeout=1200,
    )
    assert (done.returncode == 0) == succeeds, done.stdout
    return done.stdout


def wine(*command, folder):
    done = subprocess.run(
        [ROOT / "dev", "wine", *command], cwd=folder, capture_output=True, encoding="utf-8", timeout=300
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def save_detector(folder):
    """squares.onnx has a YOLO head with a box for each 16x16 cell, whose scores are the cell's mean colour."""
    model = onnx.parser.parse_model(
        """<ir_version: 8, opset_import: ["" : 17]>
        g (float[1, 3, 64, 64] images) => (float[1, 7, 16] output0) <int64[3] flat = {1, 3, 16}> {
            means = Conv<strides = [16, 16]>(images, mean)
            scores = Reshape(means, flat)
            output0 = Concat<axis = 1>(boxes, scores)
        }"""
    )
    mean = np.eye(3)[:, :, None, None] * np.full((16, 16), 1 / 256)
    boxes = np.array([[(x, y, 16, 16) for y in range(8, 64, 16) for x in range(8, 64, 16)]]).transpose(0, 2, 1)
    for name, values in {"mean": mean, "boxes": boxes}.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(values.astype("f4"), name))
    onnx.helper.set_model_props(model, {"task": "detect", "names": "{0: 'red', 1: 'green', 2: 'blue'}"})
    onnx.save(model, folder / "squares.onnx")

    pixels = np.zeros((64, 64, 3), np.uint8)
    pixels[16:32, 32:48, 0] = 204
    pixels[48:, :16, 2] = 153
    Image.fromarray(pixels).save(folder / "squares.png")


SQUARES = [("red", 0.8, [32, 16, 48, 32]), ("blue", 0.6, [0, 48, 16, 64])]


def assert_finds_squares(json_line):
    found = json.loads(json_line)["detections"]
    assert [(each["label"], round(each["score"], 2), each["box"]) for each in found] == SQUARES
