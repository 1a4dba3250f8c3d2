"""Measures the best rate of a large matrix product, and of a large copy, counting bytes read and bytes written."""

import timeit
from collections.abc import Callable

import numpy as np
import onnx
import torch
from cases import cpu_session
from cuda_timing import event_times
from work import Ceilings

COPIED_BYTES = {"cuda": 1 << 30, "cpu": 1 << 28}


def gpu_ceilings(precision: str) -> Ceilings:
    def best_seconds(run: Callable[[], object]) -> float:
        return min(event_times(run, 20)) / 1000

    side, size = 8192, COPIED_BYTES["cuda"]
    torch.backends.cuda.matmul.allow_tf32 = precision == "tf32"
    a, b = torch.randn(2, side, side, device="cuda", dtype=torch.half if precision == "fp16" else torch.float)
    source, target = torch.rand(2, size // 4, device="cuda")
    return Ceilings(2 * side**3 / best_seconds(lambda: a @ b.T), 2 * size / best_seconds(lambda: target.copy_(source)))


def cpu_ceilings(threads: int) -> Ceilings:
    """The product is ONNX Runtime's, with its weights packed beforehand: PyTorch's BLAS may be a slow one."""

    def best_seconds(run: Callable[[], object]) -> float:
        return min(timeit.repeat(run, number=1, repeat=15))

    side, size = 2048, COPIED_BYTES["cpu"]
    a, b = np.random.default_rng(0).standard_normal((2, side, side), np.float32)
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 17]> product (float[M, K] a) => (float[M, N] c) { c = MatMul(a, b) }'
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(b, "b"))
    session = cpu_session(model.SerializeToString(), threads)
    rate = 2 * side**3 / best_seconds(lambda: session.run(None, {"a": a}))

    torch.set_num_threads(threads)
    source, target = torch.rand(2, size // 4)
    return Ceilings(rate, 2 * size / best_seconds(lambda: target.copy_(source)))
