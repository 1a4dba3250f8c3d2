"""The benchmark's cases and their cached files: the model, an input, and ONNX Runtime's output for it."""

import functools
import hashlib
import json
import multiprocessing
import os
import sys
import tempfile
import warnings
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import zoo
from numpy.typing import NDArray
from programs import log
from trained import TRAINED, Trained, absent_file
from work import Work, count_work

Array = NDArray[Any]

MODELS: dict[str, zoo.Workload | Trained] = {**zoo.WORKLOADS, **TRAINED}


@dataclass(frozen=True)
class Case:
    name: str
    batch: int
    folder: Path

    def __str__(self) -> str:
        return f"{self.name} batch {self.batch}"

    @property
    def model(self) -> Path:
        return TRAINED[self.name].files[0] if self.name in TRAINED else self.folder / f"{self.name}.onnx"

    @property
    def stamp(self) -> Path:
        return self.folder / f"{self.name}.recipe"

    @property
    def work_file(self) -> Path:
        return self.folder / f"{self.name}.work.json"

    @property
    def work(self) -> Work:
        return Work(**json.loads(self.work_file.read_text()))

    @property
    def input(self) -> Path:
        return self.folder / f"{self.name}.{self.batch}.input.npy"

    @property
    def workload(self) -> zoo.Workload | Trained:
        return MODELS[self.name]

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.batch, *self.workload.shape)

    @property
    def input_option(self) -> list[str]:
        return ["--input", f"{self.workload.input_name}={self.input}"]

    @property
    def checked_items(self) -> Array:
        """The items of the batch that have a reference, which include the first and the last."""
        return np.linspace(0, self.batch - 1, min(self.batch, self.workload.checked_items or self.batch), dtype=int)

    def output_files(self, maker: str) -> list[Path]:
        return [self.folder / f"{self.name}.{self.batch}.{maker}.{output}.npy" for output in self.workload.outputs]

    @property
    def references(self) -> list[Path]:
        return self.output_files("reference")


def core_count() -> int:
    return len(os.sched_getaffinity(0))


def save(path: Path, array: Array) -> None:
    """Writes the file whole or not at all, so that an interrupted run leaves the cache sound."""
    partial = path.with_suffix(".partial.npy")
    np.save(partial, np.ascontiguousarray(array))
    partial.replace(path)


def save_all(paths: list[Path], arrays: Iterable[Array]) -> None:
    for path, array in zip(paths, arrays, strict=True):
        save(path, array)


def cpu_session(model: Path | bytes, threads: int) -> Any:
    import onnxruntime  # here, so that peers.py does not need it

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def recipe(case: Case) -> str:
    """What the cached files depend on. peers.py rebuilds the weights, so they must be this PyTorch's."""
    bench = Path(__file__).parent
    if case.name in TRAINED:
        sources = [bench / "trained.py", *TRAINED[case.name].files]
    else:
        sources = [bench / "zoo.py", *sorted(bench.glob("networks/*.py"))]
    return f"{torch.__version__} {hashlib.sha256(b''.join(map(Path.read_bytes, sources))).hexdigest()}"


def is_exported(case: Case) -> bool:
    return case.model.exists() and case.stamp.exists() and case.stamp.read_text() == recipe(case)


def is_prepared(case: Case) -> bool:
    return is_exported(case) and all(path.exists() for path in (case.input, *case.references))


def export_whole(name: str, path: Path, any_size: bool = False) -> None:
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        zoo.export(name, Path(scratch) / path.name, any_size).replace(path)


def export(case: Case) -> None:
    for stale in case.folder.glob(f"{case.name}.*.*"):
        stale.unlink()
    if case.name not in TRAINED:
        export_whole(case.name, case.model)
    case.stamp.write_text(recipe(case))


def prepare_model(cases: list[Case], threads: int, with_work: bool = False) -> None:
    torch.set_num_threads(threads)
    first, input_name = cases[0], cases[0].workload.input_name
    if not is_exported(first):
        export(first)
    missing = [case for case in cases if not is_prepared(case)]
    if missing:
        session = cpu_session(first.model, threads)
    for case in missing:
        torch.manual_seed(1)
        sample = np.asarray(case.workload.sample(case.batch))
        save(case.input, sample)
        save_all(case.references, session.run(None, {input_name: sample[case.checked_items]}))
    if with_work and not first.work_file.exists():
        work = count_work(first.model, input_name, np.load(first.input)[:1], threads)
        partial = first.work_file.with_suffix(".partial")
        partial.write_text(json.dumps(asdict(work)))
        partial.replace(first.work_file)


def in_processes(function: Callable[..., None], items: Collection[object]) -> None:
    """Calls `function(item, threads)` for every item, with a process for each, as far as the cores go."""
    if not items:
        return
    workers = min(len(items), core_count())
    threads = min(core_count(), 2 * core_count() // workers)  # the small models end early, and leave their cores
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        for job in [pool.submit(function, item, threads) for item in items]:
            job.result()


def prepare(cases: list[Case], with_work: bool = False) -> None:
    """Makes the files that are missing, on the CPU alone."""
    by_model: dict[str, list[Case]] = {}
    for case in cases:
        if not is_prepared(case) or (with_work and not case.work_file.exists()):
            case.folder.mkdir(parents=True, exist_ok=True)
            by_model.setdefault(case.name, []).append(case)
    in_processes(functools.partial(prepare_model, with_work=with_work), by_model.values())


def present(names: Iterable[str]) -> list[str]:
    """Leaves out the trained models whose files are absent, and says so."""
    absent = {name: absent_file(name) for name in names}
    for name, path in absent.items():
        if path:
            log(f"skipping {name}: {path} is absent; set KILN_SHARED to the folder of test models and photos")
    return [name for name, path in absent.items() if not path]


def prepared_cases(names: Iterable[str], device: str, folder: Path, with_work: bool = False) -> list[Case]:
    """Every batch on a GPU, and batch 1 on the CPU. If there is none to run, this says why."""
    batches = slice(None if device == "cuda" else 1)
    cases = [Case(name, batch, folder) for name in present(names) for batch in MODELS[name].batches[batches]]
    if not cases:
        print("error: none of these models is present", file=sys.stderr)
        return []
    log(f"preparing models and references in {folder}")
    try:
        prepare(cases, with_work)
    except OSError as error:
        print(f"error: cannot fill the cache in '{folder}': {error}", file=sys.stderr)
        return []
    return cases


def relative_error(output: Array, reference: Array) -> float:
    return float(np.linalg.norm(output.astype(np.float64) - reference) / np.linalg.norm(reference))


def output_errors(case: Case, files: list[Path]) -> dict[str, float]:
    """The relative L2 error of each part of the outputs in these files."""
    errors: dict[str, float] = {}
    for file, reference_file, parts in zip(files, case.references, case.workload.outputs.values(), strict=True):
        output, reference = np.load(file), np.load(reference_file).astype(np.float64)
        if output.shape != (expected := (case.batch, *reference.shape[1:])):
            raise ValueError(f"an output's shape is {output.shape}, and should be {expected}")
        if not np.isfinite(output).all():
            raise ValueError("an output holds NaN or infinity")
        output = output[case.checked_items]
        errors |= {part: relative_error(output[:, rows], reference[:, rows]) for part, rows in parts.items()}
    return errors


def folder_errors(case: Case, folder: Path) -> dict[str, float]:
    """The errors of the outputs in a folder, named as `kiln bench --output-dir` names them."""
    return output_errors(case, [folder / f"output_{number}.npy" for number in range(len(case.references))])
