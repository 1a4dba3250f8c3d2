"""Other engines that run an ONNX file. `python -m engines` times one."""

import importlib
import importlib.util
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Timing = tuple[list[float], list[Array]]  # each run's milliseconds, and the outputs

MODULES = {
    "ONNX Runtime": "onnxruntime_cpu",
    "OpenVINO": "openvino_cpu",
    "TensorRT": "tensorrt_cuda",
    "ONNX Runtime CUDA": "onnxruntime_cuda",
}


@dataclass(frozen=True)
class Trial:
    model: Path
    input_name: str
    input: Array
    warmup: int
    runs: int
    duration: float  # on the CPU, the runs go on for at least this many seconds
    threads: int


def installed(device: str) -> list[str]:
    if device == "cpu":
        found = {"ONNX Runtime": True, "OpenVINO": bool(importlib.util.find_spec("openvino"))}
    else:
        providers = importlib.import_module("onnxruntime").get_available_providers()
        found = {
            "TensorRT": bool(importlib.util.find_spec("tensorrt")),
            "ONNX Runtime CUDA": "CUDAExecutionProvider" in providers,
        }
    return [name for name, present in found.items() if present]
