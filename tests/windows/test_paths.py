"""The kiln command with each of Windows' ways to name a file."""

import os
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image
from wine import json_lines, kiln, linux_kiln, windows_path

CPU = ("--device", "cpu")
BENCH = ("bench", "模型.onnx", *CPU, "--shape", "image=1x3x8x8", "--runs", "1", "--duration", "0")


@pytest.fixture
def share(workspace: Path) -> Iterator[str]:
    """The workspace as a network share, which to Wine is a link in its prefix."""
    server = Path(os.environ["WINEPREFIX"]) / "dosdevices/unc" / f"kiln-{uuid.uuid4().hex[:8]}"
    server.mkdir(parents=True)
    (server / "共享").symlink_to(workspace)
    yield f"\\\\{server.name}\\共享\\"
    (server / "共享").unlink()
    server.rmdir()


@pytest.fixture(params=["relative", "drive", "slashes", "share"])
def here(request: pytest.FixtureRequest, workspace: Path, share: str) -> str:
    """What goes before a name in the workspace."""
    forms = {"relative": "", "drive": windows_path(workspace) + "\\", "slashes": f"{workspace}/", "share": share}
    return forms[request.param]


def save_with_external_data(path: str, location: str) -> None:
    model = onnx.load("模型.onnx")
    onnx.save(model, path, save_as_external_data=True, location="权重.bin")
    for tensor in model.graph.initializer:
        for entry in tensor.external_data:
            if entry.key == "location":
                entry.value = location
    Path(path).write_bytes(model.SerializeToString())


def test_from_a_model_to_a_plan_to_masks(here: str) -> None:
    save_with_external_data("外部.onnx", "权重.bin")
    os.mkdir("照片")
    shutil.copy("图片.png", "照片/𠮷😀.PNG")
    Path("计划.kiln").write_text("an older file")

    kiln("build", f"{here}外部.onnx", *CPU, "-o", f"{here}计划.kiln")
    [line] = json_lines(
        kiln("predict", f"{here}计划.kiln", f"{here}照片\\", *CPU, "--output-dir", f"{here}结果\\甲\\", "--json")
    )
    assert line["image"] == f"{here}照片\\𠮷😀.PNG"

    linux_kiln("predict", "计划.kiln", "图片.png", *CPU, "--output-dir", "linux")
    expected = np.asarray(Image.open("linux/图片.mask.png"))
    assert expected.sum() > 1000
    np.testing.assert_array_equal(Image.open("结果/甲/𠮷😀.mask.png"), expected)
    assert not list(Path().rglob(".kiln-*"))


def test_a_baseline_is_recorded_where_it_was_asked_for(here: str) -> None:
    kiln("verify", "模型.onnx", "图片.png", *CPU, "--record", f"{here}基线\\甲")
    assert os.listdir("基线") == ["甲"]
    assert "Passed" in kiln("verify", "模型.onnx", *CPU, "--baseline", f"{here}基线\\甲").stdout
    assert "Passed" in linux_kiln("verify", "模型.onnx", *CPU, "--baseline", "基线/甲").stdout


def test_results_do_not_replace_a_picture(here: str) -> None:
    shutil.copy("图片.png", "图片.MASK.png")
    kiln("predict", "模型.onnx", f"{here}图片.png", f"{here}图片.MASK.png", *CPU, "--output-dir", ".\\")
    assert Path("图片.MASK.png").read_bytes() == Path("图片.png").read_bytes()
    assert Path("图片-2.mask.png").exists()


def test_a_report_does_not_replace_the_model(here: str) -> None:
    model = Path("模型.onnx").read_bytes()
    assert "would replace the model" in kiln(*BENCH, "--report", f"{here}模型.ONNX", status=2).stderr
    assert Path("模型.onnx").read_bytes() == model


def test_two_outputs_cannot_differ_only_in_case() -> None:
    result = kiln("build", "模型.onnx", *CPU, "-o", "é.kiln", "--timing-cache", "É.KILN", status=2)
    assert "would replace" in result.stderr


def test_output_can_go_to_the_null_device() -> None:
    before = sorted(os.listdir())
    kiln("build", "模型.onnx", *CPU, "-o", "NUL")
    kiln(*BENCH, "--trace", "nul")
    assert sorted(os.listdir()) == before


@pytest.mark.parametrize("location", ["..\\权重.bin", "\\权重.bin", "Z:权重.bin", "Z:\\权重.bin"])
def test_external_data_stays_in_its_folder(location: str) -> None:
    save_with_external_data("外部.onnx", location)
    assert "not a path inside" in kiln("inspect", "外部.onnx", *CPU, status=2).stderr


def test_a_link_out_of_the_folder_needs_the_option() -> None:
    save_with_external_data("外部.onnx", "权重.bin")
    Path("权重.bin").symlink_to(Path("权重.bin").rename("../别处.bin"))
    assert "is a link that leaves" in kiln("inspect", "外部.onnx", *CPU, status=2).stderr
    kiln("inspect", "外部.onnx", *CPU, "--allow-external-links")


def test_an_error_names_the_file() -> None:
    assert "cannot read '没有\\模型.onnx'" in kiln("inspect", "没有\\模型.onnx", status=2).stderr
