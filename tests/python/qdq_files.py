"""What the tests of quantised models share: exporting a network, and reading back what was rounded."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import onnx
import pytest
from command import kiln
from onnx import numpy_helper
from parity import Array
from qdq_cases import Network

BUILD = "build float.onnx --device cpu --threads 1"


@pytest.fixture(autouse=True)
def empty_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


def save_network(network: Network, model: onnx.ModelProto | None = None) -> None:
    """As float.onnx, with a folder of samples."""
    onnx.save(model or network.model(), "float.onnx")
    Path("samples").mkdir(exist_ok=True)
    for seed in range(4):
        np.save(f"samples/{seed}.npy", network.sample(seed))


class Exported:
    def __init__(self, options: str = "--calibrate samples") -> None:
        self.log = kiln(f"{BUILD} {options} --export-qdq qdq.onnx").stderr
        onnx.checker.check_model("qdq.onnx", full_check=True)
        self.model = onnx.load("qdq.onnx")
        self.stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in self.model.graph.initializer}
        self.makers = {name: node for node in self.model.graph.node for name in node.output}
        self.roundings = {node.input[0]: node for node in self.makers.values() if node.op_type == "QuantizeLinear"}

    def groups(self) -> str:
        """In the form of Network.groups."""
        members = defaultdict(list)
        for tensor, node in self.roundings.items():
            assert self.stored[node.input[2]] == 0
            members[node.input[1], "+" if self.stored[node.input[2]].dtype == np.uint8 else ""].append(tensor)
        return ", ".join(sign + " ".join(tensors) for (_, sign), tensors in members.items())

    def weights(self) -> list[str]:
        levels = [name for name, values in self.stored.items() if values.dtype == np.int8 and values.ndim > 0]
        return sorted(name.split("_quantized")[0] for name in levels)

    def scale(self, tensor: str) -> Array:
        return self.stored[self.roundings[tensor].input[1]]

    def operands(self, result: str) -> list[str]:
        return list(self.makers[result].input)
