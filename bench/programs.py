"""Runs the programs that the benchmarks time, and says what happens meanwhile."""

import ctypes
import json
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

# A CPU's turn is short, because it has several. peers.py times as the GPU's line says.
TIMING_OPTIONS = {
    "cuda": ["--warmup", "30", "--runs", "200"],
    "cpu": ["--warmup", "2", "--runs", "3", "--duration", "0.5"],
}
START = time.monotonic()


class ProgramError(Exception):
    pass


def log(message: str) -> None:
    print(f"[{time.monotonic() - START:4.0f} s] {message}", file=sys.stderr, flush=True)


def has_gpu() -> bool:
    """Asks the driver, because PyTorch may be a CPU-only build. This creates no context on the GPU."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    count = ctypes.c_int()
    return bool(driver.cuInit(0) == 0 and driver.cuDeviceGetCount(ctypes.byref(count)) == 0 and count.value > 0)


def run_json(command: Sequence[object], timeout: float, env: dict[str, str] | None = None) -> Any:
    """The JSON on the last line that the command prints."""
    words = list(map(str, command))
    name = Path(words[0]).name
    try:
        done = subprocess.run(words, capture_output=True, errors="replace", timeout=timeout, check=True, env=env)
        return json.loads(done.stdout.strip().rpartition("\n")[2])
    except subprocess.CalledProcessError as error:
        raise ProgramError(f"{name} ended with status {error.returncode}: {error.stderr.strip()[-2000:]}") from error
    except subprocess.TimeoutExpired as error:
        raise ProgramError(f"{name} did not end within {timeout:g} s; see --timeout") from error
    except (OSError, ValueError) as error:
        raise ProgramError(f"{name} gave no result: {error!r}") from error


def in_turns[T](contestants: Sequence[T], rounds: int) -> list[T]:
    """Each round starts with the next contestant, so that none always follows the same one."""
    count = len(contestants)
    return [contestants[(first + place) % count] for first in range(rounds) for place in range(count)]
