"""TensorRT's calibration caches."""

import struct
from pathlib import Path

import pytest
from command import assert_refused
from parity import shared_file
from qdq_cases import RESIDUAL, Network
from qdq_files import BUILD, Exported, empty_folder, save_network  # noqa: F401

HEADER = "TRT-8601-EntropyCalibration2"
TENSORS = ["r", "pool", "ar", "block", "cr", "shortcut", "out", "flat"]
CACHED = "--calibration-cache model.cache"


def save_cache(tensors: list[str], ending: str = "\n", encoding: str = "utf-8") -> None:
    lines = [HEADER, "(Unnamed Layer* 3) [Shuffle]_output:0: 3c010204", "stem: 0"]
    lines += [f"{tensor}: {struct.pack('>f', 0.25).hex()}" for tensor in tensors]
    Path("model.cache").write_bytes(ending.join(lines).encode(encoding))


@pytest.mark.parametrize(("ending", "encoding"), [("\n", "utf-8"), (" \r\n\r\n", "utf-8-sig")])
def test_scales_are_kept_and_relu_is_unsigned(ending: str, encoding: str) -> None:
    save_network(RESIDUAL)
    save_cache(TENSORS, ending, encoding)
    exported = Exported(CACHED)
    assert (exported.groups(), exported.log.count("warning")) == (RESIDUAL.groups, 0)
    assert (exported.scale("shortcut"), exported.scale("ar")) == pytest.approx((0.25, 0.25 * 127 / 255))


def test_missing_tensors() -> None:
    save_network(RESIDUAL)
    save_cache(["r", "block", "cr", "flat"])
    exported = Exported(CACHED)
    assert exported.groups() == "+r pool, +block, +cr, +out flat"
    assert "'Conv:b' (tensor 'ar'), 'Conv:down' (tensor 'shortcut')" in exported.log
    save_cache([])
    assert_refused(f"{BUILD} {CACHED} -o int8.kiln", "another model")


def test_a_cache_that_tensorrt_wrote() -> None:
    network = Network("(float[2, 4, 16, 16] y) { images = Neg(x) y = Conv(images, w4x3x1x1) }")
    save_network(network)
    Path("model.cache").write_bytes(shared_file("formats/tensorrt-calibration.cache").read_bytes())
    assert Exported(f"{CACHED} --layer-precision *=int8").scale("images") == pytest.approx(1 / 127)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no scales"),
        ("r: 3c010204", "line 1: expected a header"),
        (f"{HEADER}\r\n\r\nr 3c010204", "line 3: expected 'NAME: SCALE'"),
        (f"{HEADER}\nr: 3c01", "line 2: '3c01' is not a scale"),
        (f"{HEADER}\nr: 7fc00000", "positive and finite"),
        (f"{HEADER}\nr: bc010204", "positive and finite"),
        (f"{HEADER}\nr: 3c010204\nr: 3d010204", "line 3: 'r' already has another scale"),
    ],
)
def test_damaged_caches(text: str, cause: str) -> None:
    save_network(RESIDUAL)
    Path("model.cache").write_bytes(text.encode())
    assert_refused(f"{BUILD} {CACHED} -o int8.kiln", "model.cache", cause)
