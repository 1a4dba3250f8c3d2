"""Times Kiln's compiled training step from C#, beside the same step in PyTorch eager.

mlp       784-128-10 at batch 32, with Adam, in FP32
resnet18  224x224 at batch 32, with SGD and momentum, in mixed precision. PyTorch has autocast to FP16, a GradScaler,
          channels-last tensors and cudnn.benchmark

Both start from the same weights and repeat one batch, which is already on the device. Each step ends by reading its
loss. A time is the median of the steps, after a tenth as many to warm up, and then the median of the rounds, in which
the two take turns. Memory is Kiln's, after each tenth of the steps.

With --device cpu there are few steps, all in FP32, and the targets for speed, which are a GPU's, are not applied.

Exit status: 0 done; 1 a model failed or missed a target; 2 bad usage; 3 no GPU.
"""

import argparse
import copy
import math
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import torch
import torchvision
from arguments import add_dotnet, add_models, positive
from programs import ProgramError, has_gpu, in_turns, log, run_json
from safetensors.torch import save_file
from torch import Tensor, nn

BATCH = 32
# The runtime and the allocators move this much without any leak.
RESIDENT_SLACK = 16 << 20


@dataclass(frozen=True)
class Workload:
    shape: tuple[int, ...]
    mixed: bool
    gpu_steps: int
    cpu_steps: int
    least_gain: float


WORKLOADS = {"mlp": Workload((784,), False, 10_000, 1000, 3), "resnet18": Workload((3, 224, 224), True, 200, 2, 1)}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_models(parser, WORKLOADS)
    add_dotnet(parser, "TrainBench")
    add = parser.add_argument
    add("--device", choices=["cuda", "cpu"], default="cuda", help="default: cuda")
    add("--steps", type=positive, metavar="N", help="default on a GPU: 10000 for mlp, and 200 for resnet18")
    add("--rounds", type=positive, default=1, metavar="N", help="default: 1")
    add("--optimization-level", type=int, choices=[0, 1, 2], default=1, help="Kiln's (default: 1)")
    add("--timeout", type=float, default=300, metavar="SECONDS", help="for each run of Kiln (default: 300)")
    return parser.parse_intermixed_args()


def show(what: str, value: str, target: str = "", met: bool | None = None) -> bool:
    verdict = {None: "", True: "ok", False: "MISS"}[met]
    print(f"{verdict:5}{what}: {value}{f'  (target: {target})' if target else ''}", flush=True)
    return met is not False


def time_pytorch(name: str, initial: nn.Module, x: Tensor, y: Tensor, device: str, steps: int) -> dict[str, Any]:
    model, x, y = copy.deepcopy(initial).to(device), x.to(device), y.to(device)
    optimizer: torch.optim.Optimizer
    if name == "mlp":
        optimizer = torch.optim.Adam(model.parameters())
    else:
        torch.backends.cudnn.benchmark = True
        model = model.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        x = x.contiguous(memory_format=torch.channels_last)
        optimizer = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9)
    mixed = WORKLOADS[name].mixed and device == "cuda"
    scaler = torch.GradScaler(device, enabled=mixed)

    times, losses = [], []
    for _ in range(1 + steps // 10 + steps):
        start = time.perf_counter()
        optimizer.zero_grad()
        if mixed:
            with torch.autocast(device, torch.float16):
                loss = nn.functional.cross_entropy(model(x), y)
            torch.autograd.backward(scaler.scale(loss))
            scaler.step(optimizer)
            scaler.update()
        else:
            loss = nn.functional.cross_entropy(model(x), y)
            torch.autograd.backward(loss)
            optimizer.step()
        losses.append(loss.item())
        times.append(time.perf_counter() - start)
    return {"ms": 1000 * median(times[-steps:]), "first_loss": losses[0], "last_loss": losses[-1]}


def measure(name: str, args: argparse.Namespace, folder: Path) -> bool:
    workload, on_gpu = WORKLOADS[name], args.device == "cuda"
    steps = args.steps or (workload.gpu_steps if on_gpu else workload.cpu_steps)
    torch.manual_seed(0)
    mlp = nn.Sequential(nn.Linear(784, 128), nn.ReLU(), nn.Linear(128, 10))
    model = mlp if name == "mlp" else torchvision.models.resnet18()
    x, y = torch.randn(BATCH, *workload.shape), torch.randint(10, (BATCH,))
    save_file(model.state_dict(), folder / "weights.safetensors")
    np.save(folder / "x.npy", x.numpy())
    np.save(folder / "y.npy", y.numpy())

    command = [args.dotnet, args.assembly, name, args.device, steps, args.optimization_level, folder]
    ours, theirs = [], []
    for side in in_turns(["Kiln", "PyTorch"], args.rounds):
        log(f"{name}: {steps} steps in {side}")
        if side == "Kiln":
            ours.append(run_json(command, args.timeout))
        else:
            theirs.append(time_pytorch(name, model, x, y, args.device, steps))

    kiln, peer = ours[-1], theirs[-1]
    kiln_ms, peer_ms = (median(report["ms"] for report in reports) for reports in (ours, theirs))
    gain, tolerance = peer_ms / kiln_ms, 1e-2 if workload.mixed and on_gpu else 1e-3
    first, last = float(kiln["first_loss"]), float(kiln["last_loss"])
    in_use, resident = kiln["in_use"], kiln["resident"]
    rows: list[tuple[str, str, str, bool | None]] = [
        (
            "a step",
            f"{kiln_ms:.3f} ms against PyTorch's {peer_ms:.3f} ms, {gain:.2f}x",
            f"{workload.least_gain}x",
            gain >= workload.least_gain if on_gpu else None,
        ),
        ("the first step, which compiles", f"{ours[0]['first_ms'] / 1000:.2f} s", "", None),
        (
            "the first loss",
            f"{first:.5f} against {peer['first_loss']:.5f}",
            f"within {tolerance:.0e}",
            math.isclose(first, peer["first_loss"], rel_tol=tolerance),
        ),
        ("the last loss", f"{last:.3g} against {peer['last_loss']:.3g}", "below the first", last < first),
        ("steps skipped for overflow", str(kiln["skipped_steps"]), "", None),
        (
            f"tensors over {steps} steps",
            f"{min(in_use)} to {max(in_use)} bytes, and {kiln['peak']} at the peak",
            "flat",
            max(in_use) == in_use[0],
        ),
        (
            "the process's resident memory",
            f"{resident[0] / 2**20:.1f} MiB, and at the end {resident[-1] / 2**20:.1f} MiB",
            "flat",
            resident[-1] <= resident[0] + RESIDENT_SLACK,
        ),
    ]
    verdicts = [show(f"{name}, {what}", *rest) for what, *rest in rows]  # type: ignore[arg-type]
    return all(verdicts)


def main() -> int:
    args = parse_arguments()
    if args.device == "cuda" and not (has_gpu() and torch.cuda.is_available()):
        print("error: this needs an NVIDIA GPU, and a PyTorch built for it; see --device", file=sys.stderr)
        return 3
    passed = True
    for name in args.models or WORKLOADS:
        with tempfile.TemporaryDirectory() as folder:
            try:
                passed &= measure(name, args, Path(folder))
            except ProgramError as error:
                passed &= show(f"{name} failed", str(error), met=False)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
