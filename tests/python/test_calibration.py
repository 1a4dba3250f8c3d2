"""Calibration, overrides, FP16 overflow and the accuracy budget, through the command."""

import json
import struct
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from command import assert_refused, kiln, kiln_json, save_model, workspace
from parity import relative_error, run_onnxruntime
from PIL import Image

__all__ = ["workspace"]

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(8, 4, 16)).astype("f4")
CHAIN = {name: RANDOM.normal(size=(16, 16)) / 4 for name in ("w1", "w2", "w3", "w4")}
FILTERS = {
    "w1": RANDOM.normal(size=(8, 3, 3, 3)) / 5,
    "w2": RANDOM.normal(size=(8, 8, 3, 3)) / 8,
    "w3": RANDOM.normal(size=(2, 8, 1, 1)),
}
BUILD = "build chain.onnx -o m.kiln --device cpu"
PREPROCESSING = "--resize letterbox --color bgr --scale 1 --mean 100,110,120 --std 50"


def save_chain(**changed: np.ndarray) -> None:
    """The layers are MatMul:a to MatMul:c, and the head MatMul:y."""
    graph = "a = MatMul(x, w1) r = Relu(a) b = MatMul(r, w2) c = MatMul(b, w3) y = MatMul(c, w4)"
    save_model("chain.onnx", f"g (float[n, 16] x) => (float[n, 16] y) {{ {graph} }}", **(CHAIN | changed))


def save_filters(outputs: str = "float[n, 2, 12, 12] y", more: str = "") -> None:
    graph = f"a = Conv(x, w1) r = Relu(a) b = Conv(r, w2) s = Relu(b) y = Conv(s, w3) {more}"
    save_model("filters.onnx", f"g (float[n, 3, 16, 16] x) => ({outputs}) {{ {graph} }}", **FILTERS)


def save_samples(samples: np.ndarray) -> None:
    Path("data").mkdir(exist_ok=True)
    for index, sample in enumerate(samples):
        np.save(f"data/{index}.npy", sample.astype("f4"))
    np.save("x.npy", samples.reshape(-1, 16).astype("f4"))


@pytest.fixture(autouse=True)
def calibration_files(workspace: None) -> None:
    save_chain()
    save_filters()
    save_samples(X)
    Path("photos").mkdir()
    for index, pixels in enumerate(np.random.default_rng(1).integers(0, 256, (4, 5, 7, 3), np.uint8)):
        Image.fromarray(pixels).resize((40, 24 + index)).save(f"photos/{index}.png")


def inspect(arguments: str) -> Any:
    return json.loads(kiln(f"inspect {arguments} --device cpu --json").stdout)


def raised(report: Any) -> dict[str, str]:
    return {layer["name"]: layer["precision"] for layer in report["calibration"]["raised_layers"]}


def error_of(arguments: str) -> float:
    kiln(f"run {arguments} --input x.npy --output-dir out")
    return relative_error(np.load("out/output_0.npy"), run_onnxruntime(Path("chain.onnx"), {"x": np.load("x.npy")})[0])


def test_one_flag_makes_an_int8_plan_that_needs_no_data(device: str) -> None:
    built = kiln_json(f"build chain.onnx -o m.kiln --device {device} --calibrate data --optimization-level 0")
    assert built["precision"] == "int8"
    accuracy = built["calibration"].pop("accuracy")
    assert accuracy["budget"] is None
    assert 0.003 < accuracy["loss"] < 0.04
    assert built["calibration"] == {"method": "min-max", "samples": 8, "stale_scales": False, "raised_layers": []}
    Path("data").rename("gone")
    ranges, r = inspect("m.kiln")["ranges"], np.maximum(X @ CHAIN["w1"], 0)
    for name, values in {"x": X, "r": r, "b": r @ CHAIN["w2"]}.items():
        assert ranges[name] == pytest.approx([values.min(), values.max()], rel=1e-5)
    assert 0.003 < error_of(f"m.kiln --device {device}") < 0.04
    assert error_of(f"m.kiln --device {device} --precision fp16") < 0.003


def test_percentile_and_entropy_clip_an_outlier() -> None:
    samples = np.random.default_rng(1).normal(size=(2, 4000, 16))
    samples[1, 0, 0] = 60
    save_samples(samples)
    assert inspect("chain.onnx --calibrate data")["ranges"]["x"][1] == 60
    limit = np.percentile(np.abs(np.concatenate([samples.ravel(), X[2:].ravel()])), 99.9)
    assert inspect("chain.onnx --calibrate data --percentile 99.9")["ranges"]["x"] == pytest.approx(
        [-limit, limit], abs=60 / 2048
    )
    assert 3 < inspect("chain.onnx --calibrate data --calibration entropy")["ranges"]["x"][1] < 10
    # Evenly spread values have nothing to clip.
    save_samples(np.random.default_rng(1).uniform(-1, 1, size=(8, 1000, 16)))
    assert inspect("chain.onnx --calibrate data --calibration entropy")["ranges"]["x"][1] > 0.98


def test_images_take_the_preprocessing_of_predict() -> None:
    kiln(f"predict filters.onnx photos {PREPROCESSING} --device cpu --dump-input --no-overlay --output-dir dumped")
    for mask in Path("dumped").glob("*.png"):
        mask.unlink()
    every_layer = "--layer-precision *=int8"
    expected = inspect(f"filters.onnx --calibrate dumped {every_layer}")["ranges"]
    assert expected["x"][0] < -1
    build = f"build filters.onnx -o m.kiln --device cpu --calibrate photos {PREPROCESSING} {every_layer}"
    for more, kind in [("", "predictor"), ("--shape 2x3x16x16", "engine")]:
        assert kiln_json(f"{build} {more}")["kind"] == kind
        assert inspect("m.kiln")["ranges"] == expected
    save_filters("float[n, 2, 12, 12] y, float[n, 8, 14, 14] q", "q = Neg(r)")
    result = kiln(build)
    assert "building a plain engine" in result.stderr
    assert inspect("m.kiln")["ranges"] == expected


def test_images_may_be_sorted_into_folders() -> None:
    options = f"{PREPROCESSING} --layer-precision *=int8"
    expected = inspect(f"filters.onnx --calibrate photos {options}")["ranges"]
    for index, photo in enumerate(sorted(Path("photos").iterdir())):
        folder = Path("photos", ["OK", "NG"][index % 2])
        folder.mkdir(exist_ok=True)
        photo.rename(folder / photo.name)
    assert inspect(f"filters.onnx --calibrate photos {options}")["ranges"] == expected


def test_each_folder_is_a_sample_of_several_inputs() -> None:
    graph = "s = Add(a, b) t = MatMul(s, w1) y = MatMul(t, w2)"
    save_model(
        "two.onnx",
        f"g (float[4, 16] a, float[4, 16] b) => (float[4, 16] y) {{ {graph} }}",
        w1=CHAIN["w1"],
        w2=CHAIN["w2"],
    )
    for index, name in enumerate(["0/a", "0/b", "1/input_0", "1/input_1", "1/output_0"]):
        Path(f"pairs/{name}").parent.mkdir(parents=True, exist_ok=True)
        np.save(f"pairs/{name}.npy", X[index])
    sums = X[0:4:2] + X[1:4:2]
    assert inspect("two.onnx --calibrate pairs")["ranges"]["s"] == pytest.approx([sums.min(), sums.max()])
    Path("pairs/0/b.npy").unlink()
    assert_refused("inspect two.onnx --device cpu --calibrate pairs", "pairs/0", "the input 'b'")
    assert_refused("inspect two.onnx --device cpu --calibrate photos", "from tensors")


def test_overrides_are_kept_and_a_plan_takes_more() -> None:
    kiln(f"{BUILD} --calibrate data --range b=-50,50 --layer-precision MatMul:a=fp32 --deterministic")
    report = inspect("m.kiln")
    assert (report["ranges"]["b"], report["deterministic"]) == ([-50, 50], True)
    assert report["layer_precisions"] == [{"layers": "MatMul:a", "precision": "fp32"}]
    assert error_of("m.kiln --device cpu") > 0.1
    assert error_of("m.kiln --device cpu --range b=-4,4") < 0.04
    assert error_of("m.kiln --device cpu --layer-precision Mat*=fp16") < 1e-5
    save_samples(2 * X)
    again = inspect("m.kiln --calibrate data")["ranges"]
    assert (again["b"], again["x"][1]) == ([-50, 50], 2 * report["ranges"]["x"][1])


def test_other_overrides_drop_a_plans_kernels() -> None:
    kiln(f"{BUILD} --precision fp16 --target sm_86")
    assert inspect("m.kiln")["targets"] == ["sm_86"]
    assert inspect("m.kiln --layer-precision MatMul:a=fp32")["targets"] == []


def test_a_tensorrt_cache_gives_the_ranges() -> None:
    lines = [f"{name}: {struct.pack('>f', 4 / 127).hex()}\n" for name in ("x", "r")]
    Path("c.cache").write_text("TRT-8601-EntropyCalibration2\n" + "".join(lines))
    report = inspect("chain.onnx --calibration-cache c.cache")
    assert (report["precision"], report["ranges"]["r"], raised(report)) == (
        "int8",
        [0, pytest.approx(4)],
        {"MatMul:c": "fp16"},
    )
    trtexec = "trtexec --onnx=chain.onnx --device=cpu --skipInference --best"
    kiln(f"{trtexec} --calib=c.cache --layerPrecisions=MatMul:a:fp32,*:int8 --saveEngine=m.kiln")
    assert [entry["layers"] for entry in inspect("m.kiln")["layer_precisions"]] == ["*", "MatMul:a"]
    assert "Precision: int8" in kiln(f"{trtexec} --calib=data").stdout
    assert "say nothing about accuracy" in kiln(trtexec).stderr
    assert "needs --calib" in kiln(f"{trtexec} --saveEngine=m.kiln").stderr
    assert inspect("m.kiln")["requested_precision"] == "fp16"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--precision int8", "calibrat"),
        ("--calibrate missing", "cannot read the calibration folder 'missing'"),
        ("--calibrate x.npy", "cannot read the calibration folder 'x.npy'"),
        ("--calibrate empty", "'empty' holds no images"),
        ("--calibrate .", "both images and tensors"),
        ("--calibrate data --precision fp32", "calibration is for int8 and fp16"),
        ("--calibrate data --calibration median", "min-max, percentile or entropy"),
        ("--calibrate data --calibration entropy --percentile 99", "only for the calibration method percentile"),
        ("--calibrate data --accuracy-budget 2", "such as 0.02 or 2%"),
        ("--accuracy-budget 0.1", "requires --calibrate"),
        ("--calibrate data --layer-precision MatMull:c=fp32", "the nearest names are 'MatMul:c'"),
        ("--calibrate data --range bb=0,1", "the nearest names are 'b'"),
        ("--calibrate data --range b=1,0", "low end first"),
        ("--calibrate data --range b=0,inf", "finite"),
        ("--precision fp16 --range b=0,1", "ranges are for int8"),
        ("--precision fp16 --layer-precision *=int8", "less exact"),
        ("--calibration-cache missing.cache", "missing.cache"),
    ],
)
def test_refuses_options(arguments: str, words: str) -> None:
    Path("empty").mkdir()
    assert_refused(f"{BUILD} {arguments}", words)


def test_bad_data_is_named() -> None:
    Path("photos/2.png").write_bytes(Path("photos/2.png").read_bytes()[:100])
    assert_refused(
        "build filters.onnx -o m.kiln --device cpu --calibrate photos --scale 1", "cannot calibrate", "2.png"
    )
    for sample, words in [
        (X[0] * np.nan, "the input 'x' holds NaN"),
        (X[0, :, :5], "input 'x'"),
        (np.sign(X[0]) * 3e38, "tensor 'r'"),
    ]:
        np.save("data/5.npy", sample)
        assert_refused(f"{BUILD} --calibrate data", "5.npy", words)


@pytest.mark.parametrize("precision", ["fp16", "int8"])
def test_an_overflow_is_traced_and_mended(device: str, precision: str) -> None:
    save_chain(w1=CHAIN["w1"] * 300, w2=CHAIN["w2"] * 300, w3=CHAIN["w3"] / 9e4)
    build = f"build chain.onnx -o m.kiln --device {device} --precision {precision} --optimization-level 0"
    result = kiln(f"{build} --calibrate data --json")
    peak = np.abs(np.maximum(X @ CHAIN["w1"], 0) @ CHAIN["w2"]).max() * 9e4
    assert (
        f"layer 'MatMul:b' is raised to fp32: its result 'b' reaches {peak:.3g}, which is {peak / 65504:.3g} times"
        in result.stderr
    )
    assert raised(json.loads(result.stdout)) == {"MatMul:b": "fp32", "MatMul:c": "fp32"}
    assert error_of(f"m.kiln --device {device}") < (0.003 if precision == "fp16" else 0.04)
    if (device, precision) == ("cuda", "fp16"):
        assert error_of("chain.onnx --device cuda --precision fp16 --optimization-level 0") > 0.1


def test_large_weights_and_inputs_overflow_too() -> None:
    save_chain(w1=CHAIN["w1"] / 1e3, w2=CHAIN["w2"] * 1e6)
    [layer] = inspect("chain.onnx --precision fp16 --calibrate data")["calibration"]["raised_layers"]
    assert (layer["name"], layer["cause"], layer["reason"][:17]) == ("MatMul:b", "overflow", "its weights reach")
    save_chain(w1=CHAIN["w1"] / 1e3)
    save_samples(X * 1e5)
    assert raised(inspect("chain.onnx --precision fp16 --calibrate data")) == {"MatMul:a": "fp32"}


def test_a_budget_raises_only_the_layer_that_breaks_it() -> None:
    # One channel of b is large, and so takes all of its levels, though the next layer ignores it.
    save_chain(w2=CHAIN["w2"] * np.r_[200, np.ones(15)], w3=CHAIN["w3"] * np.r_[0, np.ones(15)][:, None])
    assert error_of("chain.onnx --device cpu --calibrate data") > 0.2
    assert (
        "Raised layers (1)\n  MatMul:c  fp16  budget" in kiln(f"{BUILD} --calibrate data --accuracy-budget 3%").stdout
    )
    accuracy = inspect("m.kiln")["calibration"]["accuracy"]
    assert accuracy["measure"] == "relative output error"
    assert accuracy["loss"] == pytest.approx(error_of("m.kiln --device cpu"), rel=0.1)
    assert 0.003 < accuracy["loss"] <= 0.03
    assert raised(inspect("m.kiln --precision fp16")) == {}
    assert_refused(
        f"{BUILD} --calibrate data --accuracy-budget 3% --layer-precision *c=int8", "cannot be met", "still 0."
    )


@pytest.mark.parametrize("precision", ["fp16", "int8"])
def test_a_budget_goes_on_to_fp32(precision: str) -> None:
    # Two large channels of c nearly cancel, which FP16's rounding does not survive.
    w3, w4 = CHAIN["w3"].copy(), CHAIN["w4"].copy()
    w3[:, :2] += 1000 * w3[:, 2:3]
    w4[1] = -w4[0]
    save_chain(w3=w3, w4=w4)
    report = inspect(f"chain.onnx --precision {precision} --calibrate data --accuracy-budget 0.02")
    assert {name for name, kind in raised(report).items() if kind == "fp32"} == {"MatMul:c", "MatMul:y"}
    assert report["calibration"]["accuracy"]["loss"] <= 0.02


def test_a_budget_raises_a_layer_whose_result_is_not_a_float() -> None:
    graph = "a = MatMul(x, w) zero = Constant<value = float {0}>() y = Greater(a, zero)"
    # In FP16 the two weights are equal, so they cancel.
    save_model(
        "chain.onnx", f"g (float[n, 16] x) => (bool[n, 1] y) {{ {graph} }}", w=np.r_[1.0001, -1, np.zeros(14)][:, None]
    )
    save_samples(np.ones((8, 4, 16)))
    assert raised(inspect("chain.onnx --precision fp16 --calibrate data --accuracy-budget 0.1")) == {"MatMul:a": "fp32"}


def test_an_early_layer_that_makes_most_of_the_error_stays_in_floats() -> None:
    steps = " ".join(f"t{i + 1} = MatMul(t{i}, turn)" for i in range(22))
    graph = f"g (float[n, 16] x) => (float[n, 16] t22) {{ t0 = MatMul(x, w) {steps} }}"
    # The model ignores its first feature.
    save_model("chain.onnx", graph, w=np.diag(np.r_[0, np.ones(15)]), turn=np.roll(np.eye(16), 1, axis=0))
    assert raised(inspect("chain.onnx --calibrate data")) == {}
    save_samples(X * np.r_[200, np.ones(15)])
    [layer] = kiln_json(f"{BUILD} --calibrate data")["calibration"]["raised_layers"]
    assert (layer["name"], layer["precision"], layer["cause"]) == ("MatMul:t0", "fp16", "sensitivity")
    assert error_of("m.kiln --device cpu") < 0.04
    assert error_of("chain.onnx --device cpu --calibrate data --layer-precision MatMul:t0=int8") > 0.2


def test_a_ruined_model_is_not_built_in_silence() -> None:
    good = kiln(f"{BUILD} --calibrate data")
    assert "warning" not in good.stderr
    assert "kiln verify" in good.stdout
    assert "(relative output error), so its results" in kiln(f"{BUILD} --calibrate data --range b=0,0.1").stderr
    assert inspect("m.kiln")["calibration"]["accuracy"]["loss"] > 0.2
    build = f"build filters.onnx -o m.kiln --device cpu --calibrate photos {PREPROCESSING}"
    assert "warning" not in kiln(build).stderr
    assert "(pixel agreement), so its results" in kiln(f"{build} --range r=0,0.01").stderr
    assert "to keep that much, give 0.05" in kiln(f"{BUILD} --calibrate data --accuracy-budget 0.95").stderr


def test_a_plain_engine_says_when_it_assumes_the_scale_of_pixels() -> None:
    build = "build filters.onnx -o m.kiln --device cpu --calibrate photos --shape 1x3x16x16"
    assert "assumes that input 'x' takes pixels from 0 to 1" in kiln(build).stderr
    for told in "--scale 1/255", "--preset imagenet":
        assert "assumes" not in kiln(f"{build} {told}").stderr


def test_a_predictors_budget_uses_its_task() -> None:
    build = f"build filters.onnx -o m.kiln --device cpu --calibrate photos {PREPROCESSING} --accuracy-budget 0.05"
    assert raised(kiln_json(build)) == {}
    result = kiln(f"{build} --range r=0,0.2 --json")
    assert "took every layer that it could out of INT8" in result.stderr
    calibration = json.loads(result.stdout)["calibration"]
    assert (calibration["accuracy"]["measure"], calibration["raised_layers"][0]["name"]) == (
        "pixel agreement",
        "Conv:b",
    )
