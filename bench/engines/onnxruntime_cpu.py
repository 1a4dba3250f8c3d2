"""ONNX Runtime on the CPU, with its default optimisations."""

import onnxruntime

from engines import Timing, Trial
from engines.common import fixed_model, host_times

VERSION = onnxruntime.__version__


def measure(trial: Trial) -> Timing:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = trial.threads
    model = fixed_model(trial).SerializeToString()
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    inputs = {trial.input_name: trial.input}
    return host_times(lambda: session.run(None, inputs), trial), session.run(None, inputs)
