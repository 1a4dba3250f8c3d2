"""A photo at random shapes for the text detector en_PP-OCRv3_det, and how its outputs are judged."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from trained import imagenet

Array = NDArray[Any]

STRIDE = 32
PROFILE = ["--min-shape", "x=1x3x32x32", "--opt-shape", "x=1x3x640x640", "--max-shape", "x=1x3x1280x1280"]
MOST_ERROR, LEAST_DICE = 1e-4, 0.99


def random_sizes(count: int, largest: int) -> list[tuple[int, int]]:
    """Different heights and widths that the model takes."""
    steps = largest // STRIDE
    picks = np.random.default_rng(0).choice(steps * steps, count, replace=False)
    return [(STRIDE * (int(pick) // steps + 1), STRIDE * (int(pick) % steps + 1)) for pick in picks]


def as_input(photo: Path, height: int, width: int) -> Array:
    rgb = np.asarray(Image.open(photo).convert("RGB").resize((width, height), Image.Resampling.BILINEAR))
    return np.ascontiguousarray(imagenet(rgb).transpose(2, 0, 1)[None], np.float32)


def map_error(output: Array, reference: Array) -> float:
    """Relative L2 error. At some shapes the model sees no text, so the norm counts as at least one pixel of it."""
    if output.shape != reference.shape or not np.isfinite(output).all():
        return np.inf
    exact = reference.astype(np.float64)
    return float(np.linalg.norm(output - exact)) / max(float(np.linalg.norm(exact)), 1.0)


def dice(outputs: list[Array], references: list[Array]) -> float:
    """Of the text in all the maps together."""
    found, expected = (np.concatenate([each.ravel() > 0.5 for each in maps]) for maps in (outputs, references))
    return float(2 * (found & expected).sum() / (found.sum() + expected.sum()))
