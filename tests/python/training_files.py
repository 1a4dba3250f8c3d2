"""The C ABI for checkpoints, ONNX export and ONNX layers."""

import ctypes
from collections.abc import Callable, Mapping, Sequence
from ctypes import POINTER, Structure, byref, c_int32, c_size_t, c_void_p
from pathlib import Path
from typing import Any

from library import String, taken
from training import (
    Callback,
    Function,
    Layer,
    NamedVariable,
    Optimizer,
    Variable,
    call,
    counted,
    created,
    fields,
    filled,
    handles,
    named_variables,
    string,
)

Named = Mapping[str, Variable]


class Entry(Structure):
    _fields_ = fields(String, "key value")


class ExportInput(Structure):
    _fields_ = (("name", String), ("example", c_void_p), ("dim_names", POINTER(String)))


def listed(name: str, kind: Any) -> list[tuple[str, Any]]:
    return [(name, POINTER(kind)), (f"{name}_count", c_size_t)]


class Export(Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("function", Function),
        ("user", c_void_p),
        *listed("inputs", ExportInput),
        *listed("output_names", String),
        *listed("weights", NamedVariable),
        *listed("metadata", Entry),
    )


class OnnxOptions(Structure):
    _fields_ = (("struct_size", c_size_t), *listed("outputs", String), *fields(c_int32, "without_head links"))


class OnnxInfo(Structure):
    _fields_ = (("struct_size", c_size_t), *fields(c_int32, "input_count output_count metadata_count reserved"))


class TensorInfo(Structure):
    _fields_ = (
        ("name", String),
        *fields(c_int32, "dtype rank"),
        ("shape", POINTER(ctypes.c_int64)),
        ("dim_names", POINTER(String)),
        ("opt_shape", c_void_p),
    )


def sized(content: bytes) -> tuple[bytes, c_size_t]:
    return content, c_size_t(len(content))


def entries(metadata: Mapping[str, str]) -> tuple[Any, c_size_t]:
    return counted(Entry, (Entry(string(key), string(value)) for key, value in metadata.items()))


def save(path: Path, variables: Named, optimizer: Optimizer | None = None, **metadata: str) -> None:
    owner = optimizer.handle if optimizer else None
    call("kiln_checkpoint_save", *sized(bytes(path)), *named_variables(variables), owner, *entries(metadata))


def export(
    function: Callable[..., Any],
    inputs: Named,
    dynamic: Mapping[str, Mapping[int, str]] | None = None,
    outputs: Sequence[str] = ("y",),
    weights: Named | None = None,
    path: Path | None = None,
    **metadata: str,
) -> bytes:
    """`dynamic` names some axes of some inputs."""

    def port(name: str, x: Variable) -> ExportInput:
        names = counted(String, (string((dynamic or {}).get(name, {}).get(axis, "")) for axis in range(len(x.shape))))
        return ExportInput(string(name), x.handle, names[0])

    callback, ports = Callback(function), counted(ExportInput, (port(*each) for each in inputs.items()))
    lists = *ports, *counted(String, map(string, outputs)), *named_variables(weights or {}), *entries(metadata)
    model = Export(ctypes.sizeof(Export), callback.pointer, None, *lists)
    with callback.raising():
        if path is None:
            return taken(c_void_p(created("kiln_export_onnx_bytes", byref(model)))).tobytes()
        call("kiln_export_onnx", byref(model), *sized(bytes(path)))
        return path.read_bytes()


class OnnxLayer(Layer):
    """It gives a list. `inputs` and `outputs` map names to shapes, in which a dynamic size is its name."""

    def __init__(self, model: Path | bytes, outputs: Sequence[str] = (), without_head: bool = False) -> None:
        options = OnnxOptions(ctypes.sizeof(OnnxOptions), *counted(String, map(string, outputs)), without_head)
        load = "kiln_onnx_layer_load" if isinstance(model, Path) else "kiln_onnx_layer_load_bytes"
        super().__init__(created(load, *sized(bytes(model)), byref(options)))
        info = filled(OnnxInfo, "kiln_onnx_layer_get_info", self.handle)
        self.inputs = dict(self.port("input", index) for index in range(info.input_count))
        self.outputs = dict(self.port("output", index) for index in range(info.output_count))
        self.metadata = dict(self.entry(index) for index in range(info.metadata_count))

    def port(self, kind: str, index: int) -> tuple[str, list[int | str]]:
        call(f"kiln_onnx_layer_get_{kind}", self.handle, index, byref(info := TensorInfo()))
        return info.name.data.decode(), [info.dim_names[i].data.decode() or info.shape[i] for i in range(info.rank)]

    def entry(self, index: int) -> tuple[str, str]:
        call("kiln_onnx_layer_get_metadata", self.handle, index, byref(entry := Entry()))
        return entry.key.data.decode(), entry.value.data.decode()

    def __call__(self, *inputs: Variable) -> list[Variable]:
        results, count = counted(c_void_p, [None] * len(self.outputs))
        call("kiln_layer_forward", self.handle, *handles(inputs), results, count)
        return [Variable(handle) for handle in results]
