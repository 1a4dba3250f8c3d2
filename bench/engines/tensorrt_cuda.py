"""TensorRT 10 or later in FP16, replayed as one CUDA graph. PyTorch holds the buffers and captures the graph."""

import importlib.util
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import tensorrt as trt
import torch
from cuda_timing import captured, event_times

from engines import Timing, Trial
from engines.common import fixed_model, half_model

VERSION = trt.__version__
LOGGER = trt.Logger(trt.Logger.WARNING)


def typed_model(trial: Trial) -> onnx.ModelProto:
    """From version 11 on, only the model's types choose the precision. NVIDIA's tool for that is ModelOpt."""
    if not importlib.util.find_spec("modelopt"):
        return half_model(trial)
    from modelopt.onnx.autocast import convert_to_mixed_precision

    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder) / "model.onnx")
        onnx.save(fixed_model(trial), path)
        return convert_to_mixed_precision(onnx_path=path, low_precision_type="fp16", keep_io_types=True)


def build(trial: Trial) -> Any:
    if int(VERSION.split(".")[0]) < 10:
        raise RuntimeError(f"this needs TensorRT 10 or later, not {VERSION}")
    builder = trt.Builder(LOGGER)
    config = builder.create_builder_config()
    if hasattr(trt.BuilderFlag, "FP16"):
        config.set_flag(trt.BuilderFlag.FP16)
        model = fixed_model(trial)
    else:
        model = typed_model(trial)
    network = builder.create_network()
    parser = trt.OnnxParser(network, LOGGER)
    if not parser.parse(model.SerializeToString()):
        raise RuntimeError("; ".join(str(parser.get_error(number)) for number in range(parser.num_errors)))
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise RuntimeError("TensorRT could not build the engine")
    return plan


def measure(trial: Trial) -> Timing:
    runtime = trt.Runtime(LOGGER)
    engine = runtime.deserialize_cuda_engine(build(trial))
    context = engine.create_execution_context()
    buffers = {}
    for name in map(engine.get_tensor_name, range(engine.num_io_tensors)):
        dtype, shape = trt.nptype(engine.get_tensor_dtype(name)), tuple(context.get_tensor_shape(name))
        array = trial.input.astype(dtype) if name == trial.input_name else np.zeros(shape, dtype)
        buffers[name] = torch.from_numpy(array).cuda()
        context.set_tensor_address(name, buffers[name].data_ptr())

    def run() -> None:
        if not context.execute_async_v3(torch.cuda.current_stream().cuda_stream):
            raise RuntimeError("TensorRT could not run the engine")

    times = event_times(captured(run), trial.runs, trial.warmup)
    return times, [buffers[port.name].cpu().numpy() for port in onnx.load(trial.model).graph.output]
