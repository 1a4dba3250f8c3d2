"""INT8 against FP32 with trained models, on photos that calibration did not see. docs/precision.md has the figures."""

import importlib.util
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from command import kiln, kiln_json
from detections import compare, detections_in, dice, predict
from hub_models import trained_resnet
from parity import CPU, Target, shared_file
from PIL import Image, ImageOps

Report = Callable[[str], None]

pytestmark = pytest.mark.skipif(not os.environ.get("KILN_EVERY_EXPORT"), reason="slow; set KILN_EVERY_EXPORT=1")

UNSEEN = ["astronaut.png", "camera.png", "chelsea.png", "coffee.png", "bus.jpg"]


def photo(name: str) -> Path:
    return shared_file(f"images/{name}")


def packaged_photo(package: str, relative: str) -> Path:
    """From the folder of test photos if it is there, for a machine that lacks the package."""
    spec = importlib.util.find_spec(package)
    return Path(spec.origin).parent / relative if spec and spec.origin else photo(Path(relative).name)


def save_crops(photos: list[Path], count: int, folder: Path) -> list[Path]:
    """Of each photo: the whole, and then random parts with 40% to 100% of each side, half of them mirrored."""
    random = np.random.default_rng(0)
    folder.mkdir()
    for path in photos:
        whole = ImageOps.exif_transpose(Image.open(path)).convert("RGB")
        whole.thumbnail((800, 800))
        for index in range(count):
            size = np.array(whole.size) * (random.uniform(0.4, 1, 2) if index else 1)
            corner = (whole.size - size) * random.uniform(size=2)
            crop = whole.crop((*corner, *(corner + size)))
            (ImageOps.mirror(crop) if index % 2 else crop).save(folder / f"{path.stem}-{index}.bmp")
    return sorted(folder.iterdir())


@pytest.fixture
def build(device: str, tmp_path: Path) -> Callable[[Path, str], tuple[Path, Any]]:
    photos = [
        packaged_photo("matplotlib", "mpl-data/sample_data/grace_hopper.jpg"),
        packaged_photo("ultralytics", "assets/zidane.jpg"),
        photo("Landscape_6.jpg"),
        photo("obb.jpg"),
    ]
    save_crops(photos, 8, tmp_path / "calibration")

    def build_plan(model: Path, options: str) -> tuple[Path, Any]:
        plan = tmp_path / "model.kiln"
        common = f"--device {device} --optimization-level 0 --calibrate {tmp_path / 'calibration'}"
        kiln(f"build {model} -o {plan} {common} {options}", timeout=1800)
        built = kiln_json(f"inspect {plan} --device {device}")
        assert any(layer["type"] in ("qint8", "quint8") for layer in built["layers"])
        return plan, built["calibration"]

    return build_plan


def test_resnet(device: str, build: Any, tmp_path: Path, report: Report) -> None:
    model, crops = trained_resnet(), save_crops([photo(name) for name in UNSEEN], 70, tmp_path / "crops")
    plan, _ = build(model, "--preset imagenet")
    exact = predict(model, crops, Target(device, "fp32"), "--preset=imagenet", "--optimization-level=0")
    sure = {Path(line["image"]): line["classes"][0]["class"] for line in exact if line["classes"][0]["score"] >= 0.5}
    found = predict(plan, list(sure), Target(device, "int8"))
    same = sum(line["classes"][0]["class"] == label for line, label in zip(found, sure.values(), strict=True))
    report(f"the same class on {same} of {len(sure)} crops, in {len(set(sure.values()))} classes (at least 97%)")
    assert len(sure) >= 200
    assert same >= 0.97 * len(sure)


def test_portraits(device: str, build: Any, tmp_path: Path, report: Report) -> None:
    model, photos = shared_file("models/prisma_nchw.onnx"), [photo("astronaut.png"), photo("camera.png")]
    plan, _ = build(model, "--task semantic")
    exact = predict(model, photos, CPU, "--task=semantic", "--output-dir", tmp_path / "exact")
    found = predict(plan, photos, Target(device, "int8"), "--output-dir", tmp_path / "found")
    masks = [[np.array(Image.open(line["files"]["mask"])) == 1 for line in lines] for lines in (exact, found)]
    scores = [dice(*pair) for pair in zip(*masks, strict=True)]
    report(f"Dice {scores[0]:.4f} and {scores[1]:.4f} (at least 0.98)")
    assert all(mask.sum() > 1000 for mask in masks[0])
    assert min(scores) >= 0.98


def test_yolox_under_a_budget(device: str, build: Any, report: Report) -> None:
    model, photos = shared_file("models/yolox_nano.onnx"), [photo(name) for name in UNSEEN]
    plan, calibration = build(model, "--preset yolox --accuracy-budget 0.05")
    report(f"{len(calibration['raised_layers'])} layers raised, for a loss of {calibration['accuracy']['loss']:.4f}")
    exact = predict(model, photos, CPU, "--preset=yolox", "--confidence=0.5")
    for wanted, found in zip(exact, predict(plan, photos, Target(device, "int8")), strict=True):
        result = compare(detections_in(found), detections_in(wanted), {"1 - IoU": 0.2})
        report(f"{Path(wanted['image']).name} {result}")
        assert result.matched == result.total > 0, result.misses
