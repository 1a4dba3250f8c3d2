"""Each set of CPU kernels, against ONNX Runtime and the Linux build."""

from pathlib import Path

import numpy as np
import pytest
from detections import assert_same, detections_in
from parity import relative_error, run_onnxruntime, shared_file
from PIL import Image
from wine import ASSETS, json_lines, kiln, linux_kiln

FLAGS = {
    "portable": None,
    "avx2": "avx2",
    "avx2_vnni": "avx_vnni",
    "avx512": "avx512bw",
    "avx512_vnni": "avx512_vnni",
}


@pytest.fixture(params=FLAGS)
def simd(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> str:
    flag = FLAGS[request.param]
    if flag and flag not in Path("/proc/cpuinfo").read_text().split():
        pytest.skip(f"this processor has no {flag}")
    monkeypatch.setenv("KILN_SIMD", request.param)
    return request.param


def planes(picture: Path, width: int, height: int) -> np.ndarray:
    pixels = np.asarray(Image.open(picture).convert("RGB").resize((width, height)))
    return np.ascontiguousarray(pixels.transpose(2, 0, 1)[None], np.float32)


def assert_matches_onnxruntime(model: Path, name: str, x: np.ndarray) -> None:
    np.save("输入.npy", x)
    kiln("run", model, "--device", "cpu", "--input", f"{name}=输入.npy", "--output-dir", "输出")
    for index, reference in enumerate(run_onnxruntime(model, {name: x})):
        assert relative_error(np.load(f"输出/output_{index}.npy"), reference) < 1e-4


def test_the_demo_model(simd: str) -> None:
    [report] = json_lines(kiln("inspect", "模型.onnx", "--device", "cpu", "--json"))
    assert any(layer["kernel"].endswith(f"_{simd}") for layer in report["layers"])
    assert_matches_onnxruntime(Path("模型.onnx"), "image", planes(ASSETS / "sample.png", 200, 136) / 255)


@pytest.mark.usefixtures("simd")
@pytest.mark.parametrize(
    ("model", "name", "size", "scale"),
    [
        ("yolox_nano", "images", (416, 416), 1),
        ("prisma_nchw", "input_3", (256, 256), 255),
        ("ultraface-RFB-320", "input", (320, 240), 255),
    ],
)
def test_trained_models(model: str, name: str, size: tuple[int, int], scale: int) -> None:
    x = planes(shared_file("images/astronaut.png"), *size) / scale
    assert_matches_onnxruntime(shared_file(f"models/{model}.onnx"), name, x)


@pytest.mark.usefixtures("simd")
def test_a_quantised_detector() -> None:
    command = ["predict", shared_file("models/yolov8n-seg-uint8.onnx"), shared_file("images/bus.jpg"), "--json"]
    [found], [expected] = (json_lines(program(*command, "--device", "cpu")) for program in (kiln, linux_kiln))
    assert len(expected["detections"]) >= 4
    assert_same(detections_in(found), detections_in(expected), threshold=0.5)


def test_unknown_kernels_are_refused() -> None:
    result = kiln("inspect", "模型.onnx", "--device", "cpu", status=2, KILN_SIMD="neon")
    assert "KILN_SIMD is 'neon', but must be one of: portable" in result.stderr
