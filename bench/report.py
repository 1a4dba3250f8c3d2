"""Judges the benchmark's results, and lays them out as a Markdown table."""

import statistics
from dataclasses import dataclass, field
from itertools import zip_longest

ERROR_LIMITS = {"fp32": 1e-4, "tf32": 1e-2, "fp16": 1e-2}
MEAN = "Geometric mean"


@dataclass
class Timed:
    """What one engine did on one case."""

    turns_ms: list[float] = field(default_factory=list)  # each turn's median
    error: dict[str, float] = field(default_factory=dict)
    printed: dict[str, object] = field(default_factory=dict)  # the JSON of its last turn
    failure: str | None = None

    @property
    def ms(self) -> float | None:
        return statistics.median(self.turns_ms) if self.turns_ms and not self.failure else None


@dataclass
class Result:
    model: str
    batch: int
    kiln: Timed = field(default_factory=Timed)
    peers: dict[str, Timed] = field(default_factory=dict)
    pytorch_error: dict[str, float] = field(default_factory=dict)
    floor_ms: float | None = None


def inaccuracies(result: Result, precision: str) -> list[str]:
    """One line for each part of the output that is too far off. FP16 may also be within twice PyTorch's own error."""
    lines = []
    for part, error in result.kiln.error.items():
        allowance = 2 * result.pytorch_error.get(part, 0.0) if precision == "fp16" else 0.0
        limit = max(ERROR_LIMITS[precision], allowance)
        if not error <= limit:
            lines.append(f"{result.model} batch {result.batch}: the {part} error, {error:.2e}, is above {limit:.2e}")
    return lines


def format_errors(errors: dict[str, float]) -> str:
    return ", ".join(f"{part} {error:.1e}".removeprefix("output ") for part, error in errors.items()) or "-"


def format_ms(timed: Timed | None) -> str:
    return "-" if not timed else f"{timed.ms:.3f}" if timed.ms else "failed"


def ratio(above: float | None, below: float | None) -> float | None:
    return above / below if above and below else None


def ratio_cells(ratios: list[float | None]) -> list[str]:
    """Ends with the geometric mean, unless a ratio is missing: a mean of the rest would mislead."""
    known = [each for each in ratios if each]
    mean = statistics.geometric_mean(known) if len(known) == len(ratios) else None
    return [f"{each:.2f}" if each else "-" for each in (*ratios, mean)]


def markdown(columns: dict[str, list[str]]) -> str:
    """A column that is shorter than the others is blank at its end."""
    rows = zip_longest(*columns.values(), fillvalue="")
    lines = [list(columns), ["---"] + ["---:"] * (len(columns) - 1), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def table(results: list[Result], precision: str) -> str:
    """Has columns for the peers that were tried. A peer's ratio above 1 means that Kiln is faster."""
    names = dict.fromkeys(name for result in results for name in result.peers)
    peers = {name: [result.peers.get(name) for result in results] for name in names}
    columns = {"Model": [*(r.model for r in results), MEAN], "Batch": [str(r.batch) for r in results]}
    columns |= {f"{name} ms": list(map(format_ms, cells)) for name, cells in peers.items()}
    columns[f"Kiln {precision.upper()} ms"] = [format_ms(r.kiln) for r in results]
    for name, cells in peers.items():
        pairs = zip(cells, results, strict=True)
        columns[f"{name} / Kiln"] = ratio_cells([ratio(peer.ms, r.kiln.ms) if peer else None for peer, r in pairs])
    if all(r.floor_ms for r in results):
        columns["Floor ms"] = [f"{r.floor_ms:.3f}" for r in results]
        columns["Kiln / floor"] = ratio_cells([ratio(r.kiln.ms, r.floor_ms) for r in results])

    errors = {"Kiln": [r.kiln.error for r in results], "PyTorch FP16": [r.pytorch_error for r in results]}
    errors |= {name: [peer.error if peer else {} for peer in cells] for name, cells in peers.items()}
    columns |= {f"{name} error": list(map(format_errors, cells)) for name, cells in errors.items() if any(cells)}
    return markdown(columns)
