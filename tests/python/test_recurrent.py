"""RNN, GRU and LSTM where ONNX Runtime cannot be the oracle as it is, and their answers to bad input."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
from generated import Given, Node, Pack, data, op
from library import DEVICES, KilnError
from onnx import TensorProto
from parity import Array, relative_error, run_onnxruntime
from recurrent_cases import FEATURES, GATES, STEPS, layer
from test_composites import run


def expected(case: Node, folder: Path) -> list[Array]:
    pack = Pack.of(22, [case])
    onnx.save(pack.model(), folder / "model.onnx")
    return run_onnxruntime(folder / "model.onnx", pack.feeds)


def test_an_rnn_may_have_an_alpha_for_each_direction(tmp_path: Path) -> None:
    """ONNX Runtime's releases differ on which alpha goes to Elu, so it is given the same one twice."""
    functions = {"activations": ["Softplus", "Elu"], "activation_beta": [0.0, 0.0]}
    _, outputs = run(layer("RNN", activation_alpha=[0.0, 0.6], **functions))
    references = expected(layer("RNN", activation_alpha=[0.6, 0.6], **functions), tmp_path)
    for output, reference in zip(outputs, references, strict=True):
        assert relative_error(output, reference) < 1e-5


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", GATES)
def test_batch_first_is_a_transposition(name: str, device: str, tmp_path: Path) -> None:
    case = layer(name, lengths=Given(np.int32([9, 1, 4, 2, 8])))
    inputs = [op("Transpose", x, perm=[1, 0, 2]) if i in (0, 5, 6) else x for i, x in enumerate(case.inputs)]
    _, outputs = run(op(name, *inputs, outputs=case.outputs, layout=1, **case.attributes), device)
    for output, reference in zip(outputs, expected(case, tmp_path), strict=True):
        assert relative_error(output, np.moveaxis(reference, -2, 0)) < 1e-5


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("to", "tolerance"), [(TensorProto.DOUBLE, 1e-5), (TensorProto.FLOAT16, 1e-2)])
def test_other_types(to: int, tolerance: float, device: str, tmp_path: Path) -> None:
    case = layer("LSTM")
    _, outputs = run(replace(case, inputs=tuple(x and op("Cast", x, to=to) for x in case.inputs)), device)
    for output, reference in zip(outputs, expected(case, tmp_path), strict=True):
        assert relative_error(output, reference.astype(onnx.helper.tensor_dtype_to_np_dtype(to))) < tolerance


def changed(index: int, operand: object, name: str = "LSTM") -> Node:
    case = layer(name)
    return replace(case, inputs=(*case.inputs[:index], operand, *case.inputs[index + 1 :]))


@pytest.mark.parametrize(
    ("case", "words"),
    [
        (changed(0, data(STEPS, 5, FEATURES, 1)), "'X' has shape"),
        (changed(1, data(2, 52, 8)), "'W' on axis 2"),
        (changed(2, data(1, 52, 13)), "'R' on axis 0"),
        (changed(3, data(2, 52)), "'B' on axis 1"),
        (changed(4, np.int32([1, 2])), "'sequence_lens' on axis 0"),
        (changed(5, data(2, 13)), "'initial_h' has shape"),
        (changed(6, data(2, 4, 13)), "'initial_c' on axis 1"),
        (changed(7, data(2, 13)), "'P' on axis 1"),
        (changed(6, data(2, 5, 13), "GRU"), "'inputs' has 7"),
        (layer("GRU", direction="sideways"), "direction 'sideways'"),
        (layer("GRU", activations=["Tanh"]), "'activations' has 1 values, but needs 4"),
        (layer("RNN", activations=["Tanh", "Gelu"]), "no activation 'Gelu'"),
        (layer("RNN", clip=-1.0), "'clip' must be positive"),
        (op("RNN", *[data(1, 1, 1)] * 3, hidden_size=0), "'hidden_size' must be"),
        (op("RNN", *[data(1, 1, 1)] * 3, hidden_size=5000), "Kiln allows 4096"),
    ],
    ids=lambda value: value if isinstance(value, str) else value.type,
)
def test_a_bad_node_is_named(case: Node, words: str) -> None:
    with pytest.raises(KilnError, match=words):
        run(case)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("length", [-1, 10])
def test_a_length_outside_the_sequence_fails_the_run(length: int, device: str) -> None:
    with pytest.raises(KilnError, match="'sequence_lens' must be from 0"):
        run(layer("GRU", lengths=Given(np.int32([9, 1, length, 2, 8]))), device)
