"""Pictures that differ from one another, and what `kiln predict` gives for each alone."""

import base64
import io
import json
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageChops
from web_server import ASSETS

# A batch may change a score's last bits, and so a pixel at the edge of a region, or a speck.
LEAST_AREA = 30
PIXELS_APART = 2


@dataclass
class Case:
    name: str
    file: bytes
    expected: dict[str, Any]
    overlay: bytes

    def fault_in(self, answer: dict[str, Any]) -> str | None:
        """Why this is not the server's right answer, if it is not."""
        said = answer["image"], answer["width"], answer["height"]
        if said != (self.name, self.expected["width"], self.expected["height"]):
            return f"{self.name} got the answer for {said}"
        regions, findings = self.expected["regions"], answer["findings"]
        for these, those in (regions, findings), (findings, regions):
            for region in these:
                if region["area"] >= LEAST_AREA and not any(alike(region, other) for other in those):
                    return f"{self.name} has {region} in only one of the two answers"
        overlay = base64.b64decode(answer["overlay"])
        if overlay != self.overlay and np.abs(pixels_of(overlay) - pixels_of(self.overlay)).mean() > 0.25:
            return f"{self.name} has another overlay"
        return None


def pixels_of(file: bytes) -> np.ndarray:
    return np.asarray(Image.open(io.BytesIO(file)), np.int16)


def alike(a: dict[str, Any], b: dict[str, Any]) -> bool:
    apart = max(abs(x - y) for x, y in zip(a["box"], b["box"], strict=True))
    return a["label"] == b["label"] and apart <= PIXELS_APART and abs(a["area"] - b["area"]) <= 3 + a["area"] / 50


def make_cases(kiln: str, device: str, sizes: list[tuple[int, int]]) -> list[Case]:
    """A part of the demo's picture for each size. Each starts elsewhere, and the four kinds of file take turns."""
    with tempfile.TemporaryDirectory() as name, Image.open(ASSETS / "sample.png") as sample:
        folder = Path(name)
        paths = [folder / f"{i}.{('png', 'jpg', 'bmp', 'tif')[i % 4]}" for i in range(len(sizes))]
        for i, (path, size) in enumerate(zip(paths, sizes, strict=True)):
            ImageChops.offset(sample, -37 * i, -23 * i).crop((0, 0, *size)).save(path)
        command = [kiln, "predict", str(ASSETS / "defects.onnx"), *map(str, paths), "--device", device]
        lines = subprocess.check_output([*command, "--json", "--output-dir", str(folder / "out")]).splitlines()
        return [
            Case(path.name, path.read_bytes(), result, Path(result["files"]["overlay"]).read_bytes())
            for path, result in zip(paths, map(json.loads, lines), strict=True)
        ]
