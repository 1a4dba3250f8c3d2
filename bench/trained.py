"""The trained float models of the shared folder, each with a photo on which it finds something."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

SHARED = Path(os.environ.get("KILN_SHARED", Path(__file__).resolve().parents[2] / "shared"))


@dataclass(frozen=True)
class Trained:
    file: str
    photo: str
    input_name: str
    shape: tuple[int, int, int]
    normalise: Callable[[Array], Array]  # takes RGB from 0 to 255, channels last
    output_names: tuple[str, ...] = ("output",)
    batches = (1,)
    checked_items = None

    @property
    def outputs(self) -> dict[str, dict[str, slice]]:
        return {name: {name: slice(None)} for name in self.output_names}

    @property
    def files(self) -> tuple[Path, Path]:
        return SHARED / "models" / self.file, SHARED / "images" / self.photo

    def sample(self, batch: int) -> Array:
        from PIL import Image  # here, so that the zoo does not need it

        photo = Image.open(self.files[1]).convert("RGB").resize(self.shape[:0:-1], Image.Resampling.BILINEAR)
        return np.stack([self.normalise(np.asarray(photo, np.float32)).transpose(2, 0, 1)] * batch, dtype=np.float32)


def imagenet(rgb: Array) -> Array:
    return (rgb / 255 - np.array([0.485, 0.456, 0.406])) / np.array([0.229, 0.224, 0.225])


TRAINED = {
    "yolox": Trained("yolox_nano.onnx", "astronaut.png", "images", (3, 416, 416), lambda rgb: rgb[..., ::-1]),
    "prisma": Trained("prisma_nchw.onnx", "astronaut.png", "input_3", (3, 256, 256), lambda rgb: rgb / 255),
    "ocr": Trained("en_PP-OCRv3_det.onnx", "bus.jpg", "x", (3, 640, 640), imagenet),
    "ultraface": Trained(
        "ultraface-RFB-320.onnx", "astronaut.png", "input", (3, 240, 320), lambda rgb: (rgb - 127) / 128,
        ("scores", "boxes"),
    ),
}  # fmt: skip


def absent_file(name: str) -> Path | None:
    return next((path for path in TRAINED[name].files if not path.exists()), None) if name in TRAINED else None
