"""Times Kiln's INT8 beside its own FP16 on the zoo models, and prints a Markdown table.

Each model is calibrated on seeded inputs other than the one that is timed. The two plans are timed in turns,
and a time is the least of three medians. Error is relative L2 against ONNX Runtime's FP32 result. The weights are
not trained, so it says little about a task's accuracy.

Exit status: 0 done; 1 Kiln failed; 2 bad usage; 3 no GPU.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from arguments import add_models, common_parser, new_file
from cases import Case, kiln_errors, prepare
from compare import WARMUP_AND_RUNS, has_gpu, log
from report import format_errors
from zoo import TUNED

PRECISIONS = ("fp16", "int8")
SAMPLES, TURNS = 4, 3


def parse_arguments() -> argparse.Namespace:
    parser = common_parser(__doc__, timeout=300)
    add_models(parser, TUNED)
    add = parser.add_argument
    add("--json", type=new_file, metavar="FILE", help="also write the results here, with each layer's kernel and time")
    return parser.parse_intermixed_args()


def kiln(args: argparse.Namespace, *words: object) -> Any:
    command = [args.kiln, *map(str, words), "--device", args.device, "--json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, timeout=args.timeout, check=True).stdout)


def build_plans(case: Case, folder: Path, args: argparse.Namespace) -> dict[str, Path]:
    workload, samples = TUNED[case.name], folder / "samples"
    samples.mkdir()
    torch.manual_seed(2)
    for number in range(SAMPLES):
        np.save(samples / f"{number}.npy", workload.sample(1).numpy())
    plans = {precision: folder / f"{precision}.kiln" for precision in PRECISIONS}
    shape = "x".join(map(str, (case.batch, *workload.shape)))
    for precision, plan in plans.items():
        calibration = ["--calibrate", samples] if precision == "int8" else []
        kiln(args, "build", case.model, "-o", plan, "--precision", precision, "--shape", f"input={shape}", *calibration)
    return plans


def measure(case: Case, folder: Path, args: argparse.Namespace) -> dict[str, Any]:
    plans = build_plans(case, folder, args)
    warmup, runs = WARMUP_AND_RUNS[args.device]
    options = ["--input", f"input={case.input}", "--output-dir", folder, "--warmup", warmup, "--runs", runs]
    result: dict[str, Any] = {precision: {"ms": np.inf} for precision in plans}
    for _ in range(TURNS):
        for precision, plan in plans.items():
            own = result[precision]
            own["ms"] = min(own["ms"], kiln(args, "bench", plan, *options)["latency_ms"]["median"])
            own["error"] = kiln_errors(case, folder)
    for precision, plan in plans.items():
        result[precision]["layers"] = kiln(args, "inspect", plan)["layers"]
    return result


def row(case: Case, result: dict[str, Any]) -> str:
    fp16, int8 = result["fp16"], result["int8"]
    kernels = [layer["kernel"] for layer in int8["layers"] if layer["op"] in ("conv", "conv_transpose", "matmul")]
    share = f"{sum(' int8 ' in kernel for kernel in kernels)} of {len(kernels)}"
    times = f"{fp16['ms']:.3f} | {int8['ms']:.3f} | {fp16['ms'] / int8['ms']:.2f}"
    return f"| {case.name} | {case.batch} | {times} | {share} | {format_errors(int8['error'])} |"


def main() -> int:
    args = parse_arguments()
    if args.device == "cuda" and not has_gpu():
        print("error: this needs an NVIDIA GPU; see --device", file=sys.stderr)
        return 3
    names = args.models or TUNED
    batches = slice(None if args.device == "cuda" else 1)
    cases = [Case(name, batch, args.zoo) for name in names for batch in TUNED[name].batches[batches]]
    log(f"preparing models and references in {args.zoo}")
    prepare(cases)

    print("| Model | Batch | FP16 ms | INT8 ms | FP16 / INT8 | Products in INT8 | INT8's error |")
    print("|---|" + "---:|" * 6, flush=True)
    results = {}
    for case in cases:
        try:
            with tempfile.TemporaryDirectory() as folder:
                results[str(case)] = measure(case, Path(folder), args)
        except (subprocess.SubprocessError, ValueError) as error:
            print(f"error: {case}: {error}", file=sys.stderr)
            continue
        print(row(case, results[str(case)]), flush=True)
        if args.json:
            args.json.write_text(json.dumps(results, indent=2) + "\n")
    return 0 if len(results) == len(cases) else 1


if __name__ == "__main__":
    sys.exit(main())
