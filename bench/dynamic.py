"""Times Kiln's general kernels against its specialised ones at the same shape, and prints a Markdown table.

The specialised plan is tuned for the shape that is timed. The general plan has a profile whose opt shape is another.
The plans are timed in turns, and both outputs are checked against ONNX Runtime's FP32 result.

Exit status: 0 done; 1 Kiln failed, a ratio is above 1.3, or an error is too large; 2 bad usage; 3 no GPU.
"""

import argparse
import json
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import text_shapes
import torch
from arguments import add_models, common_parser, new_file, positive
from cases import Case, core_count, export_whole, folder_errors, in_processes, prepared_cases
from programs import ProgramError, has_gpu, log, run_json
from report import ERROR_LIMITS, MEAN, Timed, format_errors, format_ms, markdown, ratio, ratio_cells
from turns import time_in_turns
from zoo import TUNED

Shape = tuple[int, ...]

MOST_RATIO = 1.3
PRECISIONS = {"cuda": "fp16", "cpu": "fp32"}
OPT_BATCHES = {"resnet50": 8, "yolov8n": 4, "unet": 2, "bert": 8}
SIZE_PROFILES = {  # one item's min, opt and max shapes
    "resnet50": ((3, 32, 32), (3, 320, 320), (3, 448, 448)),
    "unet": ((3, 32, 32), (3, 384, 384), (3, 768, 768)),
    "bert": ((1,), (256,), (512,)),
    "ocr": ((3, 32, 32), (3, 960, 960), (3, 1280, 1280)),
}


@dataclass(frozen=True)
class Plan:
    model: Path
    input_name: str
    opt: Shape
    bounds: tuple[Shape, Shape] | None = None

    @property
    def options(self) -> list[str]:
        shapes = {"--shape": self.opt}
        if self.bounds:
            shapes = {"--min-shape": self.bounds[0], "--opt-shape": self.opt, "--max-shape": self.bounds[1]}
        return [word for option, shape in shapes.items() for word in (option, f"{self.input_name}={text(shape)}")]


def text(shape: Shape) -> str:
    return "x".join(map(str, shape))


def any_size_model(case: Case) -> Path:
    """It has the weights of `case.model`, so the case's reference serves it too."""
    return case.folder / f"{case.name}.any-size.onnx" if case.name in TUNED else case.model


def export_any_size(case: Case, threads: int) -> None:
    torch.set_num_threads(threads)
    export_whole(case.name, any_size_model(case), any_size=True)


def plans_for(case: Case) -> dict[str, Plan]:
    """The specialised plan, and the general ones, by what differs from their opt shape."""
    name, item = case.workload.input_name, case.workload.shape
    plans = {"specialised": Plan(case.model, name, case.shape)}
    if case.name in OPT_BATCHES:
        bounds = (1, *item), (max(case.workload.batches), *item)
        plans["batch"] = Plan(case.model, name, (OPT_BATCHES[case.name], *item), bounds)
    if case.name in SIZE_PROFILES:
        least, opt, most = ((case.batch, *shape) for shape in SIZE_PROFILES[case.name])
        plans["length" if len(item) == 1 else "height, width"] = Plan(any_size_model(case), name, opt, (least, most))
    return plans


def build_all(files: dict[Plan, Path], cache: Path, args: argparse.Namespace) -> None:
    """Compiles all at once. Timings from a shared GPU are unsound, so they are dropped, and each is tuned again alone.

    A plan that fails to build has no file, which its timing reports.
    """

    def build(plan: Plan) -> None:
        command = [args.kiln, "build", plan.model, "-o", files[plan], *plan.options, "--cache-dir", cache, "--json"]
        try:
            run_json([*command, "--device", args.device, "--precision", PRECISIONS[args.device]], args.timeout)
        except ProgramError as error:
            files[plan].unlink(missing_ok=True)
            log(f"{plan.model.name} for {text(plan.opt)}: {error}")

    with ThreadPoolExecutor(max(1, core_count() // 2)) as pool:
        list(pool.map(build, files))
    if args.device == "cuda":
        log("tuning each alone")
        shutil.rmtree(cache / "timings", ignore_errors=True)
        for plan in files:
            build(plan)


def judge_fp16(case: Case, folder: Path) -> dict[str, float]:
    """The text map is nearly binary, so a few flipped pixels on its edges would outweigh everything else in L2."""
    errors = folder_errors(case, folder)
    if case.name != "ocr":
        return errors
    return {"1 - Dice": 1 - text_shapes.dice([np.load(folder / "output_0.npy")], [np.load(case.references[0])])}


@dataclass
class Row:
    model: str
    shape: str
    varies: str
    opt_shape: str
    specialised: Timed
    general: Timed

    @property
    def ratio(self) -> float | None:
        return ratio(self.general.ms, self.specialised.ms)

    def faults(self, limit: float) -> list[str]:
        lines = []
        for kind, timed in {"specialised": self.specialised, "general": self.general}.items():
            lines += [f"{kind}: {timed.failure}"] if timed.failure else []
            if not all(error <= limit for error in timed.error.values()):
                lines.append(f"the {kind} kernels' error, {format_errors(timed.error)}, is above {limit:.0e}")
        if self.ratio and self.ratio > MOST_RATIO:
            lines.append(f"the general kernels take {self.ratio:.3f} times as long, which is above {MOST_RATIO}")
        return [f"{self.model} at {self.shape}, tuned for {self.opt_shape}: {line}" for line in lines]


def measure(case: Case, files: dict[Plan, Path], args: argparse.Namespace) -> list[Row]:
    plans = plans_for(case)
    commands = {
        kind: [args.kiln, "bench", files[plan], "--device", args.device, "--json", *["--layers"] * args.layers]
        for kind, plan in plans.items()
    }
    timed = time_in_turns(case, commands, args, judge_fp16 if args.device == "cuda" else folder_errors)
    specialised = timed.pop("specialised")
    return [Row(case.name, text(case.shape), kind, text(plans[kind].opt), specialised, timed[kind]) for kind in timed]


def table(rows: list[Row]) -> str:
    return markdown(
        {
            "Model": [*(row.model for row in rows), MEAN],
            "Shape": [row.shape for row in rows],
            "What varies": [row.varies for row in rows],
            "Opt shape": [row.opt_shape for row in rows],
            "Specialised ms": [format_ms(row.specialised) for row in rows],
            "General ms": [format_ms(row.general) for row in rows],
            "General / specialised": ratio_cells([row.ratio for row in rows]),
            "General error": [format_errors(row.general.error) for row in rows],
        }
    )


def parse_arguments() -> argparse.Namespace:
    parser = common_parser(__doc__, timeout=300)
    add_models(parser, OPT_BATCHES | SIZE_PROFILES)
    add = parser.add_argument
    add("--rounds", type=positive, default=1, metavar="N", help="turns for each plan (default: 1)")
    add("--layers", action="store_true", help="also time each layer, for --json")
    add("--json", type=new_file, metavar="FILE", help="also write the results here")
    return parser.parse_intermixed_args()


def main() -> int:
    args = parse_arguments()
    if args.device == "cuda" and not has_gpu():
        print("error: this needs an NVIDIA GPU; see --device", file=sys.stderr)
        return 3
    cases = prepared_cases(args.models or OPT_BATCHES | SIZE_PROFILES, args.device, args.zoo)
    if not cases:
        return 2
    resizable = {case.name: case for case in cases if case.name in SIZE_PROFILES}
    in_processes(export_any_size, [case for case in resizable.values() if not any_size_model(case).exists()])

    with tempfile.TemporaryDirectory(dir=args.zoo) as scratch:
        plans = dict.fromkeys(plan for case in cases for plan in plans_for(case).values())
        files = {plan: Path(scratch) / f"{number}.kiln" for number, plan in enumerate(plans)}
        log(f"building {len(files)} plans")
        build_all(files, Path(scratch) / "cache", args)
        rows = [row for case in cases for row in measure(case, files, args)]

    print(table(rows), flush=True)
    if args.json:
        args.json.write_text(json.dumps(rows, indent=2, default=asdict) + "\n")
    faults = [line for row in rows for line in row.faults(ERROR_LIMITS[PRECISIONS[args.device]])]
    for fault in faults:
        print(f"error: {fault}", file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
