"""`kiln verify` against a second engine and against saved outputs."""

import re
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from command import INPUTS, A, B, assert_refused, kiln, save_model, workspace  # noqa: F401
from parity import Target
from test_predict_cli import save
from verified_models import FAULTS, TASKS, X, failed, row_plus, save_chain, save_vision_models, spoil, value, verify


def reference_outputs(path: str, **inputs: np.ndarray) -> list[np.ndarray]:
    return onnxruntime.InferenceSession(path).run(None, inputs)


def test_fp16_agrees_with_the_cpu_on_random_inputs(device: str) -> None:
    save_chain("chain.onnx")
    result = verify("chain.onnx --precision fp16", device=device)
    assert result["reference"]["title"] == "cpu fp32"
    assert any("random" in note for note in result["notes"])
    assert [layer["name"] for layer in result["layers"]] == list("abcde")
    assert {time["name"] for time in result["times"]} >= set("abcde")
    assert result["findings"] == {}
    if device == "cuda":
        assert 0 < value(result, "error") < 0.01
        assert result["layers"][2]["error"] > 0
        assert "CUDA" in result["candidate"]["driver"]
    else:
        assert any("bound to agree" in note for note in result["notes"])


def test_a_planted_overflow_is_traced_and_its_remedy_works(device: str) -> None:
    save_chain("chain.onnx", a=100, b=5000, c=1e-3, d=1e-2)
    result = verify("chain.onnx --precision fp16", 1, device)
    finding = result["findings"]["overflows"]
    assert finding["layer"] == "b"
    assert "overflows" in failed(result)
    flags = "--layer-precision 'b=fp32' --layer-precision 'c=fp32'"
    assert flags in finding["remedy"]
    assert "overflows" in failed(verify("chain.onnx --precision fp16 --layer-precision b=fp32", 1, device))
    assert verify(f"chain.onnx --precision fp16 {flags}", device=device)["findings"] == {}
    assert verify("chain.onnx --precision fp32", device=device)["findings"]["overflows"]["layer"] == "b"


def test_errors_are_numpys_and_the_spoiled_layer_is_blamed() -> None:
    save_chain("chain.onnx")
    np.save("x.npy", X)
    spoil("chain.onnx", "wc", lambda w: w + np.eye(8).reshape(w.shape) / 50)
    [wanted], [got] = reference_outputs("chain.onnx", x=X), reference_outputs("spoiled.onnx", x=X)
    arguments = "spoiled.onnx --reference-model chain.onnx --input x.npy"
    result = verify(arguments, 1)
    assert value(result, "error") == pytest.approx(np.linalg.norm(got - wanted) / np.linalg.norm(wanted), 1e-3)
    assert result["outputs"][0]["largest_difference"] == pytest.approx(np.abs(got - wanted).max(), 1e-3)
    assert [layer["error"] > 0 for layer in result["layers"]] == [False, False, True, True, True]
    assert result["findings"]["diverges"]["layer"] == "c"
    assert verify(f"{arguments} --max-error 0.5 --no-layers")["layers"] == []
    summary = kiln(f"verify {arguments} --device cpu --report page.html", 1).stdout
    assert "Layer 'c' is the first to diverge" in summary
    assert summary.endswith("FAILED.\n")
    assert "first to diverge" in Path("page.html").read_text(encoding="utf-8")


def test_int8_blames_the_layer_that_adds_the_error_and_not_those_that_round() -> None:
    save_chain("chain.onnx")
    Path("samples").mkdir()
    np.save("samples/x.npy", X)
    arguments = "chain.onnx --calibrate samples --input samples/x.npy"
    good = verify(arguments)
    assert good["candidate"]["precision"] == "int8"
    assert good["layers"][1]["error"] > 1e-3
    assert good["findings"] == {}
    finding = verify(f"{arguments} --range rc=0,0.1", 1)["findings"]["diverges"]
    assert finding["layer"] == "c"
    remedy = " ".join(re.findall(r"--layer-precision '\w+=fp16'", finding["remedy"]))
    assert verify(f"{arguments} --range rc=0,0.1 {remedy}")["findings"] == {}


def test_a_quantised_model_needs_its_float_one_as_the_reference() -> None:
    save_chain("chain.onnx")
    Path("samples").mkdir()
    np.save("samples/x.npy", X)
    kiln("build chain.onnx --device cpu --calibrate samples --export-qdq qdq.onnx")
    arguments = "qdq.onnx --precision int8 --input samples/x.npy"
    assert any("--reference-model" in note for note in verify(arguments)["notes"])
    result = verify(f"{arguments} --reference-model chain.onnx")
    assert result["notes"] == []
    assert value(result, "error") > 1e-3


def test_the_first_layer_to_give_nan_is_named() -> None:
    graph = """g (float[2, 3] a) => (float[2, 3] y) {
        [first] p = MatMul(a, w) [second] q = MatMul(p, v) r = Sqrt(q) [third] y = MatMul(r, w)
    }"""
    save_model("root.onnx", graph, w=np.eye(3), v=np.eye(3))
    spoil("root.onnx", "v", np.negative)
    for reference, sides in ("root.onnx", "one side"), ("spoiled.onnx", "both sides"):
        result = verify(f"spoiled.onnx --reference-model {reference}", 1)
        assert value(result, "not_finite") == 6
        assert result["findings"]["not_finite"]["layer"] == "second"
        assert sides in result["findings"]["not_finite"]["message"]


def test_saved_outputs() -> None:
    y, top = reference_outputs("model.onnx", a=A, b=B)
    np.save("y.npy", y.astype(np.float64))
    onnx.save_tensor(onnx.numpy_helper.from_array(top), "top.pb")
    assert len(verify(f"model.onnx {INPUTS} --reference-output y.npy top.pb")["outputs"]) == 2
    np.save("y.npy", y * 1.01)
    result = verify(f"model.onnx {INPUTS} --reference-output y=y.npy", 1)
    assert value(result, "error") == pytest.approx(1 / 101, 1e-3)
    assert any("Only 1 of" in note for note in result["notes"])
    assert failed(verify(f"model.onnx {INPUTS} --reference-output top=y.npy", 1)) == {"wrong_shapes"}


def test_a_plan_is_compared_with_the_model_inside_it() -> None:
    kiln("build model.onnx -o model.kiln --device cpu --min-shape a=2x3 --opt-shape a=4x3 --max-shape a=8x3")
    result = verify("model.kiln --input b=b.npy")
    assert result["candidate"]["model_hash"] == verify("model.onnx")["candidate"]["model_hash"]
    assert any("'a'" in note for note in result["notes"])


@pytest.mark.parametrize("task", TASKS)
def test_each_task_notices_its_fault(task: str) -> None:
    save_vision_models()
    weight, change, measure = FAULTS[task]
    assert value(verify(f"{task}.onnx images"), measure) == pytest.approx(1)
    spoil(f"{task}.onnx", weight, change)
    result = verify(f"spoiled.onnx images scene.png --reference-model {task}.onnx", 1)
    assert measure in failed(result)
    assert len(result["samples"]) == len(result["worst"]) == 3
    assert result["findings"]["diverges"]


def test_a_detector_in_fp16_on_cuda() -> None:
    Target("cuda", "fp16").skip_if_absent()
    save_vision_models()
    assert value(verify("segment.onnx images --precision fp16", device="cuda"), "boxes") == 1


def test_boxes_are_matched_by_overlap_and_may_straddle_the_confidence() -> None:
    save_vision_models()
    arguments = "spoiled.onnx scene.png --reference-model detect.onnx --no-layers"
    spoil("detect.onnx", "rest", row_plus(0, 2))
    assert value(verify(f"{arguments} --match-iou 0.5"), "box_iou") == pytest.approx(6 / 10)

    arguments += " --confidence 0.7 --max-score-difference 1"
    spoil("detect.onnx", "rest", row_plus(6, -0.1))
    result = verify(arguments)
    assert (value(result, "boxes"), value(result, "score_difference")) == (1, pytest.approx(0.1, 1e-3))
    spoil("detect.onnx", "rest", row_plus(6, -0.2))
    result = verify(f"{arguments} --min-agreement 0.6")
    assert value(result, "boxes") == pytest.approx(2 / 3)
    assert [result["samples"][0][key] for key in ("detections", "missing", "extra")] == [2, 1, 0]


def test_boxes_with_no_area_pair_only_where_they_meet() -> None:
    save_vision_models()
    spoil("detect.onnx", "rest", row_plus(2, -8))
    Path("spoiled.onnx").rename("thin.onnx")
    assert value(verify("thin.onnx scene.png"), "box_iou") == 1
    spoil("thin.onnx", "rest", row_plus(0, 5))
    assert value(verify("spoiled.onnx scene.png --reference-model thin.onnx", 1), "boxes") == 0
    spoil("detect.onnx", "rest", row_plus(2, -16))
    verify("spoiled.onnx scene.png --min-agreement 0")


def test_dice_and_miou_are_numpys() -> None:
    spoil("colors.onnx", "same", lambda same: same * np.array([1, 1, 0.5]).reshape(3, 1, 1, 1))
    pixels = np.random.default_rng(5).permuted(np.tile(np.uint8([40, 150, 200]), (64, 64, 1)), axis=2)
    save("noise.png", pixels)
    wanted, got = pixels.argmax(2), (pixels * [1, 1, 0.5]).argmax(2)
    both = np.array([np.sum((wanted == c) & (got == c)) for c in range(3)])
    total = np.array([np.sum(wanted == c) + np.sum(got == c) for c in range(3)])
    result = verify("spoiled.onnx noise.png --reference-model colors.onnx --task semantic --output-layout nchw", 1)
    assert value(result, "dice") == pytest.approx((2 * both / total)[1:].mean())
    assert value(result, "miou") == pytest.approx((both / (total - both)).mean())


def test_outputs_decide_where_nothing_is_found() -> None:
    save_vision_models()
    spoil("detect.onnx", "rest", row_plus(0, 2))
    save("black.png", np.zeros((64, 64, 3), np.uint8))
    assert failed(verify("spoiled.onnx black.png --reference-model detect.onnx", 1)) == {"error"}
    assert "top1" not in verify("classify.onnx black.png --confidence 0.5")["measures"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("colors.onnx empty", "empty"),
        ("colors.onnx flag.png a.npy --task semantic --output-layout nchw", "a.npy"),
        ("colors.onnx flag.png --input a.npy", "--input"),
        ("colors.onnx flag.png --report flag.png", "replace"),
        ("model.onnx --report missing/page.html", "missing"),
        ("model.onnx --confidence 0.5", "needs images"),
        ("model.onnx --min-agreement 0.5", "need images"),
        ("model.onnx --max-error nan", "--max-error"),
        ("model.onnx --reference-device tpu", "--reference-device"),
        ("model.onnx --reference-model missing.onnx", "cannot load the reference"),
        ("model.onnx --reference-model colors.onnx", "cannot load the reference"),
        ("model.onnx --reference-output b.npy", "every input"),
        (f"model.onnx {INPUTS} --reference-output z=b.npy", "'z'"),
        ("model.onnx --input a=b.npy", "'a'"),
        ("model.onnx --baseline ''", "--baseline"),
    ],
)
def test_refusals(arguments: str, words: str) -> None:
    Path("empty").mkdir()
    assert_refused(f"verify {arguments} --device cpu", words)
