"""Every test works in a folder with a Chinese name, which holds the demo's model and picture."""

import os
import shutil
from pathlib import Path

import pytest
from wine import ASSETS, windows_path


@pytest.fixture(autouse=True)
def workspace(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    if "KILN_WINDOWS_DOTNET" not in os.environ:
        pytest.exit("run these tests with ./dev test windows", returncode=2)
    folder = tmp_path / "检测 工位"
    folder.mkdir()
    shutil.copy(ASSETS / "defects.onnx", folder / "模型.onnx")
    shutil.copy(ASSETS / "sample.png", folder / "图片.png")
    monkeypatch.chdir(folder)
    monkeypatch.setenv("KILN_CACHE_DIR", windows_path(tmp_path / "缓存"))
    for name in ("KILN_NVRTC", "CUDA_PATH", "KILN_SIMD"):
        monkeypatch.delenv(name, raising=False)
    return folder
