"""Time the reference workloads in PyTorch on the GPU, FP16, with the input already on the device.

    python peers.py [--compile] [--data DIR] [NAME ...]    prints one JSON line per model and batch

eager:    BatchNorm folded, channels-last, cuDNN autotuned.
graph:    the same, replayed as one CUDA graph.
compiled: torch.compile with frozen weights, replayed as one CUDA graph (minutes to compile).
Each figure is the median, in ms, of 200 runs timed one at a time with CUDA events.
With --data, the input is compare.py's in that folder, and the eager output is saved there.
"""

import argparse
import json
import multiprocessing
import statistics
import sys
from collections.abc import Callable
from itertools import pairwise
from multiprocessing.connection import wait
from multiprocessing.synchronize import Barrier, Lock
from pathlib import Path

import numpy as np
import torch
from cases import Case, save
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval
from zoo import WORKLOADS


def fold_batch_norms(model: nn.Module) -> nn.Module:
    for parent in list(model.modules()):
        children = list(parent.named_children())
        for (conv_name, conv), (norm_name, norm) in pairwise(children):
            if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                setattr(parent, conv_name, fuse_conv_bn_eval(conv, norm))
                setattr(parent, norm_name, nn.Identity())
    return model


def median_ms(run: Callable[[], object]) -> float:
    times: list[float] = []
    for _ in range(230):
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        start.record()
        run()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end))
    return round(statistics.median(times[30:]), 4)


def captured(run: Callable[[], object]) -> Callable[[], None]:
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):
            run()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        run()
    replay: Callable[[], None] = graph.replay
    return replay


@torch.no_grad()
def measure(name: str, batch: int, with_compile: bool, data: Path | None, all_ready: Barrier, gpu: Lock) -> None:
    """Compile beside the other workers, then autotune and time with the GPU to itself."""
    try:
        torch.set_num_threads(2)
        model = fold_batch_norms(WORKLOADS[name].build()).cuda().half()
        model = model.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        case = Case(name, batch, data) if data else None
        x = (torch.from_numpy(np.load(case.input)) if case else WORKLOADS[name].sample(batch)).cuda()
        if x.is_floating_point():
            x = x.half().contiguous(memory_format=torch.channels_last)
        torch.backends.cudnn.benchmark = True
        row: dict[str, object] = {"model": name, "batch": batch, "gpu": torch.cuda.get_device_name()}
        all_ready.wait()
        with gpu:
            row["eager"] = median_ms(lambda: model(x))
            row["graph"] = median_ms(captured(lambda: model(x)))
            if case:
                save(case.pytorch_output, model(x).float().cpu().numpy())
        if with_compile:
            all_ready.wait()
            compiled = torch.compile(model, dynamic=False, options={"freezing": True})
            compiled(x)
            torch.cuda.synchronize()
            all_ready.wait()
            with gpu:
                row["compiled"] = median_ms(captured(lambda: compiled(x)))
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
    cases = [(name, batch) for name in args.names or WORKLOADS for batch in WORKLOADS[name].batches]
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
