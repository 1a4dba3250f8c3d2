"""NVIDIA's own NVRTC for Windows, which compiles without a GPU."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from command import save_model
from wine import BIN, add_nvrtc, json_lines, kiln, windows_path, wine

BUILD = ("build", "卷积.onnx", "-o", "计划.kiln", "--device", "cpu", "--precision", "fp16", "--target", "sm_86")


@pytest.fixture
def folder() -> Path:
    """Holds NVRTC."""
    graph = "g (float[1, 16, 8, 8] x) => (float[1, 16, 6, 6] y) { y = Conv(x, w) }"
    save_model("卷积.onnx", graph, w=np.ones((16, 16, 3, 3)))
    folder = Path("程序 文件").absolute()
    folder.mkdir()
    add_nvrtc(folder)
    return folder


def assert_compiled(cache: Path) -> None:
    plan = Path("计划.kiln").read_bytes()
    assert b"kernels sm_86" in plan
    assert b"\x7fELF" in plan
    assert any((cache / "kernels").iterdir())


def test_beside_the_library(folder: Path) -> None:
    shutil.copy(BIN / "kiln.dll", folder)
    program = Path(shutil.copy(BIN / "kiln.exe", folder))
    [report] = json_lines(wine(program, "doctor", "--json", status=1))
    checks = {check["name"]: check for check in report["checks"]}
    assert checks["NVRTC"]["detail"] == f"version 13.0, {windows_path(folder / 'nvrtc64_130_0.dll')}"
    assert "nvcuda.dll" in checks["NVIDIA driver"]["detail"]

    wine(program, *BUILD, "--cache-dir", "缓存")
    assert_compiled(Path("缓存"))


def test_in_a_folder_that_is_named(folder: Path, tmp_path: Path) -> None:
    kiln(*BUILD, KILN_NVRTC=folder.name)
    assert_compiled(tmp_path / "缓存")


@pytest.mark.parametrize(
    ("name", "words"),
    [("nvrtc64_130_0.dll", "was not found in 程序 文件"), ("nvrtc-builtins64_130.dll", "cannot find its built-ins")],
)
def test_a_damaged_library_is_reported(folder: Path, name: str, words: str) -> None:
    (folder / name).unlink()
    (folder / name).write_bytes(b"MZ" + bytes(100))
    assert words in kiln(*BUILD, status=3, KILN_NVRTC=folder.name).stderr
