"""A real Triton server answers through Kiln's backend."""

import subprocess

import numpy as np
import pytest
from onnx import TensorProto, helper
from parity import KILN
from triton_models import CLASSIFIER, EMBEDDER, VOCABULARY, floats, model, pictures, sentences
from triton_server import TritonError, full_batches, parameters, running_server

CLIENTS = 16
KINDS = {"cpu": "kind: KIND_CPU", "cuda": "kind: KIND_GPU gpus: 0"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with running_server(tmp_path_factory.mktemp("triton")) as running:
        yield running


@pytest.fixture
def rng() -> np.random.Generator:
    return np.random.default_rng(1)


def answer_together(served, requests):
    return served.infer_at_once([[inputs] for inputs in requests])


def assert_all_right(served, requests, answers):
    return max(served.assert_right(inputs, outputs) for inputs, outputs in zip(requests, answers, strict=True))


def test_sixteen_clients_share_batches(server, device, rng, report):
    config = full_batches(CLIENTS) + parameters(precision="fp32")
    served = server.serve(CLASSIFIER, config, group=f"instance_group {{ {KINDS[device]} }}")
    clients = [[pictures(rng) for _ in range(5)] for _ in range(CLIENTS)]
    answers = served.infer_at_once(clients)

    error = assert_all_right(served, [inputs for requests in clients for inputs in requests], answers)
    report(f"largest error {error:.1e}")
    statistics = served.statistics()
    assert (statistics["inference_count"], statistics["execution_count"]) == (80, 5)
    assert served.runs() == {CLIENTS: 5}
    assert served.outcomes() == (80, 0)
    phases = [statistics["inference_stats"][f"compute_{phase}"] for phase in ("input", "infer", "output")]
    assert [phase["count"] for phase in phases] == [80] * 3
    assert sum(phase["ns"] for phase in phases) <= statistics["inference_stats"]["success"]["ns"]


def test_a_batch_is_one_run_of_the_model(server, rng):
    """Statistics are the backend's own word. This model's answer shows which rows it saw together."""
    mixing = model("g (float[n, 3] x) => (float[n, 3] y) { y = Softmax<axis = 0>(x) }")
    served = server.serve(mixing, full_batches(CLIENTS))
    rows = floats(rng, CLIENTS, 3)
    answers = answer_together(served, [{"x": row[None]} for row in rows])
    served.assert_right({"x": rows}, {"y": np.concatenate([answer["y"] for answer in answers])})


def test_requests_of_several_rows_get_their_own_rows(server, rng):
    served = server.serve(CLASSIFIER, full_batches(10))
    requests = [pictures(rng, rows) for rows in (1, 4, 2, 3)]
    assert_all_right(served, requests, answer_together(served, requests))
    assert served.runs() == {10: 1}


def test_interleaved_shapes_are_joined_by_shape(server, rng):
    served = server.serve(EMBEDDER, full_batches(CLIENTS))
    requests = [sentences(rng, length) for length in [3, 7, 3, 12, 7] * 3 + [40]]
    assert_all_right(served, requests, answer_together(served, requests))
    assert served.runs() == {6: 2, 3: 1, 1: 1}


def test_instances_share_one_engine(server, device, rng):
    config = "max_batch_size: 8" + parameters(precision="fp32", threads=1)
    served = server.serve(EMBEDDER, config, group=f"instance_group {{ {KINDS[device]} count: 3 }}")
    clients = [[sentences(rng, rng.integers(2, 5), rng.integers(1, 4)) for _ in range(8)] for _ in range(CLIENTS)]
    requests = [inputs for sent in clients for inputs in sent]
    assert_all_right(served, requests, served.infer_at_once(clients))
    assert sum(size * count for size, count in served.runs().items()) == sum(len(r["ids"]) for r in requests)

    served.configure(config, f"instance_group {{ {KINDS[device]} count: 5 }}")
    served.load()
    served.assert_right(requests[0], served.infer(requests[0]))
    assert served.config()["instance_group"][0]["count"] == 5
    assert len(served.loads()) == 1


def test_an_index_out_of_range_fails_alone(server, rng):
    served = server.serve(EMBEDDER, full_batches(CLIENTS))
    requests = [sentences(rng) for _ in range(CLIENTS)]
    requests[9]["ids"][0, 2] = VOCABULARY
    answers = answer_together(served, requests)

    error = answers.pop(9)
    assert error.status() == "400"
    assert "out of range" in error.message()
    del requests[9]
    assert_all_right(served, requests, answers)
    assert served.outcomes() == (15, 1)
    assert served.runs() == {1: 15}

    requests.append(sentences(rng))
    assert_all_right(served, requests, answer_together(served, requests))
    assert served.runs() == {1: 15, CLIENTS: 1}


def test_inputs_that_disagree_fail_alone_and_the_rest_are_joined(server, rng):
    served = server.serve(EMBEDDER, full_batches(CLIENTS))
    requests = [sentences(rng) for _ in range(CLIENTS - 1)]
    error, *answers = answer_together(served, [{**sentences(rng), "weights": floats(rng, 1, 4, 1)}, *requests])

    assert error.status() == "400"
    assert "'weights'" in error.message()
    assert_all_right(served, requests, answers)
    assert served.outcomes() == (15, 1)
    assert served.runs() == {15: 1}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"ids": np.full((1, 5), -VOCABULARY - 1)}, "out of range"),
        ({"ids": np.ones((1, 5), np.int32)}, "INT64"),
        ({"ids": np.ones((1, 5, 2), np.int64)}, "'ids'"),
        ({"extra": np.ones((1, 5), np.int64)}, "expected 2 inputs"),
    ],
)
def test_the_model_goes_on_after_a_malformed_request(server, rng, change, cause):
    served = server.serve(EMBEDDER)
    good = sentences(rng)
    with pytest.raises(TritonError, match=cause):
        served.infer(good | change)
    served.assert_right(good, served.infer(good))


def test_a_client_chooses_outputs_and_may_send_json(server, rng):
    served = server.serve(CLASSIFIER)
    inputs = pictures(rng, 2)
    parts = [served.infer(inputs, [name], binary=False) for name in ("features", "scores")]
    assert [list(part) for part in parts] == [["features"], ["scores"]]
    served.assert_right(inputs, parts[0] | parts[1])


def test_a_large_input_arrives_whole(server, rng):
    served = server.serve(model("g (float[n, k] x) => (float[n, k] y) { y = Neg(x) }"))
    x = floats(rng, 2, 1_000_003)
    np.testing.assert_array_equal(served.infer({"x": x})["y"], -x)


@pytest.mark.parametrize("dtype", ["?", "u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8", "f2", "f4", "f8"])
def test_every_type_passes_through(server, rng, dtype):
    name = TensorProto.DataType.Name(helper.np_dtype_to_tensor_dtype(np.dtype(dtype))).lower()
    served = server.serve(model(f"g ({name}[n, 3] x) => ({name}[n, 6] y) {{ y = Concat<axis = 1>(x, x) }}"))
    x = rng.integers(0, 2 if dtype == "?" else 100, (4, 3)).astype(dtype)
    np.testing.assert_array_equal(served.infer({"x": x})["y"], np.hstack([x, x]), strict=True)


def test_one_value_for_each_row_has_a_size_of_one(server, rng):
    served = server.serve(model("g (float[n] x) => (float[n] y) { y = Neg(x) }"), full_batches(4))
    values = [floats(rng, 2, 1), floats(rng, 2, 1)]
    for x, answer in zip(values, answer_together(served, [{"x": x} for x in values]), strict=True):
        np.testing.assert_array_equal(answer["y"], -x, strict=True)
    assert served.runs() == {4: 1}


def test_a_scalar_has_a_size_of_one(server):
    graph = "g (float[3] x, float gain) => (float y) { p = Mul(x, gain) y = ReduceSum<keepdims = 0>(p) }"
    outputs = server.serve(model(graph)).infer({"x": np.float32([1, 2, 4]), "gain": np.float32([3])})
    np.testing.assert_array_equal(outputs["y"], np.float32([21]), strict=True)


@pytest.mark.parametrize("values", [[0, 3, 0, 5], [0, 0]])
def test_an_output_may_take_its_size_from_the_data(server, values):
    served = server.serve(model("g (float[n] x) => (int64[1, k] y) { y = NonZero(x) }"))
    np.testing.assert_array_equal(served.infer({"x": np.float32(values)})["y"], np.nonzero(values))
    assert served.runs() == {1: 1}


def test_an_output_that_breaks_its_configured_shape_fails_alone(server, rng):
    outputs = 'output { name: "mean" } output { name: "tokens" dims: [5, 6] }'
    served = server.serve(EMBEDDER, full_batches(2) + outputs)
    good = sentences(rng, 5)
    error, answer = answer_together(served, [sentences(rng, 4), good])
    assert "output 'tokens' has shape [1, 4, 6] for this request, but [-1, 5, 6]" in error.message()
    served.assert_right(good, answer)
    assert served.outcomes() == (1, 1)


def test_a_plan_comes_before_onnx_and_its_profile_sets_the_batch(server, rng):
    served = server.add(CLASSIFIER)
    command = [KILN, "build", served.source, "-o", served.version / "model.kiln", "--device", "cpu"]
    subprocess.run([*command, "--max-shape", "image=6x3x32x32"], check=True, capture_output=True)
    served.load()
    assert "loaded model.kiln on cpu" in served.loads()[0]
    assert served.config()["max_batch_size"] == 6
    inputs = pictures(rng, 6)
    served.assert_right(inputs, served.infer(inputs))


def test_runs_stay_inside_the_profiles(server, rng):
    profiles = parameters(max_shape="ids=8x4 weights=8x4x1; ids=2x16 weights=2x16x1")
    served = server.serve(EMBEDDER, full_batches(8) + profiles)
    requests = [sentences(rng, length) for length in (4, 4, 4, 9, 9, 9, 9)]
    error, *answers = answer_together(served, [sentences(rng, 17), *requests])
    assert "profile" in error.message()
    assert_all_right(served, requests, answers)
    assert served.runs() == {3: 1, 2: 2}


def test_triton_warms_a_model_up_and_chains_it_in_an_ensemble(server, rng):
    negation = model("g (float[n, 3] x) => (float[n, 3] y) { y = Neg(x) }")
    warmup = 'name: "w" batch_size: 2 inputs { key: "x" value { data_type: TYPE_FP32 dims: 3 random_data: true } }'
    first = server.serve(negation, f"max_batch_size: 4 model_warmup {{ {warmup} }}")
    second = server.serve(model("g (float[n, 3] x) => (float[n, 3] y) { y = Relu(x) }"))
    steps = " ".join(
        f'step {{ model_name: "{step.name}" model_version: -1 input_map {{ key: "x" value: "{source}" }}'
        f' output_map {{ key: "y" value: "{result}" }} }}'
        for step, source, result in [(first, "x", "between"), (second, "between", "y")]
    )
    ensemble = server.add(model("g (float[n, 3] x) => (float[n, 3] y) { t = Neg(x) y = Relu(t) }"))
    (ensemble.version / "model.onnx").unlink()
    (ensemble.folder / "config.pbtxt").write_text(
        'platform: "ensemble" max_batch_size: 4 input { name: "x" data_type: TYPE_FP32 dims: 3 }'
        f' output {{ name: "y" data_type: TYPE_FP32 dims: 3 }} ensemble_scheduling {{ {steps} }}'
    )
    inputs = {"x": floats(rng, 4, 3)}
    ensemble.assert_right(inputs, ensemble.load().infer(inputs))
