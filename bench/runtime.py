"""Measures the runtime, and prints each figure beside its target as soon as it has it.

build    `kiln build` of ResNet-50 in FP16, with an empty cache and then a warm one
plan     loading that plan and running it with no NVRTC, and on the CPU
refit    new weights from a second ONNX file
target   a plan for another GPU, with and without NVRTC
shapes   one plan of en_PP-OCRv3_det at 50 random shapes; it needs $KILN_SHARED
call     a call from C# with reused buffers, in turns with the same call from C++
streams  four streams against one
stress   16 threads, forced garbage collection, and disposal in any order

With --device cpu the sizes are small, and the targets for speed, which are a GPU's, are not applied.
Errors are relative L2, against ONNX Runtime in FP32.

Exit status: 0 done; 1 a stage failed or missed a target; 2 bad usage; 3 no GPU.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import text_shapes
from arguments import BUILD, add_dotnet, common_parser, program
from cases import Array, Case, core_count, cpu_session, prepare, relative_error
from onnx import numpy_helper
from programs import has_gpu, log
from report import ERROR_LIMITS

STAGES = ["build", "plan", "refit", "target", "shapes", "call", "streams", "stress"]
SHARED = Path(os.environ.get("KILN_SHARED", BUILD.parent.parent / "shared"))
# These come with the driver.
DRIVER_LIBRARIES = ("libcuda.so", "libnvidia-")


def parse_arguments() -> argparse.Namespace:
    parser = common_parser(__doc__, timeout=120)
    add_dotnet(parser, "RuntimeBench")
    add = parser.add_argument
    add("stages", nargs="*", metavar="STAGE", help="default: all")
    add("--text-precision", choices=list(ERROR_LIMITS), default="fp32", help="for the stage `shapes` (default: fp32)")
    call_bench = str(BUILD / "bin" / "call_bench")
    add("--call-bench", type=program, default=call_bench, metavar="PATH", help="default: build/bin/call_bench")
    args = parser.parse_intermixed_args()

    for stage in args.stages:
        if stage not in STAGES:
            parser.error(f"unknown stage '{stage}'; choose from {', '.join(STAGES)}")
    return args


def write_other_weights(model: Path, path: Path) -> None:
    random, proto = np.random.default_rng(0), onnx.load(model)
    for weight in proto.graph.initializer:
        if weight.data_type == onnx.TensorProto.FLOAT:
            values = numpy_helper.to_array(weight)
            factors = 0.8 + 0.4 * random.random(values.shape, np.float32)
            weight.CopyFrom(numpy_helper.from_array(values * factors, weight.name))
    onnx.save(proto, path)


class Bench:
    """Each of STAGES is a method."""

    def __init__(self, args: argparse.Namespace, folder: Path) -> None:
        self.args, self.folder = args, folder
        self.device: str = args.device
        self.on_gpu = self.device == "cuda"
        self.limit = ERROR_LIMITS["fp16" if self.on_gpu else "fp32"]
        self.misses = 0
        (folder / "empty").mkdir()

    def show(self, what: str, value: object, target: str = "", met: bool | None = None) -> None:
        self.misses += met is False
        verdict = {None: "", True: "ok", False: "MISS"}[met]
        print(f"{verdict:5}{what}: {value}{f'  (target: {target})' if target else ''}", flush=True)

    def show_speed(self, what: str, value: str, target: str, met: bool) -> None:
        self.show(what, value, target, bool(met) if self.on_gpu else None)

    def show_error(self, what: str, error: float, limit: float) -> None:
        self.show(what, f"{error:.1e}", f"{limit:.0e}", error <= limit)

    def environment(self, nvrtc: bool = True) -> dict[str, str]:
        """Without NVRTC the cache is empty too, so that a plan has only its own kernels."""
        if nvrtc:
            return os.environ | {"KILN_CACHE_DIR": str(self.folder / "cache")}
        return os.environ | {"KILN_NVRTC": str(self.folder / "empty"), "KILN_CACHE_DIR": str(self.folder / "unused")}

    def run(self, *command: object, nvrtc: bool = True) -> str:
        words = [str(word) for word in command]
        done = subprocess.run(
            words, capture_output=True, errors="replace", timeout=self.args.timeout, env=self.environment(nvrtc)
        )
        if done.returncode != 0:
            raise RuntimeError(f"status {done.returncode}: {(done.stdout + done.stderr).strip()[-2000:]}")
        return done.stdout

    def csharp(self, *arguments: object, nvrtc: bool = True) -> Any:
        return json.loads(self.run(self.args.dotnet, self.args.assembly, *arguments, nvrtc=nvrtc))

    @cached_property
    def resnet(self) -> Case:
        case = Case("resnet50", 1, self.args.zoo)
        prepare([case])
        return case

    def build_resnet(self, plan: Path, device: str, *options: object) -> float:
        command = [self.args.kiln, "build", self.resnet.model, "-o", plan, "--device", device, "--precision", "fp16"]
        start = time.perf_counter()
        self.run(*command, "--shape", "input=1x3x224x224", *options)
        return time.perf_counter() - start

    @property
    def resnet_plan(self) -> Path:
        plan = self.folder / "resnet50.kiln"
        if not plan.exists():
            self.build_resnet(plan, self.device)
        return plan

    def run_resnet(self, plan: Path, device: str, *refit: Path, nvrtc: bool = True) -> tuple[Any, Array]:
        output = self.folder / "output.npy"
        return self.csharp("plan", plan, device, self.resnet.input, output, *refit, nvrtc=nvrtc), np.load(output)

    def build(self) -> None:
        for cache, most in (("an empty", 30), ("a warm", 3)):
            seconds = self.build_resnet(self.folder / "resnet50.kiln", self.device)
            self.show_speed(f"kiln build with {cache} cache", f"{seconds:.2f} s", f"{most} s", seconds <= most)

    def plan(self) -> None:
        reference = np.load(self.resnet.references[0])
        report, output = self.run_resnet(self.resnet_plan, self.device, nvrtc=False)
        self.show_speed("load, the driver having started", f"{report['load']:.3f} s", "1 s", report["load"] <= 1)
        self.show_error("error with no NVRTC", relative_error(output, reference), self.limit)
        only_driver = all(name.startswith(DRIVER_LIBRARIES) for name in report["libraries"])
        self.show("NVIDIA libraries mapped", report["libraries"], "only the driver's", only_driver)
        _, output = self.run_resnet(self.resnet_plan, "cpu", nvrtc=False)
        self.show_error("the same plan's error on the CPU", relative_error(output, reference), ERROR_LIMITS["fp32"])

    def refit(self) -> None:
        other = self.folder / "other.onnx"
        write_other_weights(self.resnet.model, other)
        [reference] = cpu_session(other, core_count()).run(None, {"input": np.load(self.resnet.input)})
        change = relative_error(np.load(self.resnet.references[0]), reference)
        self.show("the new weights change the output by", f"{change:.1e}", "over 5e-02", change > 5e-2)
        report, output = self.run_resnet(self.resnet_plan, self.device, other)
        self.show_speed("refit", f"{report['refit']:.3f} s", "1 s", report["refit"] <= 1)
        compiled = any("nvrtc" in name for name in report["libraries"])
        self.show("NVRTC was loaded", compiled, "False", not compiled)
        self.show_error("error after the refit", relative_error(output, reference), self.limit)

    def target(self) -> None:
        plan, level = self.folder / "sm_86.kiln", ["--optimization-level", 0]
        seconds = self.build_resnet(plan, "cpu", "--target", "sm_86", *level)
        self.show("kiln build --device cpu --target sm_86", f"{seconds:.2f} s")
        if not self.on_gpu:
            return
        try:
            self.run_resnet(plan, self.device, nvrtc=False)
            self.show("with no NVRTC", "it ran; is this GPU sm_86?", "refused", False)
        except RuntimeError as error:
            self.show("with no NVRTC", error, "refused, with the remedy", "kiln build" in str(error))
        report, output = self.run_resnet(plan, self.device)
        rebuilt = any("nvrtc" in name for name in report["libraries"])
        self.show("with NVRTC, it was rebuilt", f"{rebuilt}, in {report['load']:.2f} s", "True", rebuilt)
        self.show_error("its error", relative_error(output, np.load(self.resnet.references[0])), self.limit)

    def shapes(self) -> None:
        model, photo = SHARED / "models" / "en_PP-OCRv3_det.onnx", SHARED / "images" / "bus.jpg"
        sizes = text_shapes.random_sizes(*((50, 1280) if self.on_gpu else (4, 640)))
        plan, precision = self.folder / "text.kiln", self.args.text_precision if self.on_gpu else "fp32"
        # Only the opt shape is tuned, and it is not one of those measured.
        options = ["--device", self.device, "--precision", precision, "--optimization-level", 0]
        self.run(self.args.kiln, "build", model, "-o", plan, *options, *text_shapes.PROFILE)

        files = []
        for index, size in enumerate([(640, 640), *sizes, (1312, 1312), (100, 100)]):
            files.append(self.folder / f"text.{index}.npy")
            np.save(files[-1], text_shapes.as_input(photo, *size))
        _, *rows, too_large, uneven = self.csharp("shapes", plan, self.device, *files, nvrtc=False)
        failures = [row["error"] for row in rows if "error" in row]
        self.show("shapes that ran with no NVRTC", len(rows) - len(failures), str(len(sizes)), not failures)
        for what, row, phrase in (("1312x1312", too_large, "1280, 1280]"), ("100x100", uneven, "be equal")):
            self.show(what, row.get("error", "it ran"), "an error that says why", phrase in row.get("error", ""))
        if failures:
            raise RuntimeError(failures[0])

        extras = [row["first"] - row["later"] for row in rows]
        worst = f"{max(extras):.2f} ms, at {sizes[int(np.argmax(extras))]}; median {np.median(extras):.2f} ms"
        self.show_speed("the first run's extra time, at worst", worst, "10 ms", max(extras) <= 10)
        session = cpu_session(model, core_count())
        references = [session.run(None, {"x": np.load(file)})[0] for file in files[1:-2]]
        outputs = [np.load(file.with_suffix(".output.npy")) for file in files[1:-2]]
        errors = list(map(text_shapes.map_error, outputs, references))
        if precision == "fp32":
            what = f"the worst error, at {sizes[int(np.argmax(errors))]} (median {np.median(errors):.1e})"
            self.show_error(what, max(errors), text_shapes.MOST_ERROR)
        dice = text_shapes.dice(outputs, references)
        met = bool(np.isfinite(errors).all()) and dice >= text_shapes.LEAST_DICE
        self.show(f"Dice in {precision}", f"{dice:.5f}", str(text_shapes.LEAST_DICE), met)

    def call(self) -> None:
        turns, calls = (30, 100) if self.on_gpu else (2, 2)
        programs = {"C++": [self.args.call_bench], "C#": [self.args.dotnet, self.args.assembly, "call"]}
        reports: dict[str, list[Any]] = {name: [] for name in programs}
        with ExitStack() as stack:
            processes = {}
            for name, command in programs.items():
                words = [str(word) for word in (*command, self.resnet_plan, self.device, self.resnet.input)]
                pipe, environment = subprocess.PIPE, self.environment()
                process = subprocess.Popen(words, stdin=pipe, stdout=pipe, text=True, env=environment)
                processes[name] = stack.enter_context(process)
            for _ in range(turns + 1):
                for name, process in processes.items():
                    assert process.stdin and process.stdout
                    print(calls, file=process.stdin, flush=True)
                    reports[name].append(json.loads(process.stdout.readline()))
        # The first turn warms up.
        native, managed = (float(np.median([turn["ms"] for turn in reports[name][1:]])) for name in programs)
        allocated = sum(turn["allocated"] for turn in reports["C#"][1:])
        self.show(f"managed bytes allocated in {turns * calls} calls", allocated, "0", allocated == 0)
        times = f"{managed:.4f} ms against {native:.4f} ms, {managed / native - 1:+.1%}"
        self.show_speed("C# against C++, with transfers", times, "+3%", managed <= 1.03 * native)

    def streams(self) -> None:
        rates = self.csharp("streams", self.resnet_plan, self.device, self.resnet.input, 800 if self.on_gpu else 4)
        for way, rate in rates.items():
            if isinstance(rate, dict):
                gain = rate["four"] / rate["one"]
                figures = f"{rate['four']:.0f} against {rate['one']:.0f} images/s, {gain:.2f}x"
                self.show_speed(f"four streams against one, {way}", figures, "2x", gain >= 2)
            else:
                self.show(way, f"{rate:.0f} images/s")

    def stress(self) -> None:
        calls = 200_000 if self.on_gpu else 8000
        lines = self.run(self.args.dotnet, self.args.assembly, "stress", self.device, calls).splitlines()
        print("\n".join(f"     {line}" for line in lines[:-1]))
        self.show("stress", lines[-1], "all right, memory flat", True)


def main() -> int:
    args = parse_arguments()
    if args.device == "cuda" and not has_gpu():
        print("error: this needs an NVIDIA GPU; see --device", file=sys.stderr)
        return 3
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(args, Path(folder))
        for stage in [stage for stage in STAGES if stage in (args.stages or STAGES)]:
            start = time.perf_counter()
            try:
                getattr(bench, stage)()
            except Exception as error:  # so that one failure does not cost the other figures
                bench.show(f"the stage `{stage}` failed", f"{type(error).__name__}: {error}", met=False)
            log(f"[{stage} took {time.perf_counter() - start:.1f} s]")
    return 1 if bench.misses else 0


if __name__ == "__main__":
    sys.exit(main())
