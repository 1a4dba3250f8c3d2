"""Counts the work that no engine can avoid in an ONNX model, and from it the least time on a given machine."""

from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any

import onnx
from numpy.typing import NDArray

Shapes = dict[str, tuple[int, ...]]

PRODUCTS = ("Conv", "ConvTranspose", "Gemm", "MatMul")


@dataclass(frozen=True)
class Ceilings:
    operations_per_second: float
    bytes_per_second: float

    def __str__(self) -> str:
        return f"{self.operations_per_second / 1e12:.4g} TFLOP/s and {self.bytes_per_second / 1e9:,.0f} GB/s"


@dataclass(frozen=True)
class Work:
    operations: int  # in the convolutions and matrix products, for one item; a multiply-add is two
    weights: int  # the elements of their constant operands
    port_bytes: int  # of one item's input and outputs

    def floor_ms(self, batch: int, weight_size: int, ceilings: Ceilings) -> float:
        least_bytes = self.weights * weight_size + batch * self.port_bytes
        arithmetic = batch * self.operations / ceilings.operations_per_second
        return 1000 * max(arithmetic, least_bytes / ceilings.bytes_per_second)


def multiply_adds(node: onnx.NodeProto, shapes: Shapes) -> int:
    left, right, result = shapes[node.input[0]], shapes[node.input[1]], shapes[node.output[0]]
    match node.op_type:
        case "Conv":
            return prod(result) * prod(right[1:])
        case "ConvTranspose":
            return prod(left) * prod(right[1:])
        case "Gemm":
            return prod(left) * result[1]
        case _:
            return prod(result) * left[-1]


def depending_on(graph: onnx.GraphProto, tensor: str) -> set[str]:
    found = {tensor}
    for node in graph.node:
        if found.intersection(node.input):
            found.update(node.output)
    return found


def count_work(path: Path, input_name: str, item: NDArray[Any], threads: int) -> Work:
    """Runs the model on a batch of one to learn its shapes, which inference alone often leaves unknown."""
    import onnxruntime  # here, so that peers.py does not need it

    model = onnx.load(path)
    graph, output_count = model.graph, len(model.graph.output)
    products = [node for node in graph.node if node.op_type in PRODUCTS]
    operands = {name for node in products for name in node.input[:2]}
    constants = operands - depending_on(graph, input_name)
    tensors = sorted(operands | {node.output[0] for node in products})
    for name in tensors:
        graph.node.append(onnx.helper.make_node("Shape", [name], [f"shape of {name}"]))
        graph.output.append(onnx.helper.make_empty_tensor_value_info(f"shape of {name}"))

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    results = session.run(None, {input_name: item})
    shapes = {name: tuple(shape.tolist()) for name, shape in zip(tensors, results[output_count:], strict=True)}
    return Work(
        operations=2 * sum(multiply_adds(node, shapes) for node in products),
        weights=sum(prod(shapes[name]) for name in constants),
        port_bytes=sum(array.nbytes for array in (item, *results[:output_count])),
    )
