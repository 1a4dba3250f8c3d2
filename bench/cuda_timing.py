"""Times work on the GPU through PyTorch."""

from collections.abc import Callable

import torch


def event_times(run: Callable[[], object], runs: int, warmup: int = 0) -> list[float]:
    """Milliseconds between two CUDA events on the current stream, for one run at a time."""
    times: list[float] = []
    for _ in range(warmup + runs):
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        start.record()
        run()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end))
    return times[warmup:]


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
