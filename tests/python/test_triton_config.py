"""The Triton backend completes a model's configuration, and refuses one that disagrees with the model."""

import numpy as np
import onnx
import pytest
from triton_models import CLASSIFIER, EMBEDDER, floats, model, pictures, sentences
from triton_server import TritonError, parameters, running_server

FIXED = model("g (float[1, 3] x) => (float[1, 3] y) { y = Relu(x) }")
SUMMED = model("g (float[n, 3] x) => (float[1, 1] y) { y = ReduceSum(x) }")
IMAGE = 'input { name: "image" data_type: TYPE_FP32 dims: [3, 32, 32] }'
SCORES = 'output { name: "scores" data_type: TYPE_FP32 dims: 10 }'


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with running_server(tmp_path_factory.mktemp("triton")) as running:
        yield running


def ports(config, side):
    return {port["name"]: (port["data_type"], port["dims"]) for port in config[side]}


def test_the_model_fills_in_its_configuration(server):
    config = server.serve(EMBEDDER).config()
    assert config["max_batch_size"] == 4
    assert config["dynamic_batching"]["preferred_batch_size"] == [4]
    assert ports(config, "input") == {"ids": ("TYPE_INT64", [-1]), "weights": ("TYPE_FP32", [-1, 1])}
    assert ports(config, "output") == {"tokens": ("TYPE_FP32", [-1, 6]), "mean": ("TYPE_FP32", [6])}
    assert all(port["allow_ragged_batch"] for port in config["input"])


@pytest.mark.parametrize(
    ("source", "given", "dims"),
    [
        (FIXED, "", [1, 3]),
        (SUMMED, "", [-1, 3]),
        (CLASSIFIER, 'input { name: "image" dims: [-1, 3, 32, 32] }', [-1, 3, 32, 32]),
        (CLASSIFIER, 'output { name: "scores" dims: [-1, 10] }', [-1, 3, 32, 32]),
        (CLASSIFIER, parameters(deterministic="true"), [-1, 3, 32, 32]),
    ],
    ids=["fixed batch", "no batch in the output", "whole input given", "whole output given", "deterministic"],
)
def test_batching_stays_off(server, source, given, dims):
    config = server.serve(source, given).config()
    assert config["max_batch_size"] == 0
    assert "dynamic_batching" not in config
    assert config["input"][0]["dims"] == dims


def test_what_is_given_is_kept(server):
    given = 'max_batch_size: 7 input { name: "weights" dims: [5, 1] } output { name: "mean" }'
    served = server.serve(EMBEDDER, given + " dynamic_batching { max_queue_delay_microseconds: 25 }")
    config = served.config()
    assert (config["max_batch_size"], config["dynamic_batching"]["max_queue_delay_microseconds"]) == (7, 25)
    assert ports(config, "input") == {"weights": ("TYPE_FP32", [5, 1]), "ids": ("TYPE_INT64", [-1])}
    assert ports(config, "output") == {"mean": ("TYPE_FP32", [6])}
    inputs = sentences(np.random.default_rng(1))
    outputs = served.infer(inputs)
    assert list(outputs) == ["mean"]
    np.testing.assert_array_equal(outputs["mean"], server.serve(EMBEDDER).infer(inputs)["mean"])


def test_a_fixed_batch_of_one_may_be_the_batch(server):
    served = server.serve(FIXED, "max_batch_size: 1")
    assert ports(served.config(), "input") == {"x": ("TYPE_FP32", [3])}
    inputs = {"x": np.float32([[-1, 2, 3]])}
    served.assert_right(inputs, served.infer(inputs))


def test_triton_reshapes_for_the_model(server):
    flat_image = 'input { name: "image" dims: 3072 reshape { shape: [3, 32, 32] } }'
    flat_features = 'output { name: "features" dims: 2048 reshape { shape: [8, 16, 16] } }'
    served = server.serve(CLASSIFIER, f"{flat_image} {flat_features} {SCORES}")
    inputs = pictures(np.random.default_rng(1), 2)
    outputs = served.infer({"image": inputs["image"].reshape(2, -1)})
    assert outputs["features"].shape == (2, 2048)
    served.assert_right(inputs, outputs | {"features": outputs["features"].reshape(2, 8, 16, 16)})


def test_the_file_may_have_any_name(server):
    assert "holds no model.kiln or model.onnx" in server.add(FIXED, file="relu.onnx").refusal()
    served = server.serve(FIXED, 'default_model_filename: "relu.onnx"', file="relu.onnx")
    assert "loaded relu.onnx" in served.loads()[0]


def test_a_damaged_file_is_refused(server):
    served = server.add(FIXED)
    (served.version / "model.onnx").write_bytes(FIXED.SerializeToString()[:-9])
    assert "model.onnx' is not an ONNX model, or is damaged" in served.refusal()


def test_external_data_behind_a_link_needs_its_parameter(server, tmp_path):
    served = server.add(CLASSIFIER)
    onnx.save(
        onnx.load(served.source), tmp_path / "model.onnx", save_as_external_data=True, location="data", size_threshold=0
    )
    (served.version / "model.onnx").write_bytes((tmp_path / "model.onnx").read_bytes())
    (served.version / "data").symlink_to(tmp_path / "data")
    assert "is a link that leaves" in served.refusal()
    served.configure(parameters(allow_external_links="true"))
    inputs = pictures(np.random.default_rng(1))
    served.assert_right(inputs, served.load().infer(inputs))


def test_the_workspace_limit_refuses_only_large_requests(server):
    source = model(
        "g (float[n, k, 4] x) => (float[n, k, 4] y) { h = MatMul(x, a) y = MatMul(h, b) }", a=(4, 64), b=(64, 4)
    )
    tuning = parameters(shape="x=2x8x4", optimization_level=0, warmup_runs=1, workspace_limit=100_000)
    served = server.serve(source, tuning)
    rng = np.random.default_rng(1)
    with pytest.raises(TritonError, match="workspace"):
        served.infer({"x": floats(rng, 1, 5000, 4)})
    inputs = {"x": floats(rng, 1, 9, 4)}
    served.assert_right(inputs, served.infer(inputs))


REFUSALS = {
    'input { name: "pixels" }': "an input 'pixels', but the model's inputs are 'image'",
    'output { name: "labels" }': "an output 'labels', but the model's outputs are 'scores', 'features'",
    'input { name: "image" data_type: TYPE_FP16 }': "input 'image' has TYPE_FP16 in the configuration, but TYPE_FP32",
    'input { name: "image" dims: [3, 32, 31] }': "[-1, 3, 32, 31] in the configuration, but [-1, 3, 32, 32]",
    'max_batch_size: 2 output { name: "scores" dims: [-1, 10] }': "dims leave out the first axis",
    'input { name: "image" optional: true }': "input 'image' is optional",
    IMAGE + IMAGE: "lists input 'image' twice",
    "max_batch_size: 8" + parameters(max_shape="image=6x3x32x32"): "profiles take a batch of at most 6",
    "max_batch_size: 8" + parameters(deterministic="true"): "the engine is deterministic",
    "sequence_batching {}": "does not take sequence_batching",
    'cc_model_filenames { key: "8.6" value: "a.kiln" }': "does not take cc_model_filenames",
    'batch_output { target_name: "scores" source_input: "image" }': "does not take batch_output",
    "instance_group { kind: KIND_MODEL }": "does not take KIND_MODEL",
    parameters(precison="fp16"): "there is no parameter 'precison'; choose from: allow_external_links,",
    parameters(precision="half"): "'precision' must be fp32, tf32, fp16 or int8, but is 'half'",
    parameters(precision="int8"): "cannot quantise",
    parameters(threads="2.5"): "'threads' must be a whole number",
    parameters(threads="-1"): "'threads' must be a whole number",
    parameters(optimization_level=3): "optimization_level must be 0, 1 or 2",
    parameters(deterministic="yes"): "'deterministic' must be true or false",
    parameters(shape="1x3x32x32"): "'shape' must be names and sizes",
    parameters(shape="image=1,3,32,32"): "'shape' must be names and sizes",
    parameters(shape="picture=1x3x32x32"): "unknown input 'picture'",
    parameters(opt_shape=""): "'opt_shape' must be names and sizes",
    parameters(min_shape="image=4x3x32x32", opt_shape="image=2x3x32x32"): "has the opt 2, but the min 4",
    parameters(min_shape="image=1x3x32x32", max_shape="image=2x3x32x32;image=4x3x32x32"): "as many profiles",
}


@pytest.mark.parametrize(("config", "cause"), REFUSALS.items(), ids=range(len(REFUSALS)))
def test_a_wrong_configuration_is_refused(server, config, cause):
    assert cause in server.add(CLASSIFIER, config).refusal()


@pytest.mark.parametrize(("source", "cause"), [(FIXED, "input 'x'"), (SUMMED, "output 'y'")], ids=["input", "output"])
def test_a_model_with_no_batch_axis_cannot_be_batched(server, source, cause):
    message = server.add(source, "max_batch_size: 4").refusal()
    assert "max_batch_size is 4, but this model's requests cannot be batched" in message
    assert cause in message


def test_a_type_that_triton_lacks_is_refused(server):
    source = model("g (float8e4m3fn[n, 3] x) => (float[n, 3] y) { y = Cast<to = 1>(x) }")
    assert "input 'x' has type float8e4m3fn, which Triton lacks" in server.add(source).refusal()


def test_the_server_sets_the_default_batch_size(tmp_path):
    with running_server(tmp_path, "--backend-config=kiln,default-max-batch-size=12") as own:
        assert own.serve(CLASSIFIER).config()["max_batch_size"] == 12


def test_without_completion_the_configuration_must_be_whole(tmp_path):
    with running_server(tmp_path, "--disable-auto-complete-config") as own:
        assert "lacks the model's input 'image'" in own.add(CLASSIFIER, f"max_batch_size: 2 {SCORES}").refusal()
        assert "has no output" in own.add(CLASSIFIER, f"max_batch_size: 2 {IMAGE}").refusal()
        served = own.serve(CLASSIFIER, f"max_batch_size: 2 {IMAGE} {SCORES}")
        assert "dynamic_batching" not in served.config()
        assert served.infer(pictures(np.random.default_rng(1), 2))["scores"].shape == (2, 10)
