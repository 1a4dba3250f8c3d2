"""Times Kiln's INT8 beside its own FP16, or FP32 on the CPU, on the tuned zoo models, and prints a Markdown table.

Each model is calibrated on seeded inputs other than the one that is timed. The two plans are timed in turns,
and a time is the least of three medians. Error is relative L2 against ONNX Runtime's FP32 result. The weights are
not trained, so it says little about a task's accuracy.

Exit status: 0 done; 1 Kiln failed; 2 bad usage; 3 no GPU.
"""

import argparse
import json
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from arguments import add_models, common_parser, new_file, positive
from cases import Case, folder_errors, prepared_cases
from programs import TIMING_OPTIONS, ProgramError, has_gpu, run_json
from report import MEAN, format_errors
from zoo import TUNED

BASELINES = {"cuda": "fp16", "cpu": "fp32"}
SAMPLES, TURNS = 4, 3


def parse_arguments() -> argparse.Namespace:
    parser = common_parser(__doc__, timeout=300)
    add_models(parser, TUNED)
    add = parser.add_argument
    add("--threads", type=positive, default=0, metavar="N", help="on the CPU (default: every core)")
    add("--json", type=new_file, metavar="FILE", help="also write the results here, with each layer's kernel and time")
    return parser.parse_intermixed_args()


def kiln(args: argparse.Namespace, *words: object) -> Any:
    return run_json([args.kiln, *words, "--device", args.device, "--threads", args.threads, "--json"], args.timeout)


def build_plans(case: Case, folder: Path, args: argparse.Namespace) -> dict[str, Path]:
    workload, samples = TUNED[case.name], folder / "samples"
    samples.mkdir()
    torch.manual_seed(2)
    for number in range(SAMPLES):
        np.save(samples / f"{number}.npy", workload.sample(1).numpy())
    plans = {precision: folder / f"{precision}.kiln" for precision in (BASELINES[args.device], "int8")}
    shape = "x".join(map(str, case.shape))
    for precision, plan in plans.items():
        calibration = ["--calibrate", samples] if precision == "int8" else []
        kiln(args, "build", case.model, "-o", plan, "--precision", precision, "--shape", f"input={shape}", *calibration)
    return plans


def measure(case: Case, folder: Path, args: argparse.Namespace) -> dict[str, Any]:
    plans = build_plans(case, folder, args)
    options = [*case.input_option, "--output-dir", folder, *TIMING_OPTIONS[args.device]]
    result: dict[str, Any] = {precision: {"ms": np.inf} for precision in plans}
    for _ in range(TURNS):
        for precision, plan in plans.items():
            own = result[precision]
            own["ms"] = min(own["ms"], kiln(args, "bench", plan, *options)["latency_ms"]["median"])
            own["error"] = folder_errors(case, folder)
    for precision, plan in plans.items():
        result[precision]["layers"] = kiln(args, "inspect", plan)["layers"]
    return result


def speedup(result: dict[str, Any]) -> float:
    baseline, int8 = result.values()
    return baseline["ms"] / int8["ms"]


def row(case: Case, result: dict[str, Any]) -> str:
    baseline, int8 = result.values()
    kernels = [layer["kernel"] for layer in int8["layers"] if layer["op"] in ("conv", "conv_transpose", "matmul")]
    share = f"{sum('int8' in kernel for kernel in kernels)} of {len(kernels)}"
    times = f"{baseline['ms']:.3f} | {int8['ms']:.3f} | {speedup(result):.2f}"
    return f"| {case.name} | {case.batch} | {times} | {share} | {format_errors(int8['error'])} |"


def main() -> int:
    args = parse_arguments()
    if args.device == "cuda" and not has_gpu():
        print("error: this needs an NVIDIA GPU; see --device", file=sys.stderr)
        return 3
    cases = prepared_cases(args.models or TUNED, args.device, args.zoo)
    if not cases:
        return 2

    baseline = BASELINES[args.device].upper()
    print(f"| Model | Batch | {baseline} ms | INT8 ms | {baseline} / INT8 | Products in INT8 | INT8's error |")
    print("|---|" + "---:|" * 6, flush=True)
    results = {}
    for case in cases:
        try:
            with tempfile.TemporaryDirectory() as folder:
                results[str(case)] = measure(case, Path(folder), args)
        except (ProgramError, ValueError) as error:
            print(f"error: {case}: {error}", file=sys.stderr)
            continue
        print(row(case, results[str(case)]), flush=True)
        if args.json:
            args.json.write_text(json.dumps(results, indent=2) + "\n")
    if len(results) < len(cases):
        return 1
    print(f"| {MEAN} | | | | {statistics.geometric_mean(map(speedup, results.values())):.2f} | | |")
    return 0


if __name__ == "__main__":
    sys.exit(main())
