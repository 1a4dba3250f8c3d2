"""OpenVINO on the CPU, set for latency. It would choose BF16 on a CPU that has it, so FP32 is forced."""

import importlib
import sys

from engines import Timing, Trial
from engines.common import host_times

sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]  # the converter, whose import sends telemetry
openvino = importlib.import_module("openvino")

VERSION = openvino.__version__.split("-")[0]


def measure(trial: Trial) -> Timing:
    core = openvino.Core()
    model = core.read_model(trial.model)
    model.reshape({trial.input_name: list(trial.input.shape)})
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": trial.threads,
    }
    compiled = core.compile_model(model, "CPU", settings)
    if compiled.get_property("INFERENCE_NUM_THREADS") < trial.threads:  # for latency, it takes one thread on each core
        compiled = core.compile_model(model, "CPU", settings | {"ENABLE_HYPER_THREADING": True})
    request = compiled.create_infer_request()
    request.set_input_tensor(openvino.Tensor(trial.input))
    times = host_times(lambda: request.infer(share_outputs=True), trial)
    return times, [tensor.data.copy() for tensor in request.output_tensors]
