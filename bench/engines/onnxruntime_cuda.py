"""ONNX Runtime's CUDA provider in FP16, with its inputs and outputs bound to the GPU's memory."""

import statistics
import sys
from typing import Any

import numpy as np
import torch  # first, so that ONNX Runtime finds the CUDA libraries that PyTorch loads

# isort: split
import onnxruntime
from cuda_timing import event_times

from engines import Array, Timing, Trial
from engines.common import half_model

VERSION = onnxruntime.__version__
PROVIDER = "CUDAExecutionProvider"


def measure_with(model: bytes, trial: Trial, outputs: dict[str, Array], settings: dict[str, str]) -> Timing:
    stream = torch.cuda.Stream()
    providers = [(PROVIDER, settings | {"user_compute_stream": str(stream.cuda_stream)})]
    session = onnxruntime.InferenceSession(model, providers=providers, enable_fallback=0)
    if PROVIDER not in session.get_providers():
        raise RuntimeError("ONNX Runtime could not start its CUDA provider")

    # A CUDA graph needs fixed addresses, so the outputs are allocated here too.
    def on_gpu(array: Array) -> Any:
        return onnxruntime.OrtValue.ortvalue_from_numpy(array, "cuda", 0)

    binding, given, results = session.io_binding(), on_gpu(trial.input), [on_gpu(each) for each in outputs.values()]
    binding.bind_ortvalue_input(trial.input_name, given)
    for name, result in zip(outputs, results, strict=True):
        binding.bind_ortvalue_output(name, result)
    options = onnxruntime.RunOptions()
    options.add_run_config_entry("disable_synchronize_execution_providers", "1")
    with torch.cuda.stream(stream):
        times = event_times(lambda: session.run_with_iobinding(binding, options), trial.runs, trial.warmup)
    return times, [result.numpy() for result in results]


def blank_outputs(model: bytes, trial: Trial) -> dict[str, Array]:
    session = onnxruntime.InferenceSession(model, providers=[PROVIDER], enable_fallback=0)
    outputs = session.run(None, {trial.input_name: trial.input})
    return {port.name: np.zeros_like(output) for port, output in zip(session.get_outputs(), outputs, strict=True)}


def measure(trial: Trial) -> Timing:
    """The faster of the two layouts, as a CUDA graph unless the model cannot be one."""
    model = half_model(trial).SerializeToString()
    outputs = blank_outputs(model, trial)
    for graph in "10":
        timings = []
        for channels_last in "10":
            settings = {"enable_cuda_graph": graph, "prefer_nhwc": channels_last}
            try:
                timings.append(measure_with(model, trial, outputs, settings))
            except Exception as error:  # ONNX Runtime's errors have no narrower base
                failure = error
                print(f"with {settings}: {error}", file=sys.stderr)
        if timings:
            return min(timings, key=lambda timing: statistics.median(timing[0]))
    raise failure
