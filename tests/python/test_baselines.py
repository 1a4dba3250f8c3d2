"""`kiln verify --record` and `--baseline`. The baselines in tests/data are never regenerated."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from command import INPUTS, A, assert_refused, kiln, save_model, workspace  # noqa: F401
from parity import ROOT
from verified_models import FAULTS, TASKS, X, contents, failed, save_chain, save_vision_models, spoil, value, verify

PINNED = ROOT / "tests/data/baselines-format-1"
MANIFEST = Path("base/baseline.json")


def record(arguments: str, on: str = "cpu") -> None:
    assert json.loads(kiln(f"verify {arguments} --record base --device {on} --json").stdout)["baseline"] == "base"


def edit(change: Callable[[Any], object]) -> None:
    manifest = json.loads(MANIFEST.read_text(encoding="utf-8"))
    change(manifest)
    MANIFEST.write_text(json.dumps(manifest))


def test_a_baseline_of_tensors_says_what_changed(device: str) -> None:
    record(f"model.onnx {INPUTS} --precision fp16", device)
    np.testing.assert_array_equal(np.load("base/inputs/0.npy"), A)
    Path("a.npy").unlink()
    result = verify("model.onnx --baseline base", device="auto")
    assert result["changes"] == []
    assert result["candidate"]["precision"] == ("fp16" if device == "cuda" else "fp32")

    edit(lambda manifest: manifest["origin"].update(driver="535.1", version="0.0.1"))
    spoil("model.onnx", "w", lambda w: w * 1.5)
    result = verify("spoiled.onnx --baseline base", 1, "auto")
    assert failed(result) == {"error"}
    for change, words in zip(result["changes"], ["model", "driver changed from 535.1", "from 0.0.1"], strict=True):
        assert words in change


@pytest.mark.parametrize("task", TASKS)
def test_new_and_pinned_baselines_pass_and_show_drift(task: str) -> None:
    save_vision_models()
    record(f"{task}.onnx images")
    assert Path("base/inputs/1.png").read_bytes() == Path("scene.png").read_bytes()
    shutil.rmtree("images")
    weight, change, measure = FAULTS[task]
    spoil(f"{task}.onnx", weight, change)
    for baseline in "base", PINNED / task:
        assert value(verify(f"{task}.onnx --baseline {baseline}"), measure) == pytest.approx(1)
        assert measure in failed(verify(f"spoiled.onnx --baseline {baseline} --report page.html", 1))


def test_the_pinned_baseline_of_tensors() -> None:
    result = verify(f"model.onnx --baseline {PINNED / 'tensors'}")
    assert [output["name"] for output in result["outputs"]] == ["y", "top"]
    assert result["measures"]["error"]["limit"] == 0.001


def test_a_baseline_keeps_a_type_that_numpy_lacks() -> None:
    for name, op in ("sum", "Add"), ("product", "Mul"):
        save_model(f"{name}.onnx", f"g (bfloat16[4] x) => (bfloat16[4] y) {{ y = {op}(x, x) }}")
    record("sum.onnx")
    assert value(verify("sum.onnx --baseline base"), "error") == 0
    assert failed(verify("product.onnx --baseline base", 1)) == {"error"}


def test_a_baseline_repeats_its_options() -> None:
    save_vision_models()
    record("detect.onnx images --color bgr --tile-size 64x64 --tile-overlap 0 --confidence 0.6 --window 0,300")
    result = verify("detect.onnx --baseline base")
    assert result["samples"][0]["detections"] > 2
    assert verify("detect.onnx --baseline base --color rgb", 1)["changes"] == ["The predictor's options changed."]
    kiln("build detect.onnx -o right.kiln --device cpu --color bgr")
    verify("right.kiln --baseline base")
    kiln("build detect.onnx -o wrong.kiln --device cpu --predictor")
    verify("wrong.kiln --baseline base", 1)


def test_an_int8_baseline_keeps_its_ranges() -> None:
    save_chain("chain.onnx")
    Path("samples").mkdir()
    np.save("samples/x.npy", X)
    record("chain.onnx --calibrate samples")
    result = verify("chain.onnx --baseline base")
    assert (result["candidate"]["precision"], value(result, "error"), result["changes"]) == ("int8", 0, [])
    save_chain("chain.onnx", a=4, b=1 / 4)
    assert any("old model" in note for note in verify("chain.onnx --baseline base", 1)["notes"])
    assert "The calibrated ranges changed." in verify("chain.onnx --baseline base --calibrate samples")["changes"]


def test_recording_loses_nothing_and_leaves_no_half() -> None:
    save_vision_models()
    Path("base").mkdir()
    record("model.onnx")
    before = contents(".")
    for place in "base", "images/", "a.npy", ".":
        assert_refused(f"verify model.onnx --device cpu --record {place}", "already there")
    assert_refused("verify detect.onnx images a.npy --device cpu --record other", "a.npy")
    assert contents(".") == before


def link_out(name: str) -> None:
    Path("base", name).rename("outside")
    Path("base", name).symlink_to(Path("outside").resolve())


DAMAGE: dict[str, Callable[[], object]] = {
    "a later release": lambda: edit(lambda manifest: manifest.update(kiln_baseline=2)),
    "not a JSON object": lambda: MANIFEST.write_bytes(MANIFEST.read_bytes()[:100]),
    "nested too deeply": lambda: MANIFEST.write_text("[" * 100_000),
    "cannot read 'baseline.json'": MANIFEST.unlink,
    "cannot read 'results/0.json'": Path("base/results/0.json").unlink,
    "changed since": lambda: shutil.copy("flag.png", "base/inputs/0.png"),
    "'../scene.png' is not a path inside": lambda: edit(lambda m: m["images"][0].update(file="../scene.png")),
    "scene.png' is not a path inside": lambda: edit(lambda m: m["images"][0].update(file=f"{Path.cwd()}/scene.png")),
    "link that leaves": lambda: link_out("inputs/0.png"),
    "no results": lambda: edit(lambda manifest: manifest.update(images=[])),
    "'origin' not found": lambda: edit(lambda manifest: manifest.pop("origin")),
    "must be number": lambda: edit(lambda manifest: manifest["settings"].update(confidence="high")),
    "min_agreement": lambda: edit(lambda manifest: manifest["settings"].update(min_agreement=-1)),
    "options are damaged": lambda: edit(lambda manifest: manifest.update(engine=3)),
}


@pytest.mark.parametrize("words", DAMAGE)
def test_a_damaged_baseline_is_refused(words: str) -> None:
    save_vision_models()
    shutil.copytree(PINNED / "segment", "base")
    DAMAGE[words]()
    assert_refused("verify segment.onnx --baseline base", "the baseline 'base'", words)


def test_a_baseline_must_suit_the_model_and_the_options() -> None:
    assert_refused(f"verify colors.onnx --baseline {PINNED / 'tensors'}", "'a'")
    assert_refused(f"verify model.onnx --baseline {PINNED / 'tensors'} --confidence 0.1", "its own")
    assert_refused(f"verify model.onnx --baseline {PINNED / 'detect'}", "from another model, 'detect.onnx'")
