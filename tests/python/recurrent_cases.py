"""The families of RNN, GRU and LSTM."""

from typing import Any

import numpy as np
from generated import Dynamic, Given, Node, data, op, weight
from operator_cases import Cases, family

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
STEPS, BATCH, FEATURES = Dynamic(9), Dynamic(5), 7


def layer(
    name: str,
    units: int = 13,
    direction: str = "bidirectional",
    *,
    lengths: Any = None,
    bare: bool = False,
    x: Any = None,
    weights: Any = weight,
    **attributes: Any,
) -> Node:
    """It has every optional input, unless it is `bare`."""
    count, rows, bound = 2 if direction == "bidirectional" else 1, GATES[name] * units, units**-0.5
    x = x or data(STEPS, BATCH, FEATURES)
    inputs = [
        x,
        weights(count, rows, FEATURES, low=-0.5, high=0.5),
        weights(count, rows, units, low=-bound, high=bound),
    ]
    if not bare:
        state = (count, x.shape[1], units)
        inputs += [weights(count, 2 * rows), lengths, data(*state)]
        inputs += [data(*state), weights(count, 3 * units)] if name == "LSTM" else []
    return op(name, *inputs, hidden_size=units, direction=direction, outputs=3 if name == "LSTM" else 2, **attributes)


def variants(name: str, **attributes: Any) -> Cases:
    # ONNX Runtime's RNN does not give zeros for an empty sequence's last state, as its GRU and LSTM do.
    lengths = Given(np.int32([9, 1, 4, 2 if name == "RNN" else 0, 8]))
    for direction in ("forward", "reverse", "bidirectional"):
        yield layer(name, 13, direction, **attributes)
        yield layer(name, 37, direction, lengths=lengths, **attributes)
    yield layer(name, 1, bare=True, **attributes)
    yield layer(name, 70, x=data(Dynamic(1), Dynamic(31), FEATURES), clip=0.8, **attributes)
    yield layer(name, 8, weights=data, lengths=np.int32([3, 3]), x=data(4, 2, FEATURES), **attributes)


@family(22)
def recurrent_layers() -> Cases:
    for name in GATES:
        yield from variants(name)
    yield from variants("GRU", linear_before_reset=1)
    yield from variants("LSTM", input_forget=1)


@family(14)
def recurrent_activations() -> Cases:
    yield layer(
        "LSTM",
        activations=["HardSigmoid", "LeakyRelu", "Softsign", "sigmoid", "ScaledTanh", "Affine"],
        activation_alpha=[0.3, 0.1, 1.2, 0.4],
        activation_beta=[0.4, 0.7, -0.1],
    )
    yield layer("LSTM", activations=["HardSigmoid", "Elu", "Tanh"], direction="reverse")
    yield layer("GRU", activations=["HardSigmoid", "Softsign", "Sigmoid", "Relu"])
    yield layer("RNN", activations=["Relu", "Tanh"], direction="forward")
    yield layer("RNN", activations=["Softplus", "Elu"], activation_alpha=[0.6, 0.6], activation_beta=[0.0, 0.0])
    yield layer("RNN", activations=["ThresholdedRelu"], activation_alpha=[0.01], direction="forward")
