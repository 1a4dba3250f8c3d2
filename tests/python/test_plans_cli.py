"""`kiln build`, and the other commands when they are given a plan."""

import json
import os
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from command import INPUTS, A, B, assert_refused, expected, kiln, kiln_json, workspace
from parity import KILN, ROOT, Target

__all__ = ["workspace"]

PROFILES = "--min-shape a=1x3 a=16x3 --opt-shape a=4x3 a=32x3 --max-shape a=8x3 a=64x3"
SEMANTIC = "--task semantic --scale 1/255 --color bgr"
CPU = "--device cpu"


def assert_runs(plan: str, device: str, a: np.ndarray = A, b: np.ndarray = B) -> str:
    np.save("a.npy", a)
    np.save("b.npy", b)
    result = kiln(f"run {plan} --device {device} {INPUTS} --output-dir out")
    np.testing.assert_allclose(np.load("out/output_0.npy"), expected(a, b), atol=1e-5)
    return result.stderr


def areas(output: str) -> dict[str, int]:
    return {entry["label"]: entry["area"] for entry in json.loads(output)["areas"]}


def test_a_plan_keeps_its_options_and_kernels(device: str) -> None:
    options = "--precision fp32 --optimization-level 0 --warmup 2 --workspace 1M --timing-cache times.txt"
    built = kiln_json(f"build model.onnx -o plan --device {device} {options} {PROFILES}")
    assert (built["plan"], built["kind"], built["bytes"]) == ("plan", "engine", os.path.getsize("plan"))
    assert len(built["targets"]) == (device == "cuda")
    os.remove("model.onnx")

    assert assert_runs("plan", device) == ""
    assert assert_runs("plan", device, np.tile(A, (10, 1)), np.tile(B, (10, 1))) == ""
    report = kiln_json(f"inspect plan --device {device}")
    assert (report["precision"], report["optimization_level"], report["targets"]) == ("fp32", 0, built["targets"])
    assert report["profiles"][1][1] == {"name": "b", "min": [16, 5], "opt": [32, 5], "max": [64, 5]}
    assert report["weights"] == [{"name": "w", "type": "float32", "shape": [3, 5]}]
    for shape, rows in [("", 4), ("--shape b=7x5", 7)]:
        timed = kiln_json(f"bench plan --device {device} --runs 1 {shape}")
        assert [given["shape"] for given in timed["inputs"]] == [[rows, 3], [rows, 5]]
    assert_refused(f"bench plan --device {device} --shape a=12x3", "12", "16")


def test_a_predictors_plan_needs_no_options(device: str) -> None:
    Path("labels.txt").write_text("blue\ngrün\nred\n", encoding="utf-8")
    options = f"{SEMANTIC} --labels-file labels.txt --frame-size 96x96 --batch 2 --warmup 1"
    built = kiln_json(f"build colors.onnx -o plan --device {device} {options}")
    assert (built["kind"], built["predictor"]["frame_size"]) == ("predictor", {"width": 96, "height": 96})
    os.remove("labels.txt")
    os.remove("colors.onnx")

    for change, found in [
        ("", {"grün": 1536, "red": 512}),
        ("--labels b,g,r --task semantic", {"g": 1536, "r": 512}),
        ("--tile-size 32", {"grün": 1536, "red": 512}),
    ]:
        result = kiln(f"predict plan flag.png --device {device} {change} --json")
        assert (areas(result.stdout), result.stderr) == (found, "")
    changed = kiln(f"predict plan flag.png --device {device} --color rgb --json")
    assert areas(changed.stdout) == {"blue": 512, "grün": 1536}
    assert kiln_json(f"inspect plan --device {device}")["predictor"] == built["predictor"]
    assert "blue, grün, red" in kiln(f"inspect plan --device {device}").stdout


def test_cuda_plans_run_where_there_is_no_nvrtc(monkeypatch: pytest.MonkeyPatch) -> None:
    Target("cuda", "fp32").skip_if_absent()
    kiln("build model.onnx -o engine.kiln --device cuda --precision fp32")
    kiln(f"build colors.onnx -o predictor.kiln --device cuda {SEMANTIC} --frame-size 96x96")
    monkeypatch.setenv("KILN_CACHE_DIR", "empty")
    monkeypatch.setenv("KILN_NVRTC", "absent")
    assert assert_runs("engine.kiln", "cuda") == ""
    result = kiln("predict predictor.kiln flag.png --device cuda --json")
    assert areas(result.stdout) == {"1": 1536, "2": 512}
    assert "--target" in kiln("bench predictor.kiln --device cuda", 3).stderr


def test_targets_need_no_gpu_and_last_while_they_fit() -> None:
    def targets(arguments: str) -> list[str]:
        return sorted(kiln_json(f"build {arguments} {CPU}")["targets"])

    result = kiln(f"build colors.onnx -o engine {CPU} --shape 1x3x8x8 --precision fp16 --target sm_86,sm_89")
    assert "the CPU, and GPUs of sm_86, sm_89" in result.stdout
    assert ("fp16" in result.stdout, result.stderr) == (True, "")
    assert targets("engine -o copy") == ["sm_86", "sm_89"]
    assert targets("engine -o copy --precision fp32") == []
    assert targets(f"engine -o predictor {SEMANTIC} --size 8 --target sm_89") == ["sm_89"]
    assert targets("predictor -o copy --labels a,b,c --batch 1") == ["sm_89"]
    assert targets("predictor -o copy --batch 2") == []
    assert targets("copy -o copy --batch 1 --target sm_89") == ["sm_89"]
    assert Path("copy").read_bytes() == Path("predictor").read_bytes(), "the kept options give the same kernels"
    assert "GPUs of sm_89" in kiln(f"inspect predictor {CPU}").stdout
    kiln("trtexec --loadEngine=predictor --saveEngine=copy --skipInference --device=cpu")
    assert kiln_json(f"inspect copy {CPU}")["targets"] == []


def test_the_summary_says_when_no_gpu_is_served() -> None:
    text = kiln(f"build model.onnx -o plan {CPU} --min-shape a=2x3 --opt-shape a=4x3 a=6x3").stdout
    for part in ("the CPU, and no GPU", "--target", "Profile 1", "min 2x3", "opt 6x3", "max any x 3"):
        assert part in text
    assert "Refittable weights (1)" in kiln(f"inspect plan {CPU}").stdout


def test_each_kind_of_plan_opens_as_the_other(device: str) -> None:
    kiln(f"build colors.onnx -o engine --device {device} --max-shape x=1x3x8x8 --opt-shape x=1x3x8x8")
    result = kiln(f"predict engine flag.png --device {device} {SEMANTIC} --json")
    assert areas(result.stdout) == {"1": 1536, "2": 512}
    assert ("warning: rebuilding the plan" in result.stderr) == (device == "cuda")

    kiln(f"build engine -o predictor --device {device} {SEMANTIC} --frame-size 64x32")
    pixels = np.arange(300, dtype=np.float32).reshape(1, 3, 10, 10)
    np.save("x.npy", pixels)
    kiln(f"run predictor --device {device} --input x.npy --output-dir out")
    np.testing.assert_array_equal(np.load("out/output_0.npy"), pixels)


def test_plans_of_format_1_still_open(device: str) -> None:
    """Both were built from save_files()'s models. Never make them again: they stand for users' old plans."""
    warnings = assert_runs(f"'{ROOT}/tests/data/engine-format-1.kiln'", device)
    assert ("warning: rebuilding the plan" in warnings) == (device == "cuda")
    report = kiln_json(f"inspect '{ROOT}/tests/data/engine-format-1.kiln' {CPU}")
    assert (report["targets"], report["profiles"][1][0]["max"]) == ([], [64, 3])

    result = kiln(f"predict '{ROOT}/tests/data/predictor-format-1.kiln' flag.png --device {device} --json")
    assert areas(result.stdout) == {"grün": 1536, "red": 512}


@pytest.mark.parametrize(
    "command",
    ["inspect {}", "bench {}", "predict {} flag.png", "build {} -o new", "run {} --output-dir out"],
)
def test_a_damaged_plan_is_refused(command: str) -> None:
    plan = (ROOT / "tests/data/predictor-format-1.kiln").read_bytes()
    for content, words in [
        (plan[:8], "cut short"),
        (plan[:-1], "cut short"),
        (plan + b"\n", "damaged"),
        (plan.replace(b'"bgr"', b'"rgb"'), "altered"),
        (b"ftrt" + bytes(100), "is a TensorRT engine"),
    ]:
        Path("bad").write_bytes(content)
        assert_refused(f"{command.format('bad')} {CPU}", "'bad'", words)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_build_leaves_the_old_plan(number: int) -> None:
    Path("plan").write_text("old")
    command = f"build colors.onnx -o plan {CPU} --target sm_75,sm_80,sm_86,sm_89,sm_90 --cache-dir cache --verbose"
    Path("cache").mkdir()
    before = sorted(os.listdir())
    with subprocess.Popen(
        [KILN, *command.split()], stderr=subprocess.PIPE, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)
    ) as build:
        assert b"kiln: building 'colors.onnx'" in build.stderr.readline()
        build.send_signal(number)
        assert build.stderr.read().endswith(b"kiln: interrupted\n")
    assert build.returncode == -number
    assert (Path("plan").read_text(), sorted(os.listdir())) == ("old", before)


@pytest.mark.parametrize(
    ("options", "word"),
    [
        ("", "--output"),
        ("-o model.onnx", "would replace the model"),
        ("-o absent/plan", "its folder does not exist"),
        ("-o plan --timing-cache plan", "would replace"),
        ("-o plan --timing-cache absent/times", "its folder does not exist"),
        ("-o .", "it is a folder"),
        ("-o plan --target 86", "sm_86"),
        ("-o plan --workspace 512", "512M"),
        ("-o plan --shape a=2x3 --max-shape a=4x3", "--shape"),
        ("-o plan --min-shape a=8x3 --max-shape a=4x3", "profile 0"),
        ("-o plan --min-shape a=1x3 a=2x3 --max-shape a=4x3 a=5x3 a=6x3", "--min-shape names 'a' 2 times"),
        ("-o plan --opt-shape a=2,3", "--opt-shape"),
        ("-o plan --predictor --shape a=2x3", "--frame-size"),
        ("-o plan --confidence 0.5", "--confidence"),
    ],
)
def test_bad_usage(options: str, word: str) -> None:
    assert_refused(f"build model.onnx {CPU} {options}", word)
