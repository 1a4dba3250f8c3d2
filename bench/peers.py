"""Time the reference workloads in PyTorch on the GPU, FP16, with the input already on the device.

    python peers.py [--compile] [--data DIR] [NAME ...]    prints one JSON line per model and batch; null is a failure

eager:    BatchNorm folded, channels-last, cuDNN autotuned.
graph:    the same, replayed as one CUDA graph.
compiled: torch.compile with frozen weights, replayed as one CUDA graph (minutes to compile).
Each figure is the median, in ms, of 200 runs timed one at a time with CUDA events.
With --data, the input is compare.py's in that folder, and the eager output is saved there.
"""

import argparse
import functools
import json
import multiprocessing
import statistics
import sys
import traceback
from collections.abc import Callable
from contextlib import ExitStack
from itertools import pairwise
from multiprocessing.connection import wait
from multiprocessing.synchronize import Barrier, Lock
from pathlib import Path

import numpy as np
import torch
import torch._inductor.config
from cases import Case, save_all
from cuda_timing import captured, event_times
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.fusion import fuse_conv_bn_eval
from zoo import TUNED, WORKLOADS


def fold_batch_norms(model: nn.Module) -> nn.Module:
    for parent in list(model.modules()):
        children = list(parent.named_children())
        for (conv_name, conv), (norm_name, norm) in pairwise(children):
            if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                setattr(parent, conv_name, fuse_conv_bn_eval(conv, norm))
                setattr(parent, norm_name, nn.Identity())
    return model


class SelfAttention(nn.Module):
    """nn.MultiheadAttention without its copies between layouts, and open to the compiler."""

    def __init__(self, original: nn.MultiheadAttention) -> None:
        super().__init__()
        self.original = original

    def forward(self, x: Tensor, *_: Tensor, need_weights: bool) -> tuple[Tensor, None]:
        own = self.original
        qkv = F.linear(x, own.in_proj_weight, own.in_proj_bias).unflatten(2, (3, own.num_heads, -1))
        q, k, v = qkv.permute(2, 0, 3, 1, 4).unbind(0)
        return own.out_proj(F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)), None


def best_form(model: nn.Module) -> nn.Module:
    for parent in list(model.modules()):
        for name, child in parent.named_children():
            if isinstance(child, nn.MultiheadAttention):
                setattr(parent, name, SelfAttention(child))
    return fold_batch_norms(model).to(memory_format=torch.channels_last)  # type: ignore[call-overload]


def compile_then(model: nn.Module, after_compiling: Callable[[], object]) -> Callable[..., object]:
    """Inductor autotunes its kernels in their first run. `after_compiling` is called just before that."""

    def backend(graph: torch.fx.GraphModule, inputs: list[Tensor]) -> Callable[..., object]:
        compiled = torch._dynamo.lookup_backend("inductor")(graph, inputs)
        after_compiling()
        return compiled

    torch._inductor.config.freezing = True  # not as an option of torch.compile, because the tracer reads it too
    return torch.compile(model, backend=backend, dynamic=False, fullgraph=True)


def median_ms(run: Callable[[], object]) -> float:
    return round(statistics.median(event_times(run, runs=200, warmup=30)), 4)


def time_compiled(model: nn.Module, x: Tensor, all_ready: Barrier, gpu: Lock) -> float | None:
    """A model that does not compile costs the other workers nothing."""
    with ExitStack() as turn:

        @functools.cache
        def take_turn() -> None:
            all_ready.wait()
            turn.enter_context(gpu)

        try:
            compiled = compile_then(model, take_turn)
            compiled(x)
            return median_ms(captured(lambda: compiled(x)))
        except Exception:
            traceback.print_exc()
            take_turn()
            return None


@torch.no_grad()
def measure(name: str, batch: int, with_compile: bool, data: Path | None, all_ready: Barrier, gpu: Lock) -> None:
    """Compile beside the other workers, then autotune and time with the GPU to itself."""
    try:
        torch.set_num_threads(2)
        torch._inductor.config.compile_threads = 4
        model = best_form(WORKLOADS[name].build()).cuda().half()
        case = Case(name, batch, data) if data else None
        x = (torch.from_numpy(np.load(case.input)) if case else WORKLOADS[name].sample(batch)).cuda()
        if x.is_floating_point():
            x = x.half().contiguous(memory_format=torch.channels_last)
        model(torch.cat([x, x[:1]]))  # loads the libraries beside the other workers; another batch tunes nothing
        torch.cuda.synchronize()
        torch.backends.cudnn.benchmark = True
        row: dict[str, object] = {"model": name, "batch": batch, "gpu": torch.cuda.get_device_name()}
        all_ready.wait()
        with gpu:
            row["eager"] = median_ms(lambda: model(x))
            row["graph"] = median_ms(captured(lambda: model(x)))
            if case:
                outputs = y if isinstance(y := model(x), tuple) else (y,)
                save_all(case.output_files("pytorch"), [output.cpu().numpy() for output in outputs])
        if with_compile:
            all_ready.wait()
            row["compiled"] = time_compiled(model, x, all_ready, gpu)
        print(json.dumps(row) + "\n", end="", flush=True)  # one write, so that rows never interleave
        all_ready.wait()  # exiting frees GPU memory, which would disturb a worker still being timed
    except BaseException:
        all_ready.abort()
        raise


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--compile", action="store_true")
    parser.add_argument("--data", type=Path, metavar="DIR")
    args = parser.parse_args()
    cases = [(name, batch) for name in args.names or TUNED for batch in WORKLOADS[name].batches]
    context = multiprocessing.get_context("spawn")
    shared = (args.compile, args.data, context.Barrier(len(cases)), context.Lock())
    workers = [context.Process(target=measure, args=(*case, *shared)) for case in cases]
    for worker in workers:
        worker.start()
    ended = wait([worker.sentinel for worker in workers])
    first = next(worker for worker in workers if worker.sentinel in ended)
    first.join()
    if first.exitcode:  # the rest could wait for it for ever
        for worker in workers:
            worker.terminate()
    for worker in workers:
        worker.join()
    sys.exit(any(worker.exitcode for worker in workers))
