"""The benchmark's cases and their cached files: the model, a seeded input, and ONNX Runtime's output for it."""

import hashlib
import multiprocessing
import os
import tempfile
import warnings
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import zoo
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class Case:
    name: str
    batch: int
    folder: Path

    def __str__(self) -> str:
        return f"{self.name} batch {self.batch}"

    @property
    def model(self) -> Path:
        return self.folder / f"{self.name}.onnx"

    @property
    def input(self) -> Path:
        return self.folder / f"{self.name}.{self.batch}.input.npy"

    @property
    def workload(self) -> zoo.Workload:
        return zoo.WORKLOADS[self.name]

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


def cpu_session(model: Path, threads: int) -> Any:
    import onnxruntime  # here, so that peers.py needs only PyTorch

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])


def recipe() -> str:
    """What the cached files depend on. peers.py rebuilds the weights, so they must be this PyTorch's."""
    sources = [Path(zoo.__file__), *sorted(Path(zoo.__file__).parent.glob("networks/*.py"))]
    return f"{torch.__version__} {hashlib.sha256(b''.join(map(Path.read_bytes, sources))).hexdigest()}"


def is_exported(case: Case) -> bool:
    stamp = case.model.with_suffix(".recipe")
    return case.model.exists() and stamp.exists() and stamp.read_text() == recipe()


def is_prepared(case: Case) -> bool:
    return is_exported(case) and all(path.exists() for path in (case.input, *case.references))


def export(case: Case) -> None:
    for stale in case.folder.glob(f"{case.name}.*.npy"):
        stale.unlink()
    with tempfile.TemporaryDirectory(dir=case.folder) as scratch, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        zoo.export(case.name, Path(scratch)).replace(case.model)
    case.model.with_suffix(".recipe").write_text(recipe())


def prepare_model(cases: list[Case], threads: int) -> None:
    torch.set_num_threads(threads)
    if not is_exported(cases[0]):
        export(cases[0])
    session = cpu_session(cases[0].model, threads)
    for case in cases:
        torch.manual_seed(1)
        sample = case.workload.sample(case.batch).numpy()
        save(case.input, sample)
        save_all(case.references, session.run(None, {"input": sample[case.checked_items]}))


def prepare(cases: list[Case]) -> None:
    """Makes the files that are missing, on the CPU alone, with a process for each model."""
    by_model: dict[str, list[Case]] = {}
    for case in cases:
        if not is_prepared(case):
            case.folder.mkdir(parents=True, exist_ok=True)
            by_model.setdefault(case.name, []).append(case)
    if not by_model:
        return
    workers = min(len(by_model), core_count())
    threads = min(core_count(), 2 * core_count() // workers)  # the small models end early, and leave their cores
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        for job in [pool.submit(prepare_model, group, threads) for group in by_model.values()]:
            job.result()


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


def kiln_errors(case: Case, folder: Path) -> dict[str, float]:
    """The errors of what `kiln bench --output-dir` left in the folder."""
    return output_errors(case, [folder / f"output_{number}.npy" for number in range(len(case.references))])
