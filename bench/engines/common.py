"""What the engines share: the model at one shape, its FP16 form, and the host's clock."""

import time
from collections.abc import Callable

import onnx

from engines import Trial


def fixed_model(trial: Trial) -> onnx.ModelProto:
    """Kiln knows the input's shape, and takes weights that are listed as inputs for constants. So do the others."""
    model = onnx.load(trial.model)
    [port] = [port for port in model.graph.input if port.name == trial.input_name]
    for dim, size in zip(port.type.tensor_type.shape.dim, trial.input.shape, strict=True):
        dim.dim_value = size
    del model.graph.input[:]
    model.graph.input.append(port)
    model.ir_version = max(model.ir_version, 4)  # before that, every weight had to be an input
    return model


def half_model(trial: Trial) -> onnx.ModelProto:
    """In FP16, with the inputs and outputs left as they were, as Kiln leaves them."""
    from onnxruntime.transformers.onnx_model import OnnxModel

    converted = OnnxModel(fixed_model(trial))
    converted.convert_float_to_float16(use_symbolic_shape_infer=False, keep_io_types=True)
    converted.topological_sort()
    return converted.model


def host_times(run: Callable[[], object], trial: Trial) -> list[float]:
    for _ in range(trial.warmup):
        run()
    times: list[float] = []
    end = time.perf_counter() + trial.duration
    while (start := time.perf_counter()) < end or len(times) < trial.runs:
        run()
        times.append(1000 * (time.perf_counter() - start))
    return times
