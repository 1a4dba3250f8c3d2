"""Judges the benchmark's results, and lays them out as a Markdown table."""

from dataclasses import dataclass, field

ERROR_LIMITS = {"fp32": 1e-4, "tf32": 1e-2, "fp16": 1e-2}


@dataclass
class Result:
    model: str
    batch: int
    kiln: dict[str, object] = field(default_factory=dict)  # all that `kiln bench --json` printed
    kiln_ms: float | None = None
    kiln_error: dict[str, float] = field(default_factory=dict)
    peer_ms: dict[str, float] = field(default_factory=dict)
    pytorch_error: dict[str, float] = field(default_factory=dict)
    failure: str | None = None


def inaccuracies(result: Result, precision: str) -> list[str]:
    """One line for each part of the output that is too far off. FP16 may also be within twice PyTorch's own error."""
    lines = []
    for part, error in result.kiln_error.items():
        allowance = 2 * result.pytorch_error.get(part, 0.0) if precision == "fp16" else 0.0
        limit = max(ERROR_LIMITS[precision], allowance)
        if not error <= limit:
            lines.append(f"{result.model} batch {result.batch}: the {part} error, {error:.2e}, is above {limit:.2e}")
    return lines


def format_errors(errors: dict[str, float]) -> str:
    return ", ".join(f"{part} {error:.1e}".removeprefix("output ") for part, error in errors.items()) or "-"


def table(results: list[Result], precision: str) -> str:
    """Has columns for the peers that ran. A ratio above 1 means that Kiln is faster."""
    peers = list(dict.fromkeys(peer for result in results for peer in result.peer_ms))
    with_pytorch = any(result.pytorch_error for result in results)

    def cells(result: Result) -> dict[str, str]:
        row = {"Model": result.model, "Batch": str(result.batch)}
        times = {peer: result.peer_ms.get(peer) for peer in peers}
        row |= {f"{peer} ms": f"{ms:.3f}" if ms else "-" for peer, ms in times.items()}
        if with_pytorch:
            row["PyTorch FP16 error"] = format_errors(result.pytorch_error)
        row[f"Kiln {precision.upper()} ms"] = f"{result.kiln_ms:.3f}" if result.kiln_ms else "failed"
        row["Kiln error"] = format_errors(result.kiln_error)
        for peer, ms in times.items():
            row[f"{peer} / Kiln"] = f"{ms / result.kiln_ms:.2f}" if ms and result.kiln_ms else "-"
        return row

    rows = [cells(result) for result in results]
    lines = [list(rows[0]), ["---"] + ["---:"] * (len(rows[0]) - 1), *(list(row.values()) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
