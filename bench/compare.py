"""Times Kiln beside its peers on the zoo models, and prints a Markdown table with each output's error.

On a GPU the peers are PyTorch in FP16 (see peers.py), at two batch sizes. On the CPU the peer is ONNX Runtime,
at batch 1. Times are medians. Error is relative L2 against ONNX Runtime's FP32 result on the CPU.

Exit status: 0 done; 1 Kiln failed or its error is too large; 2 bad usage; 3 no GPU, or a peer failed.
Too large is above 1e-4 in fp32, above 1e-2 in tf32, and above both 1e-2 and twice PyTorch's error in fp16.
"""

import argparse
import ctypes
import json
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from arguments import add_models, common_parser, new_file
from cases import Case, core_count, cpu_session, kiln_errors, output_errors, prepare
from report import ERROR_LIMITS, Result, format_errors, inaccuracies, table
from zoo import OTHERS, TUNED, WORKLOADS

BENCH = Path(__file__).resolve().parent
WARMUP_AND_RUNS = {"cuda": (30, 200), "cpu": (2, 10)}  # peers.py uses the same on the GPU
START = time.monotonic()


def log(message: str) -> None:
    print(f"[{time.monotonic() - START:4.0f} s] {message}", file=sys.stderr, flush=True)


def parse_arguments() -> argparse.Namespace:
    parser = common_parser(__doc__, timeout=300)
    add_models(parser, WORKLOADS, {"tuned": TUNED, "others": OTHERS, "all": WORKLOADS}, default="tuned")
    add = parser.add_argument
    add("--precision", choices=list(ERROR_LIMITS), help="Kiln's (default: fp16 on a GPU, fp32 on the CPU)")
    add("--optimization-level", type=int, metavar="N", help="passed to kiln")
    add("--compile", action="store_true", help="also time torch.compile, which takes minutes")
    add("--no-peers", action="store_true", help="time only Kiln; PyTorch's error is from an earlier run, if any")
    add("--json", type=new_file, metavar="FILE", help="also write the results here")
    args = parser.parse_intermixed_args()

    if args.compile and (args.no_peers or args.device == "cpu"):
        parser.error("--compile adds a GPU peer, so it cannot go with --no-peers or --device cpu")
    if args.device == "cpu" and args.precision not in (None, "fp32"):
        parser.error("the CPU is compared in fp32 only")
    args.precision = args.precision or ("fp16" if args.device == "cuda" else "fp32")
    return args


def has_gpu() -> bool:
    """Asks the driver, because PyTorch may be a CPU-only build. This creates no context on the GPU."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    count = ctypes.c_int()
    return bool(driver.cuInit(0) == 0 and driver.cuDeviceGetCount(ctypes.byref(count)) == 0 and count.value > 0)


def missing_device(args: argparse.Namespace) -> str | None:
    if args.device == "cuda" and not has_gpu():
        return "found no NVIDIA GPU with a working driver; --device cpu compares Kiln with ONNX Runtime on the CPU"
    if args.device == "cuda" and not args.no_peers and not torch.cuda.is_available():
        return f"PyTorch {torch.__version__} cannot use the GPU; use a Python with a CUDA build of it, or --no-peers"
    return None


def time_kiln(case: Case, result: Result, args: argparse.Namespace) -> None:
    """A failure is recorded, not raised, so that one case does not cost the others."""
    warmup, runs = WARMUP_AND_RUNS[args.device]
    with tempfile.TemporaryDirectory() as folder:
        command = [args.kiln, "bench", str(case.model), "--device", args.device, "--precision", args.precision]
        command += ["--input", f"input={case.input}", "--output-dir", folder]
        command += ["--warmup", str(warmup), "--runs", str(runs), "--json"]
        if args.optimization_level is not None:
            command += ["--optimization-level", str(args.optimization_level)]
        try:
            done = subprocess.run(command, capture_output=True, errors="replace", timeout=args.timeout, check=True)
            printed = json.loads(done.stdout)
            result.kiln, result.kiln_ms = printed, float(printed["latency_ms"]["median"])
            result.kiln_error = kiln_errors(case, Path(folder))
        except subprocess.CalledProcessError as error:
            result.failure = f"kiln ended with status {error.returncode}: {error.stderr.strip()[-2000:]}"
        except subprocess.TimeoutExpired:
            result.failure = f"kiln did not end within {args.timeout:g} s; see --timeout"
        except (OSError, ValueError, LookupError, TypeError) as error:
            result.failure = f"kiln's result is unusable: {error!r}"
    log(f"{case}: {result.failure or f'Kiln {result.kiln_ms:.3f} ms, error {format_errors(result.kiln_error)}'}")


def time_onnxruntime(case: Case, result: Result) -> None:
    warmup, runs = WARMUP_AND_RUNS["cpu"]
    session, inputs = cpu_session(case.model, core_count()), {"input": np.load(case.input)}
    times = []
    for _ in range(warmup + runs):
        start = time.perf_counter()
        session.run(None, inputs)
        times.append(1000 * (time.perf_counter() - start))
    result.peer_ms["ONNX Runtime"] = statistics.median(times[warmup:])


def time_pytorch(results: dict[Case, Result], args: argparse.Namespace) -> bool:
    """Runs peers.py to its end, and returns whether it timed every case."""
    names = dict.fromkeys(case.name for case in results)
    command = [sys.executable, str(BENCH / "peers.py"), *names, "--data", str(args.zoo)]
    command += ["--compile"] if args.compile else []
    with subprocess.Popen(command, stdout=subprocess.PIPE, errors="replace") as peers:
        for line in peers.stdout or ():
            log(line.rstrip())
            if line.startswith('{"model"'):
                row = json.loads(line)
                times = {peer: row[peer] for peer in ("eager", "graph", "compiled") if peer in row}
                results[Case(row["model"], row["batch"], args.zoo)].peer_ms = times
            # The pipe may stay open after the last row, in the processes that torch.compile started.
            if all(result.peer_ms for result in results.values()):
                return True
    return False


def read_pytorch_error(case: Case, result: Result) -> None:
    files = case.output_files("pytorch")
    if all(map(Path.exists, files)):
        try:
            result.pytorch_error = output_errors(case, files)
        except ValueError as error:
            log(f"{case}: PyTorch's FP16 gives no error to compare with: {error}")


def measure(cases: list[Case], args: argparse.Namespace) -> tuple[list[Result], bool]:
    """Runs one thing at a time, so that each has the machine to itself. Also returns whether the peers all ran."""
    results = {case: Result(case.name, case.batch) for case in cases}
    for case, result in results.items():
        time_kiln(case, result, args)
        if args.device == "cpu" and not args.no_peers:
            time_onnxruntime(case, result)
    peers_ran = True
    if args.device == "cuda":
        if not args.no_peers:
            log("timing PyTorch")
            peers_ran = time_pytorch(results, args)
        for case, result in results.items():
            read_pytorch_error(case, result)
    return list(results.values()), peers_ran


def main() -> int:
    args = parse_arguments()
    if problem := missing_device(args):
        print(f"error: {problem}", file=sys.stderr)
        return 3

    names = args.models or TUNED
    batches = {name: WORKLOADS[name].batches if args.device == "cuda" else (1,) for name in names}
    cases = [Case(name, batch, args.zoo) for name in names for batch in batches[name]]
    log(f"preparing models and references in {args.zoo}")
    try:
        prepare(cases)
    except OSError as error:
        print(f"error: cannot fill the cache in '{args.zoo}': {error}", file=sys.stderr)
        return 2
    log("timing Kiln")
    results, peers_ran = measure(cases, args)

    device = next((r.kiln.get("device_name", r.kiln.get("device")) for r in results if r.kiln), args.device)
    print(f"Device: {device}. Median of {WARMUP_AND_RUNS[args.device][1]} runs; a ratio above 1 favours Kiln.\n")
    print(table(results, args.precision), flush=True)
    if args.json:
        document = {"device": device, "precision": args.precision, "results": [asdict(r) for r in results]}
        args.json.write_text(json.dumps(document, indent=2) + "\n")

    faults = [f"{r.model} batch {r.batch}: {r.failure}" for r in results if r.failure]
    faults += [line for result in results for line in inaccuracies(result, args.precision)]
    for fault in faults + ([] if peers_ran else ["peers.py did not time every case; its messages are above"]):
        print(f"error: {fault}", file=sys.stderr)
    return 1 if faults else 0 if peers_ran else 3


if __name__ == "__main__":
    sys.exit(main())
