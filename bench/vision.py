"""Times a BGR frame's way to results from C#, beside the engine alone and beside OpenCV with PyTorch.

yolov8n: 1920x1080 and 2448x2048 to detections, with a confidence that lets about 100 candidates reach NMS.
         The first shrinks by exactly 3, so bilinear sampling needs only one row in three. The second is the usual case.
unet:    512x512 to a mask.

Times are medians on the host's clock, in FP16 on a GPU and FP32 on the CPU. Agreement is with OpenCV and ONNX Runtime
in FP32: Dice for a mask, and for detections the share that have a partner of the same class with an IoU of 0.9.

Exit status: 0 done; 1 Kiln failed or disagrees; 2 bad usage; 3 no GPU, or the peer disagrees.
"""

import argparse
import base64
import json
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

import cv2
import numpy as np
import torch
import vision_peer as peer
from arguments import add_dotnet, add_models, common_parser, new_file
from cases import Array, Case, core_count, cpu_session, prepare
from programs import has_gpu, log
from zoo import WORKLOADS

FRAME_SIZES = {"yolov8n": [(1920, 1080), (2448, 2048)], "unet": [(512, 512)]}
WARMUP_AND_RUNS = {"cuda": (50, 300), "cpu": (1, 3)}
CANDIDATES = range(95, 106)
# The untrained detector's scores lie so close together that FP16 changes which candidates pass.
LEAST_AGREEMENT = {"cuda": {"yolov8n": 0.8, "unet": 0.99}, "cpu": {"yolov8n": 0.98, "unet": 0.999}}


@dataclass
class Job:
    """One frame, and what the reference finds in it."""

    case: Case
    frame: Array
    expected: Array
    confidence: float = 0.5
    candidates: int | None = None

    @property
    def size(self) -> str:
        return f"{self.frame.shape[1]}x{self.frame.shape[0]}"


@dataclass
class Row:
    """One way of doing a job, from one kind of memory."""

    model: str
    frame: str
    runner: str
    memory: str
    median_ms: float
    p99_ms: float
    agreement: float | None = None
    stages_ms: dict[str, float] = field(default_factory=dict)


def parse_arguments() -> argparse.Namespace:
    parser = common_parser(__doc__, timeout=300)
    add_dotnet(parser, "VisionBench")
    add_models(parser, FRAME_SIZES)
    add = parser.add_argument
    add("--no-peers", action="store_true", help="time only Kiln")
    add("--json", type=new_file, metavar="FILE", help="also write the results here")
    return parser.parse_intermixed_args()


def make_job(case: Case, width: int, height: int) -> Job:
    """The frame is noise at the model's scale, which is what its BatchNorm statistics were fitted to."""
    side = WORKLOADS[case.name].shape[-1]
    noise = np.random.default_rng(0).integers(0, 256, (round(side * height / width), side, 3), dtype=np.uint8)
    frame = cv2.resize(noise, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
    session = cpu_session(case.model, core_count())

    def run(bgr: Array) -> torch.Tensor:
        pixels = peer.as_input(torch.from_numpy(bgr), torch.float32).contiguous().numpy()
        return torch.from_numpy(session.run(None, {"input": pixels})[0])

    if case.name == "unet":
        return Job(case, frame, peer.class_map(run(frame)).numpy())
    fitted = np.empty((peer.SIZE, peer.SIZE, 3), np.uint8)
    letterbox = peer.Letterbox(frame, fitted)
    letterbox.fill(frame)
    best = peer.best_candidates(run(fitted)).numpy()
    count = max(CANDIDATES, key=lambda n: best[n - 1, 4] - best[n, 4])
    confidence = float(best[count - 1 : count + 1, 4].mean())
    return Job(case, frame, letterbox.detections(best, confidence), confidence, count)


def agreement(job: Job, found: Array) -> float:
    if job.case.name == "unet":
        return float(2 * np.sum((found == 1) & (job.expected == 1)) / (np.sum(found == 1) + np.sum(job.expected == 1)))
    # A box that lies wholly in the letterbox's padding is clipped to nothing.
    ours, theirs = (rows[(rows[:, 2:4] > rows[:, :2]).all(1)] for rows in (found, job.expected))
    a, b = ours[:, None], theirs[None]
    shared = (np.minimum(a[..., 2:4], b[..., 2:4]) - np.maximum(a[..., :2], b[..., :2])).clip(0).prod(-1)
    union = (a[..., 2:4] - a[..., :2]).prod(-1) + (b[..., 2:4] - b[..., :2]).prod(-1) - shared
    partners = (shared >= 0.9 * union) & (a[..., 5] == b[..., 5])
    return float((partners.any(0).sum() + partners.any(1).sum()) / (len(ours) + len(theirs)))


def row_of(job: Job, runner: str, memory: str, times: list[float], found: Array) -> Row:
    median, p99 = np.percentile(times, (50, 99))
    return Row(job.case.name, job.size, runner, memory, float(median), float(p99), agreement(job, found))


def printed_by(command: list[object], args: argparse.Namespace) -> Any:
    return json.loads(subprocess.check_output([str(word) for word in command], timeout=args.timeout))


def time_engine(case: Case, args: argparse.Namespace) -> list[Row]:
    warmup, runs = WARMUP_AND_RUNS[args.device]
    command = [args.kiln, "bench", case.model, "--device", args.device, "--precision", "fp16"]
    command += ["--input", f"input={case.input}", "--warmup", warmup, "--runs", runs, "--json"]
    printed = printed_by(command, args)
    log(f"{case.name}: {printed['device_name']}, {printed['precision']}")
    return [Row(case.name, "", "engine alone", "", printed["latency_ms"]["median"], printed["latency_ms"]["p99"])]


def time_csharp(job: Job, args: argparse.Namespace) -> list[Row]:
    frame_file = job.case.folder / f"frame.{job.size}.bmp"
    cv2.imwrite(str(frame_file), job.frame)
    task = "semantic" if job.case.name == "unet" else "detect"
    command = [args.dotnet, args.assembly, task, job.case.model, frame_file, args.device]
    rows = []
    for memory, report in printed_by([*command, *WARMUP_AND_RUNS[args.device], job.confidence], args).items():
        result, times = report.pop("result"), report.pop("wall")
        if task == "semantic":
            found: Array = np.frombuffer(base64.b64decode(result), np.uint8).reshape(job.expected.shape)
        else:
            found = np.array(result, np.float32).reshape(-1, 6)
        rows.append(row_of(job, "Kiln from C#", memory, times, found))
        rows[-1].stages_ms = {stage: float(np.median(values)) for stage, values in report.items()}
    return rows


def time_peer(job: Job, network: torch.nn.Module, args: argparse.Namespace) -> list[Row]:
    warmup, runs = WARMUP_AND_RUNS[args.device]
    gpu = args.device == "cuda"
    predict: Callable[[torch.Tensor], Array] = (
        peer.Model(network, job.frame.shape, peer.class_map, gpu)
        if job.case.name == "unet"
        else peer.detector(network, job.frame, job.confidence, gpu)
    )
    pageable = torch.from_numpy(job.frame)
    rows = []
    for memory, frame in (({"pinned": pageable.pin_memory()} if gpu else {}) | {"pageable": pageable}).items():
        times, found = peer.wall_times(predict, frame, warmup + runs)
        rows.append(row_of(job, "OpenCV + PyTorch", memory, times[warmup:], found))
    return rows


def table(rows: list[Row]) -> str:
    engine = {row.model: row.median_ms for row in rows if not row.memory}
    lines = [
        "| Model | Frame | Runner | Memory | Median, ms | p99, ms | Over the engine, ms | Agreement | Stages, ms |",
        "|---|---|---|---|---:|---:|---:|---:|---|",
    ]
    for row in sorted(rows, key=lambda row: (list(FRAME_SIZES).index(row.model), row.frame)):
        cells = [row.model, row.frame, row.runner, row.memory, f"{row.median_ms:.3f}", f"{row.p99_ms:.3f}"]
        cells.append(f"{row.median_ms - engine[row.model]:+.3f}" if row.memory and row.model in engine else "")
        cells.append("" if row.agreement is None else f"{row.agreement:.4f}")
        cells.append(", ".join(f"{stage} {time:.3f}" for stage, time in row.stages_ms.items()))
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def main() -> int:
    args = parse_arguments()
    if args.device == "cuda" and not (has_gpu() and (args.no_peers or torch.cuda.is_available())):
        print("error: this needs an NVIDIA GPU and a CUDA build of PyTorch; see --device, --no-peers", file=sys.stderr)
        return 3

    cases = [Case(name, 1, args.zoo) for name in dict.fromkeys(args.models or FRAME_SIZES)]
    log(f"preparing models and references in {args.zoo}")
    with ThreadPoolExecutor() as pool:
        exporting = pool.submit(prepare, cases)
        networks = {case.name: WORKLOADS[case.name].build() for case in cases if not args.no_peers}
        exporting.result()
    jobs = [make_job(case, *size) for case in cases for size in FRAME_SIZES[case.name]]

    # One thing runs at a time. A failure is recorded, so that it does not cost the other figures.
    rows, faults = [], []
    for measure in [partial(time_engine, case) for case in cases] + [partial(time_csharp, job) for job in jobs]:
        try:
            rows += measure(args)
            log(str(rows[-1]))
        except subprocess.SubprocessError as error:
            faults.append((1, str(error)))
    for job in jobs if networks else ():
        rows += time_peer(job, networks[job.case.name], args)
        log(str(rows[-1]))

    print(f"Median of {WARMUP_AND_RUNS[args.device][1]} runs. The stage `binding` is the time in C# and the C ABI.")
    candidates = {job.size: job.candidates for job in jobs if job.candidates}
    for job in jobs:
        if job.candidates:
            counts = f"{job.candidates} candidates are above {job.confidence:.4f}, and NMS keeps {len(job.expected)}"
            print(f"{job.size}: in the reference, {counts}.")
    print(f"\n{table(rows)}", flush=True)
    if args.json:
        document = {"device": args.device, "candidates": candidates, "results": [asdict(row) for row in rows]}
        args.json.write_text(json.dumps(document, indent=2) + "\n")

    for row in rows:
        least = LEAST_AGREEMENT[args.device][row.model]
        if row.agreement is not None and not row.agreement >= least:
            message = f"{row.frame}, {row.runner}, {row.memory}: agreement is {row.agreement:.4f}, below {least}"
            faults.append((1 if row.stages_ms else 3, message))
    for _, message in faults:
        print(f"error: {message}", file=sys.stderr)
    return min((status for status, _ in faults), default=0)


if __name__ == "__main__":
    sys.exit(main())
