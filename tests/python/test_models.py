"""Whole models against ONNX Runtime: the zoo, and trained models on real photos and text."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from hub_models import hub_file, trained_resnet
from parity import CPU, ROOT, TARGETS, Array, Target, locked, relative_error, run_kiln, run_onnxruntime, shared_file
from PIL import Image

sys.path.insert(0, str(ROOT / "bench"))

IMAGENET_MEAN, IMAGENET_STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])

Report = Callable[[str], None]

every_target = pytest.mark.parametrize("target", TARGETS, ids=str)
cpu_only = pytest.mark.parametrize("target", [CPU], ids=str)


@pytest.fixture(autouse=True)
def available_target(target: Target) -> None:
    target.skip_if_absent()


def judge(errors: dict[str, float], limits: dict[str, float], report: Report) -> None:
    report(", ".join(f"{part} {error:.1e} (limit {limits[part]:.1e})" for part, error in errors.items()))
    assert {part: error for part, error in errors.items() if error > limits[part]} == {}


def judge_parts(parts: dict[str, tuple[Array, Array]], target: Target, report: Report) -> None:
    errors = {part: relative_error(output, reference) for part, (output, reference) in parts.items()}
    judge(errors, dict.fromkeys(errors, target.tolerance), report)


def zoo_case(name: str, batch: int) -> Any:
    import cases  # here, because PyTorch takes seconds to load

    case = cases.Case(name, batch, ROOT / "build" / "zoo")
    with locked(case.model):
        if not cases.is_prepared(case):
            cases.prepare_model([case], threads=min(4, cases.core_count()))
    return case


def zoo_errors(case: Any, output: Array) -> dict[str, float]:
    reference = np.load(case.references[0])
    assert output.shape == reference.shape
    parts = {"boxes": slice(4), "scores": slice(4, None)} if case.name == "yolov8n" else {"output": slice(None)}
    return {part: relative_error(output[:, rows], reference[:, rows]) for part, rows in parts.items()}


def pytorch_fp16_output(case: Any) -> Array:
    import cases
    import peers
    import torch
    import zoo

    [saved] = case.output_files("pytorch")
    with locked(saved), torch.no_grad():
        if not saved.exists():
            if not torch.cuda.is_available():
                pytest.fail("the error is above 1e-2, and this PyTorch has no GPU on which to measure its own")
            model = peers.fold_batch_norms(zoo.WORKLOADS[case.name].build()).cuda().half()
            x = torch.from_numpy(np.load(case.input)).cuda()
            cases.save(saved, model(x.half() if x.is_floating_point() else x).float().cpu().numpy())
    return np.load(saved)


@every_target
@pytest.mark.parametrize(
    ("name", "batch"),
    [("unet", 1), ("bert", 1), ("resnet50", 1), ("yolov8n", 1), ("bert", 2), ("resnet50", 3), ("yolov8n", 2)],
)
def test_zoo(name: str, batch: int, target: Target, report: Report) -> None:
    case = zoo_case(name, batch)
    x = np.load(case.input)
    # Built for batch 1, so that a larger batch runs the general kernels.
    options = ["--shape", "input=" + "x".join(map(str, (1, *x.shape[1:])))]
    errors = zoo_errors(case, run_kiln(case.model, {"input": x}, target, options)[0])

    limits = dict.fromkeys(errors, target.tolerance)
    if not target.exact and max(errors.values()) > target.tolerance:
        for part, error in zoo_errors(case, pytorch_fp16_output(case)).items():
            if target.tolerance < error < np.inf:
                limits[part] = 2 * error
    judge(errors, limits, report)


def photos(names: list[str], width: int, height: int) -> Array:
    """RGB from 0 to 255, stretched, as [N, H, W, 3]."""
    images = [Image.open(shared_file(f"images/{name}")).convert("RGB") for name in names]
    return np.stack([np.asarray(image.resize((width, height), Image.Resampling.BILINEAR)) for image in images])


def channels_first(images: Array) -> Array:
    return np.ascontiguousarray(images.transpose(0, 3, 1, 2), np.float32)


def imagenet_input(images: Array) -> Array:
    return channels_first((images / 255 - IMAGENET_MEAN) / IMAGENET_STD)


def run_both(model: Path, inputs: dict[str, Array], target: Target) -> list[tuple[Array, Array]]:
    return list(zip(run_kiln(model, inputs, target), run_onnxruntime(model, inputs), strict=True))


@every_target
def test_yolox(target: Target, report: Report) -> None:
    bgr = channels_first(photos(["astronaut.png"], 416, 416)[..., ::-1])
    [(output, reference)] = run_both(shared_file("models/yolox_nano.onnx"), {"images": bgr}, target)
    person = reference[..., 4] * reference[..., 5]
    assert person.max() > 0.8
    columns = {"boxes": slice(4), "objectness": slice(4, 5), "classes": slice(5, None)}
    judge_parts({part: (output[..., c], reference[..., c]) for part, c in columns.items()}, target, report)


@every_target
def test_portrait_segmentation(target: Target, report: Report) -> None:
    rgb = channels_first(photos(["astronaut.png", "camera.png"], 256, 256) / 255)
    [(output, reference)] = run_both(shared_file("models/prisma_nchw.onnx"), {"input_3": rgb}, target)
    assert all(0.1 < (mask > 0.5).mean() < 0.9 for mask in reference)
    judge_parts({"astronaut": (output[0], reference[0]), "camera": (output[1], reference[1])}, target, report)


@every_target
def test_text_detection(target: Target, report: Report) -> None:
    x = imagenet_input(photos(["bus.jpg"], 736, 992))
    [(output, reference)] = run_both(shared_file("models/en_PP-OCRv3_det.onnx"), {"x": x}, target)
    assert (reference > 0.5).sum() > 1000
    if target.exact:
        judge_parts({"map": (output, reference)}, target, report)
        return
    # The map is nearly binary, so a few flipped pixels on the edges outweigh everything else in L2.
    error = relative_error(output, reference)
    found, expected = output > 0.5, reference > 0.5
    dice = 2 * (found & expected).sum() / (found.sum() + expected.sum())
    report(f"Dice {dice:.4f} (at least 0.99), map {error:.1e}")
    assert np.isfinite(error)
    assert dice >= 0.99


@every_target
def test_face_detection(target: Target, report: Report) -> None:
    x = channels_first((photos(["astronaut.png"], 320, 240) - 127.0) / 128)
    scores, boxes = run_both(shared_file("models/ultraface-RFB-320.onnx"), {"input": x}, target)
    # The background's scores are nearly all 1, and would hide the faces'.
    faces = (scores[0][..., 1], scores[1][..., 1])
    assert faces[1].max() > 0.9
    judge_parts({"boxes": boxes, "scores": scores, "face scores": faces}, target, report)


@cpu_only
def test_trained_resnet(target: Target, report: Report) -> None:
    x = imagenet_input(photos(["chelsea.png", "coffee.png"], 224, 224))
    [(output, reference)] = run_both(trained_resnet(), {"pixels": x}, target)
    judge_parts({"logits": (output, reference)}, target, report)
    cats, espresso = range(281, 286), 967
    assert output[0].argmax() in cats
    assert output[1].argmax() == espresso


@cpu_only
def test_sentence_embeddings(target: Target, report: Report) -> None:
    repository = "Xenova/all-MiniLM-L6-v2"
    tokenizer = pytest.importorskip("tokenizers").Tokenizer.from_file(str(hub_file(repository, "tokenizer.json")))
    tokenizer.enable_padding()
    encoded = tokenizer.encode_batch(
        [
            "A kiln fires clay into pottery.",
            "Potters bake their bowls and vases in a very hot oven, often for more than twelve hours.",
            "The train is late.",
        ]
    )
    inputs = {
        "input_ids": np.array([text.ids for text in encoded], np.int64),
        "attention_mask": np.array([text.attention_mask for text in encoded], np.int64),
        "token_type_ids": np.array([text.type_ids for text in encoded], np.int64),
    }
    assert not inputs["attention_mask"].all()
    [states] = run_both(hub_file(repository, "onnx/model.onnx"), inputs, target)
    judge_parts({"hidden states": states}, target, report)
