"""Runs the cross-built programs under Wine, which `./dev test windows` has set up."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

from parity import KILN, ROOT

BIN = ROOT / "build/windows/bin"
ASSETS = ROOT / "dotnet/samples/Demo/assets"
DOTNET_OUTPUT = ROOT / "build/dotnet/bin"

# Wine then fills freed memory with a pattern, and reports each bad pointer that it is given.
CHECK_HEAP = "-all,warn+heap,err+heap"

Result = subprocess.CompletedProcess[str]


def run(command: list[Any], status: int = 0, **variables: Any) -> Result:
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    result = subprocess.run(
        list(map(str, command)), capture_output=True, encoding="utf-8", errors="replace", env=environment, timeout=600
    )
    assert result.returncode == status, result.stdout[-8000:] + result.stderr[-4000:]
    return result


def wine(program: Path, *arguments: Any, status: int = 0, **variables: Any) -> Result:
    result = run(["wine", program, *arguments], status, **({"WINEDEBUG": CHECK_HEAP} | variables))
    assert ":heap:" not in result.stderr, result.stderr[-4000:]
    return result


def kiln(*arguments: Any, status: int = 0, **variables: Any) -> Result:
    return wine(BIN / "kiln.exe", *arguments, status=status, **variables)


def linux_kiln(*arguments: Any, status: int = 0, **variables: Any) -> Result:
    return run([KILN, *arguments], status, **variables)


def json_lines(result: Result) -> list[Any]:
    return [json.loads(line) for line in result.stdout.splitlines()]


def windows_path(path: Path) -> str:
    return "Z:" + str(path.absolute()).replace("/", "\\")


def add_nvrtc(folder: Path) -> None:
    for library in Path(os.environ["KILN_WINDOWS_NVRTC"]).glob("*.dll"):
        (folder / library.name).symlink_to(library)
