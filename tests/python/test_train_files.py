"""Checkpoints against the safetensors package, exports against ONNX Runtime, and fine-tuning against PyTorch."""

import contextlib
import io
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pytest
import torch
from fuzz_seeds import with_dynamic_sizes, with_weights
from gradient_cases import CASES, X
from library import UNSUPPORTED, KilnError, run_model
from node_suite import assert_similar, node_tests, run_onnxruntime
from parity import Array, relative_error
from torch import nn
from torch_exports import EVERY_EXPORT, make
from training import NO_GRAD, Checkpoint, Layer, Optimizer, Step, Variable, modes
from training_files import OnnxLayer, export, save

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def noise(*shape: int) -> Array:
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def assert_close(expected: list[Array], found: list[Array]) -> None:
    """A float16 result may differ by the roundings of a few steps."""
    assert_similar(expected, found, {"rtol": 2e-3 if expected[0].dtype == np.float16 else 1e-4, "atol": 1e-5})


def check_export(model: bytes, inputs: dict[str, Array], expected: list[Array]) -> None:
    onnx.checker.check_model(model, full_check=True)
    assert_close(expected, run_onnxruntime(model, inputs))
    assert_close(expected, run_model(model, inputs, len(expected), "cpu"))


def operators(model: bytes) -> list[str]:
    return [node.op_type for node in onnx.load_from_string(model).graph.node]


def tensors_of(layers: Mapping[str, Layer]) -> dict[str, Variable]:
    return {f"{prefix}.{name}": each for prefix, layer in layers.items() for name, each in layer.tensors().items()}


def parameters(tensors: Mapping[str, Variable]) -> list[Variable]:
    return [each for each in tensors.values() if each.info.requires_grad]


def test_checkpoints_pass_to_and_from_pytorch(tmp_path: Path, device: str) -> None:
    files = pytest.importorskip("safetensors.torch")
    theirs = nn.Sequential(nn.Conv2d(2, 3, 3), nn.BatchNorm2d(3))
    theirs(torch.from_numpy(noise(4, 2, 5, 5)))
    state = theirs.to(torch.bfloat16).state_dict()
    files.save_file(state, tmp_path / "theirs.safetensors", {"format": "pt"})
    layers = {"0": Layer.of("conv2d", inputs=2, outputs=3, window=3), "1": Layer.of("batch_norm", inputs=3)}
    for variable in (ours := tensors_of(layers)).values():
        variable.move(device)
    Checkpoint(tmp_path / "theirs.safetensors").restore(ours)
    save(tmp_path / "ours.safetensors", ours, Optimizer("adam", parameters(ours)), note="café")

    with files.safe_open(tmp_path / "ours.safetensors", "pt") as opened:
        assert opened.metadata() == {"note": "café", "kiln.format": "1", "kiln.optimizer": "Adam"}
        assert opened.get_tensor("optimizer.learning_rate").item() == 1e-3
        for name, tensor in state.items():
            assert torch.equal(opened.get_tensor(name), tensor.float() if tensor.is_floating_point() else tensor)


@pytest.mark.parametrize("zipped", [True, False])
def test_a_pickle_is_explained(tmp_path: Path, zipped: bool) -> None:
    torch.save(nn.Linear(2, 2).state_dict(), tmp_path / "model.pt", _use_new_zipfile_serialization=zipped)
    with pytest.raises(KilnError, match=r"model\.pt.*torch\.save\(\).*safetensors\.torch\.save_file"):
        Checkpoint(tmp_path / "model.pt")


FUNCTIONS = {name: case[:2] for name, case in CASES.items()} | {
    "arg_extremes": ([X], lambda x: x.argmax(1, 1).add(x.argmin(0, -1).unsqueeze(-1))),
    "tests": ([X], lambda x: x.log().is_nan().logical_not().logical_or(x.round().equal(-1.0))),
    "casts": ([X], lambda x: x.mul(9.0).cast(onnx.TensorProto.INT8).abs().max(0, 1).cast(onnx.TensorProto.FLOAT16)),
    "squeeze": ([(3, 1, 4)], lambda x: x.squeeze(1).detach()),
    "nothing": ([X], lambda x: x),
}
# These fix the size of their first axis.
UNBATCHED = {"pad", "take", "embedding", "matmul_vectors", "integers", "div", "reshape"}


def arrays_for(name: str) -> dict[str, Array]:
    rng = np.random.default_rng(1)
    arrays = [made(rng) if callable(made) else rng.normal(size=made) for made in FUNCTIONS[name][0]]
    return {f"x{i}": array.astype(np.float32) if array.dtype.kind == "f" else array for i, array in enumerate(arrays)}


def variables_of(arrays: Mapping[str, Array], place: str = "cpu") -> dict[str, Variable]:
    return {name: Variable.of(array, place) for name, array in arrays.items()}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_function_exports(name: str) -> None:
    function, arrays = FUNCTIONS[name][1], arrays_for(name)
    inputs = variables_of(arrays)
    check_export(export(function, inputs), arrays, [function(*inputs.values()).numpy()])


@pytest.mark.parametrize("name", sorted(set(FUNCTIONS) - UNBATCHED))
def test_each_function_exports_with_a_dynamic_batch(name: str) -> None:
    function, arrays = FUNCTIONS[name][1], arrays_for(name)
    first = arrays["x0"]
    batched = [key for key, x in arrays.items() if len(x) == len(first) and (x.ndim >= first.ndim - 1 or x is first)]
    batched = batched[:1] if name.startswith(("conv", "linear", "matmul")) else batched
    model = export(function, variables_of(arrays), {key: {0: "N"} for key in batched})
    more = arrays | {key: np.concatenate([arrays[key], arrays[key][::-1], arrays[key][:1]]) for key in batched}
    check_export(model, more, [function(*variables_of(more).values()).numpy()])


def test_layers_become_the_usual_operators(tmp_path: Path, device: str) -> None:
    layers = {
        "down": Layer.of("conv2d", inputs=3, outputs=4, window=3, stride=2, padding=1),
        "norm": Layer.of("batch_norm", inputs=4),
        "up": Layer.of("conv_transpose2d", inputs=4, outputs=4, window=3, stride=2, padding=1, output_padding=1),
        "words": Layer.of("embedding", inputs=9, outputs=4),
        "rows": Layer.of("layer_norm", inputs=4),
        "drop": Layer.of("dropout"),
        "head": Layer.of("linear", inputs=4, outputs=2),
    }
    for variable in (weights := tensors_of(layers)).values():
        variable.move(device)
        if variable.shape:
            variable.assign(np.abs(noise(*variable.shape)) * 0.3 + 0.1)
    for layer in layers.values():
        layer.train(False)

    def network(image: Variable, word: Variable) -> list[Variable]:
        x = layers["up"](layers["norm"](layers["down"](image)).leaky_relu(0.1).max_pool(3, 1, 1, 3, 1, 1))
        x = x.clamp(-1.0, 6.0).elu(0.5).hard_sigmoid().upsample_nearest(2.0, 2.0)
        features = x.adaptive_average_pool(1, 1).flatten(1, 3).add(layers["rows"](layers["words"](word)))
        return [x, layers["head"](layers["drop"](features))]

    examples = variables_of({"image": noise(2, 3, 8, 8), "word": np.array([1, 2])}, device)
    axes = {"image": {0: "N", 2: "H", 3: "W"}, "word": {0: "N"}}
    model = export(network, examples, axes, ["map", "scores"], weights, tmp_path / "model.onnx", task="test")
    assert " ".join(operators(model)) == (
        "Conv BatchNormalization LeakyRelu MaxPool ConvTranspose Clip Elu HardSigmoid Resize "
        "GlobalAveragePool Flatten Gather LayerNormalization Add Gemm"
    )
    proto = onnx.load_from_string(model)
    assert set(weights) - {each.name for each in proto.graph.initializer} == {"norm.num_batches_tracked"}
    assert [(each.key, each.value) for each in proto.metadata_props] == [("task", "test")]
    assert proto.opset_import[0].version == 17

    inputs = {"image": noise(3, 3, 5, 14), "word": np.array([8, 0, 3])}
    expected = [output.numpy() for output in network(*variables_of(inputs, device).values())]
    for found, wanted in zip(run_onnxruntime(model, inputs), expected, strict=True):
        assert relative_error(found, wanted) < 1e-5


def test_a_failed_export_leaves_the_old_file(tmp_path: Path) -> None:
    (path := tmp_path / "model.onnx").write_bytes(b"old")
    with pytest.raises(KilnError, match="evaluation mode"):
        export(lambda x: x.dropout(0.5), variables_of({"x": noise(2, 3)}), path=path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


@pytest.mark.parametrize("dynamic", [False, True])
def test_the_node_tests_load_as_layers_and_export_again(dynamic: bool, report: Callable[[str], None]) -> None:
    """Every input but the first becomes a weight. Kiln's engine gives the answers."""
    passed, faults = 0, []
    for name, test in node_tests().items():
        graph = test.model.graph
        if not graph.input or not all(port.type.HasField("tensor_type") for port in [*graph.input, *graph.output]):
            continue
        model = with_weights(test.model, test.folder, 1)
        source = (with_dynamic_sizes(model) if dynamic else model).SerializeToString()
        inputs = test.values(test.folder / "test_data_set_0", "input", model.graph.input)
        try:
            expected = run_model(source, inputs, len(graph.output), "cpu")
        except KilnError:
            continue
        try:
            layer, given = OnnxLayer(source), variables_of(inputs)
            layer.train(False)
            assert_close(expected, [output.numpy() for output in layer(*given.values())])
            axes = {key: {i: size for i, size in enumerate(shape) if dynamic} for key, shape in layer.inputs.items()}
            again = export(layer, given, axes, [f"y{i}" for i in range(len(expected))], layer.tensors())
            # ONNX Runtime has no cosine for the float64 in which a Fourier transform's factors are made.
            with contextlib.suppress(Exception if name.startswith(("test_dft", "test_stft")) else ()):
                check_export(again, inputs, expected)
                passed += 1
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            # A weight's shape often ties a size of the input.
            if not isinstance(error, KilnError) or (error.status != UNSUPPORTED and "be dynamic" not in str(error)):
                faults.append(f"{name}: {' '.join(str(error).split())[:300]}")
    report(f"{passed} pass")
    assert not faults, "\n".join(faults)
    assert passed > (650 if dynamic else 1300)


NETWORKS = ["narrow_mobilenet_v3", "narrow_convnext", "narrow_vit", "narrow_swin", "narrow_deeplab_v3", "unet_3d"]
EXPORTS = [
    each
    for each in EVERY_EXPORT
    if each.dynamic and each.architecture.name in (["narrow_resnext"] if each.dynamo else [*NETWORKS, "bert_tiny"])
]


@pytest.mark.parametrize("case", EXPORTS, ids=str)
def test_an_architecture_is_tuned_and_exported(case: Any) -> None:
    for library in case.libraries:
        pytest.importorskip(library)
    make(case)
    layer, inputs = OnnxLayer(case.model), case.architecture.inputs(case.shapes[0])
    layer.train(False)
    given = variables_of(inputs)
    with modes(NO_GRAD):
        before = layer(*given.values())[0].numpy()
    assert relative_error(before, run_onnxruntime(onnx.load(case.model).SerializeToString(), inputs)[0]) < 1e-4

    # Across a short compiled step, from its mirror image, the loss falls as the eager gradient foretells.
    target, fall = Variable.of(before + noise(*before.shape)), 1e-4

    def loss(*x: Variable) -> Variable:
        return layer(*x)[0].mse(target, 0)

    loss(*given.values()).backward()
    trained = [each for each in layer.tensors().values() if each.grad is not None]
    start = [each.numpy() for each in trained]
    rate = fall / sum(float(np.square(each.grad.numpy()).sum()) for each in trained)
    Step(Optimizer("sgd", trained, learning_rate=rate), loss)(*given.values())
    lower = loss(*given.values()).numpy()
    for each, old in zip(trained, start, strict=True):
        each.assign(2 * old - each.numpy())
    assert loss(*given.values()).numpy() - lower == pytest.approx(2 * fall, rel=0.05)

    axes = {key: {i: x for i, x in enumerate(shape) if isinstance(x, str)} for key, shape in layer.inputs.items()}
    model = export(layer, given, axes, list(layer.outputs), layer.tensors())
    onnx.checker.check_model(model, full_check=True)
    for shape in case.shapes:
        inputs = case.architecture.inputs(shape)
        expected = layer(*variables_of(inputs).values())[0].numpy()
        assert relative_error(run_onnxruntime(model, inputs)[0], expected) < 1e-4
        assert relative_error(run_model(model, inputs, len(layer.outputs), "cpu")[0], expected) < 1e-4


@pytest.mark.parametrize("compiled", [False, True])
def test_fine_tuning_with_a_new_head_follows_pytorch(compiled: bool, device: str) -> None:
    """The network is new, so its exporter stores BatchNorm's equal tensors once."""
    torch.manual_seed(0)
    network = nn.Sequential(
        *(nn.Conv2d(3, 8, 3, padding=1, bias=False), nn.BatchNorm2d(8), nn.SiLU(), nn.AvgPool2d(2)),
        *(nn.Conv2d(8, 8, 3, bias=False), nn.BatchNorm2d(8, momentum=0.3), nn.SiLU()),
        *(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 10)),
    )
    settings = {"input_names": ["x"], "dynamic_axes": {"x": {0: "N", 2: "H"}}, "do_constant_folding": False}
    torch.onnx.export(network, (torch.zeros(2, 3, 12, 12),), file := io.BytesIO(), dynamo=False, **settings)
    body, head = OnnxLayer(file.getvalue(), without_head=True), Layer.of("linear", inputs=8, outputs=3)
    assert list(body.outputs.values()) == [["N", 8]]

    network[9] = nn.Linear(8, 3)
    network[0].weight.requires_grad_(False)
    ours = body.tensors() | tensors_of({"9": head})
    assert set(ours) == {name for name in network.state_dict() if not name.endswith("num_batches_tracked")}
    for name in ("9.weight", "9.bias"):
        ours[name].assign(network.state_dict()[name].numpy())
    for variable in ours.values():
        variable.move(device)
    ours["0.weight"].require_grad(False)
    optimizer = Optimizer("sgd", parameters(ours), learning_rate=0.2, momentum=0.9)
    theirs = torch.optim.SGD(network.parameters(), lr=0.2, momentum=0.9)

    def loss(x: Variable, classes: Variable) -> Variable:
        return head(*body(x)).cross_entropy(classes, 0, -100, 0.0)

    step = Step(optimizer, loss)
    for batch, height in [(6, 12), (4, 15), (6, 12), (5, 9)]:
        x, classes = noise(batch, 3, height, 12), np.arange(batch) % 3
        if compiled:
            step(Variable.of(x, device), Variable.of(classes, device))
        else:
            optimizer.zero_grad()
            loss(Variable.of(x, device), Variable.of(classes, device)).backward()
            optimizer.step()
        theirs.zero_grad()
        nn.functional.cross_entropy(network(torch.from_numpy(x)), torch.from_numpy(classes)).backward()
        theirs.step()
    for name, variable in ours.items():
        np.testing.assert_allclose(variable.numpy(), network.state_dict()[name], 1e-4, 1e-5, err_msg=name)
