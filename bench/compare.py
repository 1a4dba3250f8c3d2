"""Times Kiln beside its peers, and prints a Markdown table with each output's error. See docs/performance.md.

On a GPU the peers are PyTorch in FP16 (see peers.py), and TensorRT and ONNX Runtime where they are installed, at two
batch sizes. On the CPU they are ONNX Runtime, and OpenVINO where it is installed, at batch 1. Times are medians.
Error is relative L2 against ONNX Runtime's FP32 result on the CPU.

Exit status: 0 done; 1 Kiln failed or its error is too large; 2 bad usage; 3 no GPU, or a peer failed.
Too large is above 1e-4 in fp32, above 1e-2 in tf32, and above both 1e-2 and twice PyTorch's error in fp16.
"""

import argparse
import json
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import engines
import torch
from arguments import add_models, common_parser, new_file, positive
from cases import MODELS, Case, core_count, output_errors, prepared_cases
from ceilings import cpu_ceilings, gpu_ceilings
from programs import has_gpu, log
from report import ERROR_LIMITS, Result, Timed, inaccuracies, table
from trained import TRAINED
from turns import engine_command, time_in_turns
from work import Ceilings
from zoo import OTHERS, TUNED, WORKLOADS

BENCH = Path(__file__).resolve().parent


def parse_arguments() -> argparse.Namespace:
    parser = common_parser(__doc__, timeout=300)
    groups = {"tuned": list(TUNED), "others": list(OTHERS), "all": list(WORKLOADS), "trained": list(TRAINED)}
    add_models(parser, MODELS, groups, default="tuned, and on the CPU trained too; all is tuned and others")
    add = parser.add_argument
    add("--precision", choices=list(ERROR_LIMITS), help="Kiln's (default: fp16 on a GPU, fp32 on the CPU)")
    add("--optimization-level", type=int, metavar="N", help="passed to kiln")
    add("--threads", type=positive, metavar="N", help="for every engine on the CPU (default: every core)")
    add("--rounds", type=positive, metavar="N", help="turns for each engine (default: 1 on a GPU, 5 on the CPU)")
    add("--compile", action="store_true", help="also time torch.compile, which takes minutes")
    add("--no-peers", action="store_true", help="time only Kiln; PyTorch's error is from an earlier run, if any")
    add("--json", type=new_file, metavar="FILE", help="also write the results here")
    args = parser.parse_intermixed_args()

    if args.compile and (args.no_peers or args.device == "cpu"):
        parser.error("--compile adds a GPU peer, so it cannot go with --no-peers or --device cpu")
    if args.device == "cpu" and args.precision not in (None, "fp32"):
        parser.error("the CPU is compared in fp32 only")
    if args.device == "cuda" and (args.threads or TRAINED.keys() & args.models):
        parser.error("--threads and the trained models need --device cpu")
    cpu = args.device == "cpu"
    args.precision = args.precision or ("fp32" if cpu else "fp16")
    args.models = args.models or [*TUNED, *(TRAINED if cpu else ())]
    args.threads = args.threads or (core_count() if cpu else None)
    args.rounds = args.rounds or (5 if cpu else 1)
    return args


def missing_device(args: argparse.Namespace) -> str | None:
    if args.device == "cuda" and not has_gpu():
        return "found no NVIDIA GPU with a working driver; --device cpu compares Kiln with ONNX Runtime on the CPU"
    if args.device == "cuda" and not args.no_peers and not torch.cuda.is_available():
        return f"PyTorch {torch.__version__} cannot use the GPU; use a Python with a CUDA build of it, or --no-peers"
    return None


def time_engines(case: Case, peers: list[str], args: argparse.Namespace) -> Result:
    kiln = [args.kiln, "bench", case.model, "--device", args.device, "--precision", args.precision, "--json"]
    if args.optimization_level is not None:
        kiln += ["--optimization-level", args.optimization_level]
    commands = {"Kiln": kiln} | {peer: engine_command(peer, case) for peer in peers}
    threads = ["--threads", args.threads] if args.threads else []
    timed = time_in_turns(case, {name: command + threads for name, command in commands.items()}, args)
    return Result(case.name, case.batch, timed.pop("Kiln"), timed)


def time_pytorch(cases: list[Case], args: argparse.Namespace) -> dict[Case, dict[str, Timed]]:
    log("timing PyTorch")
    forms = ["eager", "graph", "compiled"] if args.compile else ["eager", "graph"]
    failed = Timed(failure="peers.py did not time it; its messages are above")
    timed = {case: dict.fromkeys(forms, failed) for case in cases}
    waiting = set(cases)
    command = [sys.executable, str(BENCH / "peers.py"), *args.models, "--data", str(args.zoo)]
    command += ["--compile"] if args.compile else []
    with subprocess.Popen(command, stdout=subprocess.PIPE, errors="replace") as peers:
        for line in peers.stdout or ():
            log(line.rstrip())
            if line.startswith('{"model"'):
                row = json.loads(line)
                case = Case(row["model"], row["batch"], args.zoo)
                timed[case] |= {form: Timed([row[form]]) for form in forms if row[form]}
                waiting.remove(case)
            if not waiting:  # the pipe may stay open, in the processes that torch.compile started
                break
    return timed


def read_pytorch_error(case: Case, result: Result) -> None:
    files = case.output_files("pytorch")
    if all(map(Path.exists, files)):
        try:
            result.pytorch_error = output_errors(case, files)
        except ValueError as error:
            log(f"{case}: PyTorch's FP16 gives no error to compare with: {error}")


def measure(cases: list[Case], args: argparse.Namespace) -> dict[Case, Result]:
    """Runs one thing at a time, so that each has the machine to itself."""
    peers = [] if args.no_peers else engines.installed(args.device)
    pytorch = time_pytorch(cases, args) if args.device == "cuda" and not args.no_peers else {}
    results = {case: time_engines(case, peers, args) for case in cases}
    if args.device == "cuda":
        for case, result in results.items():
            result.peers = pytorch.get(case, {}) | result.peers
            read_pytorch_error(case, result)
    return results


def add_floors(results: dict[Case, Result], args: argparse.Namespace) -> Ceilings | None:
    if args.device == "cuda" and not torch.cuda.is_available():
        log("no floors: they need a CUDA build of PyTorch")
        return None
    try:
        ceilings = gpu_ceilings(args.precision) if args.device == "cuda" else cpu_ceilings(args.threads)
    except RuntimeError as error:
        log(f"no floors: {error}")
        return None
    for case, result in results.items():
        result.floor_ms = case.work.floor_ms(case.batch, 2 if args.precision == "fp16" else 4, ceilings)
    return ceilings


def show(results: list[Result], ceilings: Ceilings | None, args: argparse.Namespace) -> None:
    device = next((r.kiln.printed["device_name"] for r in results if r.kiln.printed), args.device)
    versions = {name: peer.printed["version"] for r in results for name, peer in r.peers.items() if peer.printed}
    facts = [f"Device: {device}" + (f", with --threads {args.threads}" if args.threads else "")]
    facts += [f"It reached {ceilings}"] if ceilings else []
    facts += [f"{name} {version}" for name, version in versions.items()]
    print(f"{'. '.join(facts)}. A peer's ratio above 1 favours Kiln.\n\n{table(results, args.precision)}", flush=True)
    if args.json:
        document = {"device": device, "precision": args.precision, "threads": args.threads}
        document |= {"ceilings": ceilings, "results": results}
        args.json.write_text(json.dumps(document, indent=2, default=asdict) + "\n")


def exit_status(results: list[Result], precision: str) -> int:
    faults = [f"{r.model} batch {r.batch}: {r.kiln.failure}" for r in results if r.kiln.failure]
    faults += [line for result in results for line in inaccuracies(result, precision)]
    peer_faults = [
        f"{r.model} batch {r.batch}, {name}: {peer.failure}"
        for r in results
        for name, peer in r.peers.items()
        if peer.failure
    ]
    for fault in faults + peer_faults:
        print(f"error: {fault}", file=sys.stderr)
    return 1 if faults else 3 if peer_faults else 0


def main() -> int:
    args = parse_arguments()
    if problem := missing_device(args):
        print(f"error: {problem}", file=sys.stderr)
        return 3

    cases = prepared_cases(args.models, args.device, args.zoo, with_work=True)
    if not cases:
        return 2
    results = measure(cases, args)
    ceilings = add_floors(results, args)
    show(list(results.values()), ceilings, args)
    return exit_status(list(results.values()), args.precision)


if __name__ == "__main__":
    sys.exit(main())
