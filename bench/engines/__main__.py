"""Times one engine as `kiln bench --json` times Kiln: the same options, last line of output, and files."""

import argparse
import importlib
import json
import statistics
from pathlib import Path

import numpy as np

from engines import MODULES, Trial


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("engine", choices=list(MODULES))
    add("model", type=Path)
    add("--input", required=True, metavar="NAME=FILE")
    add("--output-dir", type=Path, required=True)
    add("--warmup", type=int, required=True)
    add("--runs", type=int, required=True)
    add("--duration", type=float, default=0)
    add("--threads", type=int, default=0)
    args = parser.parse_args()

    name, file = args.input.split("=", 1)
    engine = importlib.import_module(f"engines.{MODULES[args.engine]}")
    trial = Trial(args.model, name, np.load(file), args.warmup, args.runs, args.duration, args.threads)
    times, outputs = engine.measure(trial)
    for number, output in enumerate(outputs):
        np.save(args.output_dir / f"output_{number}.npy", output)
    print(json.dumps({"version": engine.VERSION, "latency_ms": {"median": statistics.median(times)}}))


main()
