"""What INT8 quantises, and the Q/DQ models that Kiln writes and reads."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
from command import assert_refused, kiln, kiln_json
from onnx import numpy_helper
from onnxruntime.quantization import QuantFormat, QuantType, quantize_static
from parity import Array, Target, relative_error, run_kiln, run_onnxruntime, shared_file
from PIL import Image
from qdq_cases import DECODER, DETECTOR, NESTED, NETWORKS, OPSET_10, RESIDUAL, TRANSFORMER, Network
from qdq_files import BUILD, Exported, empty_folder, save_network  # noqa: F401

Report = Callable[[str], None]
FLOAT, QDQ, PLAN = Path("float.onnx"), Path("qdq.onnx"), Path("int8.kiln")
CPU, GPU = Target("cpu", "int8"), Target("cuda", "int8")
DEVICES = pytest.mark.parametrize("target", [CPU, GPU], ids=str)

# Limits on the difference between two engines, as shares of what quantisation itself costs. A value on a tie moves
# by a whole level, where rounding moves each by 1/sqrt(12), so the first limit allows one flip in 200 values. FP16
# layers, or a hundred layers, make the roundings independent, and two independent errors differ by sqrt(2) of one.
FEW_FLIPS, INDEPENDENT = 0.25, 2**0.5


def check_agreement(model: Path, feeds: dict[str, Array], target: Target, limit: float, report: Report) -> None:
    """Kiln's run of `model` against ONNX Runtime's of qdq.onnx."""
    exact, rounded = run_onnxruntime(FLOAT, feeds), run_onnxruntime(QDQ, feeds)
    cost = max(map(relative_error, rounded, exact))
    error = max(map(relative_error, run_kiln(model, feeds, target), rounded))
    report(f"{error:.1e}, where quantisation costs {cost:.1e}")
    assert error <= limit * cost
    assert cost < 0.5


def small_limit(target: Target) -> float:
    return FEW_FLIPS if target == CPU else INDEPENDENT


@DEVICES
@pytest.mark.parametrize("name", NETWORKS)
def test_an_export_is_the_engine(name: str, target: Target, report: Report) -> None:
    target.skip_if_absent()
    network = NETWORKS[name]
    save_network(network)
    exported = Exported(f"--calibrate samples -o {PLAN}")
    assert exported.groups() == network.groups
    assert exported.weights() == sorted(network.weights.split())
    assert [(each.domain, each.version) for each in exported.model.opset_import] == [("", max(network.opset, 13))]
    feeds = {"x": network.sample(0)}
    assert max(map(relative_error, run_onnxruntime(QDQ, feeds), run_onnxruntime(FLOAT, feeds))) < 0.05
    check_agreement(PLAN, feeds, target, small_limit(target), report)
    if target == CPU:
        np.testing.assert_equal(run_kiln(QDQ, feeds, CPU), run_kiln(PLAN, feeds, CPU))


def check_upgrade(feeds: dict[str, Array]) -> None:
    assert not Exported("--precision int8 --layer-precision *=fp32").roundings
    assert max(map(relative_error, run_onnxruntime(QDQ, feeds), run_onnxruntime(FLOAT, feeds))) < 1e-6


@pytest.mark.parametrize("name", [name for name, network in NETWORKS.items() if network.opset < 13])
def test_an_upgrade_keeps_the_results(name: str) -> None:
    save_network(NETWORKS[name])
    check_upgrade({"x": NETWORKS[name].sample(0)})


def test_what_cannot_be_upgraded_is_refused() -> None:
    save_network(replace(OPSET_10, text=OPSET_10.text.replace("0.4, 0.4", "0.4, 2")))
    assert_refused(f"{BUILD} --calibrate samples -o {PLAN} --export-qdq {QDQ}", "Resize:small", "enlarges and shrinks")


@pytest.mark.skipif(not os.environ.get("KILN_EVERY_EXPORT"), reason="set KILN_EVERY_EXPORT=1 for the trained models")
@DEVICES
@pytest.mark.parametrize(("name", "size", "white"), [("yolox_nano", 416, 255), ("prisma_nchw", 256, 1)])
def test_trained_models(name: str, size: int, white: int, target: Target, report: Report) -> None:
    target.skip_if_absent()
    FLOAT.write_bytes(shared_file(f"models/{name}.onnx").read_bytes())
    Path("samples").mkdir()
    for photo in ("astronaut", "chelsea", "coffee"):
        pixels = Image.open(shared_file(f"images/{photo}.png")).convert("RGB").resize((size, size))
        np.save(
            f"samples/{photo}.npy", np.ascontiguousarray(np.float32(pixels).transpose(2, 0, 1)[None]) * (white / 255)
        )
    feeds = {Exported(f"--calibrate samples -o {PLAN}").model.graph.input[0].name: np.load("samples/astronaut.npy")}
    check_agreement(PLAN, feeds, target, INDEPENDENT, report)
    np.testing.assert_equal(run_kiln(QDQ, feeds, CPU), run_kiln(PLAN, feeds, CPU))
    check_upgrade(feeds)


@DEVICES
@pytest.mark.parametrize("levels", [QuantType.QInt8, QuantType.QUInt8], ids=str)
@pytest.mark.parametrize("name", ["residual", "decoder", "transformer"])
def test_onnxruntimes_models(name: str, levels: QuantType, target: Target, report: Report) -> None:
    target.skip_if_absent()
    # That quantiser gives a weight one axis, however many layers read it.
    network = replace(NETWORKS[name], text=NETWORKS[name].text.replace("bottom, w16x8x2x2", "bottom, w16x8x2x2_up"))
    save_network(network)
    samples = ({"x": network.sample(seed)} for seed in range(4))
    reader = SimpleNamespace(get_next=lambda: next(samples, None))
    quantize_static(FLOAT, QDQ, reader, QuantFormat.QDQ, per_channel=True, activation_type=levels)
    check_agreement(QDQ, {"x": network.sample(0)}, target, small_limit(target), report)


def test_a_quantised_model_is_left_as_it_is() -> None:
    save_network(RESIDUAL)
    first = Exported().model
    QDQ.replace(FLOAT)
    assert Exported("--precision int8").model.graph == first.graph


def test_scales_and_levels() -> None:
    model = DECODER.model()
    stored = next(tensor for tensor in model.graph.initializer if tensor.name == "w16x4x3x3")
    weights = numpy_helper.to_array(stored) * np.float32([1, 0, 0.01, 3]).reshape(4, 1, 1)
    stored.CopyFrom(numpy_helper.from_array(weights, stored.name))
    save_network(DECODER, model)
    exported = Exported("--precision int8 --range skip=0,3 --range up=-5,1 --range both=-1,2 --range bottom=1,51")
    assert (exported.scale("skip"), exported.scale("bottom")) == pytest.approx((5 / 127, 51 / 255))
    levels, scales = exported.stored["w16x4x3x3_quantized"], exported.stored["w16x4x3x3_scale"].reshape(4, 1, 1)
    assert np.abs(levels).max((0, 2, 3)).tolist() == [127, 0, 127, 127]
    assert scales[1] == 1
    assert (np.abs(levels * scales - weights) <= 0.5001 * scales).all()


def test_missing_and_empty_ranges() -> None:
    save_network(DECODER)
    ranges = "--precision int8 --range skip=0,3 --range up=-5,1 --range both=-1,2"
    assert_refused(f"{BUILD} {ranges} -o {PLAN}", "'bottom'", "calibrate")
    assert Exported(f"{ranges} --range bottom=0,0").scale("bottom") == 1


def test_who_reads_the_rounded_tensor() -> None:
    save_network(RESIDUAL)
    exported = Exported("--calibrate samples --layer-precision Conv:down=fp16")
    assert exported.operands("sum") == ["b", "pool_dequantized"]
    assert exported.operands("c")[0] == "block_dequantized"
    assert exported.operands("down") == ["block", "w16x8x1x1"]
    assert "shortcut" not in exported.roundings


def test_outputs_and_views_of_them_stay_exact() -> None:
    text = DECODER.text.replace("skip) {", "skip, float[2, 2048] view) { view = Flatten(skip)")
    network = replace(DECODER, text=text)
    save_network(network)
    assert "skip" in Exported(f"--calibrate samples -o {PLAN}").roundings
    feeds = {"x": network.sample(0)}
    exact = run_kiln(FLOAT, feeds, Target("cpu", "fp32"))
    assert max(map(relative_error, run_kiln(PLAN, feeds, CPU)[1:], exact[1:])) < 1e-6


def test_an_override_forces_stems_and_heads_but_not_box_decoding() -> None:
    save_network(DETECTOR)
    forced = Exported("--calibrate samples --layer-precision *=int8")
    assert set(forced.weights()) - set(DETECTOR.weights.split()) == {"w3x16x1x1", "w32x16x1x1"}
    one = Exported("--calibrate samples --layer-precision Conv:sides=int8")
    assert one.operands("logits") == ["features_dequantized", "w3x16x1x1"]


def test_models_with_nothing_to_quantise() -> None:
    save_network(Network("(float[2, 4, 16, 16] y) { y = Conv(x, w4x3x1x1) }"))
    assert_refused(f"{BUILD} --calibrate samples -o {PLAN}", "a stem or a head", "'*' to int8")
    assert Exported("--calibrate samples --layer-precision *=int8").groups() == "x"
    save_network(Network("(float[2, 3, 16, 16] y) { y = MatMul(x, x) }"))
    assert_refused(f"{BUILD} --calibrate samples -o {PLAN}", "no float32 Conv")


def test_fusions_and_names_survive() -> None:
    save_network(TRANSFORMER)
    layers = kiln_json("inspect float.onnx --device cpu --calibrate samples")["layers"]
    assert "attention" in {layer["op"] for layer in layers}
    assert "gelu" in next(layer["fused"] for layer in layers if layer["name"] == "MatMul:h")


def test_an_export_keeps_metadata_and_holds_its_data() -> None:
    model = NESTED.model()
    onnx.helper.set_model_props(model, {"names": "{0: '猫'}"})
    model.doc_string = "notes"
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch"
    onnx.external_data_helper.convert_model_to_external_data(model, location="weights.bin", size_threshold=64)
    save_network(NESTED, model)
    kiln(f"{BUILD} --calibrate samples -o {PLAN}")
    direct = Exported().model
    Path("weights.bin").unlink()
    assert kiln_json(f"build {PLAN} --device cpu --export-qdq {QDQ}")["qdq_model"] == str(QDQ)
    assert onnx.load(QDQ) == direct
    assert (direct.metadata_props, direct.doc_string) == (model.metadata_props, "notes")
    assert (direct.graph.input, direct.graph.output) == (model.graph.input, model.graph.output)


def test_bad_exports_are_refused() -> None:
    save_network(DECODER)
    assert_refused(f"{BUILD} --export-qdq {QDQ}", "only an int8 engine")
    assert_refused(f"{BUILD} --calibrate samples --export-qdq {FLOAT}", "would replace")
    assert_refused(f"{BUILD} --calibrate samples --export-qdq absent/{QDQ}", "absent")


def test_tiny_values_do_not_overflow_a_stems_weights() -> None:
    """A budget's trials store as FP16 whatever a GPU would."""
    network = Network("(float[2, 4, 16, 16] y) { a = Conv(x, p8x3x1x1) b = Conv(a, p8x8x1x1) y = Conv(b, w4x8x1x1) }")
    save_network(network)
    for path in Path("samples").iterdir():
        np.save(path, np.load(path) * np.float32(1e-4))
    found = kiln_json("inspect float.onnx --device cpu --calibrate samples --accuracy-budget 0.05")["calibration"]
    assert found["raised_layers"] == []
