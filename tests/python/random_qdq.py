"""Random Q/DQ models, with the odd corners that real quantisers seldom write."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper
from parity import Array

MOST_ELEMENTS = 3000


def model_of(graph: onnx.GraphProto) -> onnx.ModelProto:
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=8)


def session_of(model: onnx.ModelProto) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])


class RandomModel:
    """It computes each tensor as it goes, to know its shape and range."""

    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self.shape = (self.pick(1, 2), self.pick(1, 3, 4, 8, 16), self.pick(1, 4, 7), self.pick(4, 5, 8))
        self.values: dict[str, Array] = {"x": self.sample()}
        self.extra_outputs: list[str] = []
        self.images = [self.rounded("x")]
        steps = [self.conv, self.conv, self.conv_transpose, self.matmul, self.gemm, self.pool, self.resize, self.pad]
        steps += [self.concat, self.join, self.join, self.view, self.affine, self.activation, self.branch]
        chosen = [self.pick(*steps) for _ in range(self.pick(2, 4, 8))] + [self.conv]
        for step in chosen:
            result = step(self.images[-1] if self.chance(0.8) else self.pick(*self.images))
            if 0 < self.values[result].size <= MOST_ELEMENTS:
                self.images.append(self.rounded(result) if self.chance(0.7) else result)
        # A dynamic size does not broadcast.
        self.is_dynamic = self.chance(0.5) and self.join not in chosen and self.affine not in chosen

    def model(self) -> onnx.ModelProto:
        outputs = [onnx.ValueInfoProto(name=name) for name in dict.fromkeys([self.images[-1], *self.extra_outputs])]
        sizes = ["n", self.shape[1], "h", "w"] if self.is_dynamic else self.shape
        x = helper.make_tensor_value_info("x", TensorProto.FLOAT, sizes)
        return model_of(helper.make_graph(self.nodes, "random", [x], outputs, self.constants))

    def sample(self) -> Array:
        return self.rng.normal(size=self.shape).astype("f4")

    def info(self, name: str) -> onnx.ValueInfoProto:
        value = self.values[name]
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)

    def pick(self, *choices: Any) -> Any:
        return choices[self.rng.integers(len(choices))]

    def picks(self, count: int, *choices: int) -> list[int]:
        return [self.pick(*choices) for _ in range(count)]

    def chance(self, probability: float) -> bool:
        return bool(self.rng.random() < probability)

    def constant(self, values: Any, dtype: str = "f4") -> str:
        name = f"c{len(self.values)}"
        self.values[name] = np.asarray(values).astype(dtype)
        self.constants.append(numpy_helper.from_array(self.values[name], name))
        return name

    def add(self, op: str, *inputs: str, **attributes: Any) -> str:
        name = f"t{len(self.values)}"
        self.nodes.append(helper.make_node(op, inputs, [name], **attributes))
        self.values[name] = self.evaluate(self.nodes[-1])
        if self.chance(0.04):
            self.extra_outputs.append(name)
        return name

    def evaluate(self, node: onnx.NodeProto) -> Array:
        captured = [name for each in node.attribute for inner in each.g.node for name in inner.input]
        feeds = {name: self.values[name] for name in [*node.input, *captured] if name}
        result = onnx.ValueInfoProto(name=node.output[0])
        graph = helper.make_graph([node], "one", list(map(self.info, feeds)), [result])
        return session_of(model_of(graph)).run(None, feeds)[0]

    def rounded(self, x: str) -> str:
        dtype = self.pick("i1", "u1")
        lowest = np.iinfo(dtype).min
        level = self.pick(0, 0, lowest, lowest + 128, lowest + self.rng.integers(256))
        size = max(np.abs(self.values[x]).max(), 0.1) / 127 * self.rng.uniform(0.7, 1.3)
        scale, zero = self.constant(-size if self.chance(0.04) else size), self.constant(level, dtype)
        levels = self.add("QuantizeLinear", x, scale, zero)
        if self.chance(0.1):
            centre = self.constant(self.pick(level, level + 0.5, -100, 200))
            return self.add("Mul", self.add("Sub", self.add("Cast", levels, to=TensorProto.FLOAT), centre), scale)
        if self.chance(0.1):
            scale, zero = self.constant(size * 1.37), self.constant(self.pick(0, lowest, lowest + 128), dtype)
        return self.add("DequantizeLinear", levels, scale, zero)

    def weights(self, shape: Sequence[int], axis: int) -> str:
        if self.chance(0.15):
            axis = int(self.rng.integers(len(shape)))
        sizes = self.pick((), (shape[axis],), (shape[axis],))
        signs = self.rng.choice([-1, 1], sizes) if self.chance(0.2) else 1
        scale = self.constant(signs * self.rng.uniform(0.002, 0.006, sizes))
        dtype = self.pick("i1", "i1", "u1")
        lowest = np.iinfo(dtype).min
        zero = self.constant(np.full(sizes, lowest + (125 if self.chance(0.1) else 128)), dtype)
        if self.chance(0.2):
            levels = self.add("QuantizeLinear", self.constant(self.rng.normal(0, 0.3, shape)), scale, zero, axis=axis)
        else:
            levels = self.constant(lowest + self.rng.integers(256, size=shape), dtype)
        return self.add("DequantizeLinear", levels, scale, zero, axis=axis)

    def bias(self, count: int) -> list[str]:
        return [self.constant(self.rng.normal(size=count))] if self.chance(0.6) else []

    def groups(self, x: str) -> tuple[int, int, int]:
        """How many, and the channels into and out of each."""
        channels = self.values[x].shape[1]
        count = self.pick(1, 1, channels, 2 - channels % 2)
        return count, channels // count, self.pick(1, 2, 3) if count > 2 else self.pick(1, 3, 8, 16)

    def conv(self, x: str) -> str:
        groups, channels, filters = self.groups(x)
        window, dilations, pads = self.picks(2, 1, 2, 3, 3), self.picks(2, 1, 1, 2), self.picks(4, 0, 0, 1, 3)
        for axis, size in enumerate(self.values[x].shape[2:]):
            pads[axis] = max(pads[axis], (window[axis] - 1) * dilations[axis] + 1 - size)
        operands = [x, self.weights([groups * filters, channels, *window], 0), *self.bias(groups * filters)]
        return self.add("Conv", *operands, group=groups, pads=pads, dilations=dilations, strides=self.picks(2, 1, 1, 2))

    def conv_transpose(self, x: str) -> str:
        groups, channels, filters = self.groups(x)
        window = self.picks(2, 1, 2, 3)
        operands = [x, self.weights([groups * channels, filters, *window], 1), *self.bias(groups * filters)]
        pads = [self.pick(0, (size - 1) // 2) for size in window * 2]
        return self.add("ConvTranspose", *operands, group=groups, pads=pads, strides=self.picks(2, 1, 2, 3))

    def matmul(self, x: str) -> str:
        _, channels, _, depth = self.values[x].shape
        columns = self.pick(1, 4, depth)
        shape = self.pick([depth, columns], [depth, columns], [channels, depth, columns], [depth])
        y = self.add("MatMul", x, self.weights(shape, len(shape) - 1))
        return self.add("Unsqueeze", y, self.constant([3], "i8")) if len(shape) == 1 else y

    def gemm(self, x: str) -> str:
        batch, depth = len(self.values[x]), self.values[x][0].size
        turned = self.pick(0, 1)
        weights = self.weights([8, depth] if turned else [depth, 8], 1 - turned)
        y = self.add("Gemm", self.add("Flatten", x), weights, *self.bias(8), transB=turned, alpha=self.pick(1.0, -0.5))
        return self.add("Reshape", y, self.constant([batch, 2, 2, 2], "i8"))

    def pool(self, x: str) -> str:
        op = self.pick("MaxPool", "MaxPool", "AveragePool", "GlobalAveragePool", "GlobalMaxPool")
        if op.startswith("Global"):
            return self.add(op, x)
        counted = {"count_include_pad": self.pick(0, 1)} if op == "AveragePool" else {}
        return self.add(op, x, kernel_shape=[3, 3], pads=[1] * 4, strides=self.picks(2, 1, 2), **counted)

    def resize(self, x: str) -> str:
        return self.add("Resize", x, "", self.constant([1, 1, 2, 2]), mode=self.pick("nearest", "linear", "cubic"))

    def pad(self, x: str) -> str:
        pads = self.constant([0, self.pick(0, 0, 1), *self.picks(2, 0, 1), 0, 0, *self.picks(2, 0, 2)], "i8")
        return self.add("Pad", x, pads, self.constant(self.pick(0, 0, 0.5)), mode=self.pick("constant", "edge"))

    def concat(self, x: str) -> str:
        fitting = [y for y in self.images if self.values[y][:, 0].shape == self.values[x][:, 0].shape]
        return self.add("Concat", x, self.pick(*fitting, self.constant(self.values[x] * 0.9)), axis=1)

    def join(self, x: str) -> str:
        shape = self.values[x].shape
        fitting = [y for y in self.images if all(a in (1, b) for a, b in zip(self.values[y].shape, shape, strict=True))]
        return self.add(
            self.pick("Add", "Add", "Sub", "Mul", "Max", "Min"), *self.rng.permutation([x, self.pick(*fitting)])
        )

    def view(self, x: str) -> str:
        batch, channels, height, width = self.values[x].shape
        if self.chance(0.3):
            return self.add("Transpose", x, perm=[0, *map(int, self.rng.permutation([1, 2, 3]))])
        if self.chance(0.4):
            return self.add("Reshape", x, self.constant([batch, width, channels, height], "i8"))
        bounds = self.pick((-1, -99, self.pick(1, 2, 3), -1), (0, 99, self.pick(1, 2, 3), 2))
        return self.add("Slice", x, *(self.constant([each], "i8") for each in bounds))

    def affine(self, x: str) -> str:
        shape = self.values[x].shape
        for _ in range(self.pick(1, 2, 3)):
            numbers = self.rng.normal(size=self.pick((), (shape[1], 1, 1), shape[3:], shape, (2, 1, 1, 1)))
            x = self.add(self.pick("Mul", "Mul", "Add", "Sub"), *self.rng.permutation([x, self.constant(numbers)]))
        return x

    def activation(self, x: str) -> str:
        op = self.pick("Relu", "Relu", "Clip", "LeakyRelu", "Sigmoid", "Neg")
        return self.add(op, x, *([self.constant(-0.3), self.constant(1.1)] if op == "Clip" else []))

    def branch(self, x: str) -> str:
        """An If that the input decides."""
        condition = self.add("Greater", self.add("ReduceSum", "x", keepdims=0), self.constant(0))
        bodies = {}
        for side, op in (("then_branch", "Relu"), ("else_branch", "Neg")):
            result = helper.make_tensor_value_info(f"{side}{len(self.values)}", TensorProto.FLOAT, self.values[x].shape)
            bodies[side] = helper.make_graph([helper.make_node(op, [x], [result.name])], side, [], [result])
        return self.add("If", condition, **bodies)
