"""The image libraries are built with MSVC, and Kiln's errors are thrown through their frames."""

import io
import os
from pathlib import Path

import image_writers
import numpy as np
from command import save_model
from PIL import Image
from wine import ASSETS, json_lines, kiln, linux_kiln


def encoded_files() -> dict[str, bytes]:
    picture = Image.open(ASSETS / "sample.png").crop((80, 0, 211, 77))
    deep = np.asarray(picture).astype("u2") * 251

    def encode(kind: str, mode: str = "RGB", **options: object) -> bytes:
        stream = io.BytesIO()
        picture.convert(mode).save(stream, kind, **options)
        return stream.getvalue()

    return {
        "plain.jpg": encode("JPEG"),
        "progressive.jpg": encode("JPEG", progressive=True),
        "cmyk.jpg": encode("JPEG", "CMYK"),
        "rgb.png": encode("PNG"),
        "palette.png": encode("PNG", "P"),
        "interlaced.png": image_writers.png(deep, interlaced=True),
        "bitmap.bmp": encode("BMP"),
        "lzw.tif": encode("TIFF", compression="tiff_lzw"),
        "jpeg.tif": encode("TIFF", compression="jpeg"),
        "tiles.tif": image_writers.tiff(deep, tiled=True, predictor=2),
    }


def decode_on_both(files: dict[str, bytes], status: int) -> list[str | None]:
    """Requires the same pixels or the same error from Windows and Linux, and returns each file's error."""
    save_model("same.onnx", "g (float[1, 3, h, w] x) => (float[1, 3, h, w] y) { y = Relu(x) }")
    for name, data in files.items():
        Path(name).write_bytes(data)
    command = ["predict", "same.onnx", *files, "--task", "semantic", "--device", "cpu", "--json", "--dump-input"]
    found, expected = (
        [line.get("error") for line in json_lines(program(*command, "--output-dir", folder, status=status))]
        for program, folder in ((kiln, "windows"), (linux_kiln, "linux"))
    )
    assert found == expected
    assert sorted(os.listdir("windows")) == sorted(os.listdir("linux"))
    assert len(os.listdir("windows")) == 3 * found.count(None)
    for path in Path("linux").iterdir():
        read = np.load if path.suffix == ".npy" else Image.open
        np.testing.assert_array_equal(read("windows" / Path(path.name)), read(path), err_msg=path.name)
    return found


def test_each_format_is_read_and_written_as_on_linux() -> None:
    files = encoded_files()
    assert decode_on_both(files, status=0) == [None] * len(files)


def test_damaged_files_are_refused_as_on_linux() -> None:
    random = np.random.default_rng(0)
    damaged = {}
    for name, data in encoded_files().items():
        for size in (20, len(data) // 3, len(data) * 2 // 3):
            damaged[f"截断{size}-{name}"] = data[:size]
        for index in range(8):
            changed = np.frombuffer(data, np.uint8).copy()
            start = random.integers(len(data) // 8, len(data) - 16)
            changed[start : start + 16] = random.integers(0, 256, 16)
            damaged[f"损坏{index}-{name}"] = changed.tobytes()
    errors = decode_on_both(damaged, status=2)
    assert all(error for name, error in zip(damaged, errors, strict=True) if name.startswith("截断"))
