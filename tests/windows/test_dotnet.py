"""The C# tests and samples on .NET for Windows, with the native libraries where a NuGet package puts them."""

import json
import os
import re
import shutil
from pathlib import Path
from typing import Any

import pytest
from parity import ROOT
from PIL import Image
from wine import BIN, DOTNET_OUTPUT, Result, add_nvrtc, wine

NATIVE = "runtimes/win-x64/native"


def dotnet(project: str, *arguments: Any, **variables: Any) -> Result:
    folder = Path("程序")
    shutil.copytree(DOTNET_OUTPUT / project / "release", folder, ignore=shutil.ignore_patterns("*.so", "*.so.*"))
    (folder / NATIVE).mkdir(parents=True)
    shutil.copy(BIN / "kiln.dll", folder / NATIVE)
    add_nvrtc(folder / NATIVE)
    for path in folder.glob("*.deps.json"):
        manifest = json.loads(path.read_text())
        libraries = manifest["targets"][manifest["runtimeTarget"]["name"]]
        [kiln] = [library for name, library in libraries.items() if name.startswith("Kiln.Inference/")]
        kiln["runtimeTargets"] = {f"{NATIVE}/kiln.dll": {"rid": "win-x64", "assetType": "native"}}
        path.write_text(json.dumps(manifest))
    return wine(Path(os.environ["KILN_WINDOWS_DOTNET"]), folder / f"{project}.dll", *arguments, **variables)


def cases(suites: str) -> list[str]:
    sources = (ROOT / "dotnet/tests/Kiln.Tests").glob(f"{suites}Tests.cs")
    return [
        f"{path.stem}.{name}" for path in sources for name in re.findall(r"public static void (\w+)", path.read_text())
    ]


def test_the_suite() -> None:
    # Checking the heap would more than double its time.
    output = dotnet("Kiln.Tests", WINEDEBUG="-all").stdout
    skipped = dict(re.findall(r"^skip (\S+): (.*)", output, re.MULTILINE))
    assert {*re.findall(r"^ok +(\S+)", output, re.MULTILINE), *skipped} == set(cases("*"))
    assert all(re.search("GPU|NVIDIA driver|Linux|KILN_SHARED", reason) for reason in skipped.values()), skipped


def test_threads_and_lifetimes_leave_the_heap_sound() -> None:
    names = [*cases("System"), *cases("Async"), *cases("Lifetime")]
    assert len(re.findall("^ok ", dotnet("Kiln.Tests.NetStandard", *names).stdout, re.MULTILINE)) == len(names)


def test_the_demo() -> None:
    assert "Defects: " in dotnet("Demo", "图片.png", "结果/标记.png").stdout
    assert Image.open("结果/标记.png").size == Image.open("图片.png").size


@pytest.mark.parametrize(
    "sample",
    [
        "Bindings",
        "CallbackLifecycle",
        "Classification",
        "DynamicShapes",
        "OnnxBuildAndRun",
        "RefittedPlan",
        "RuntimeCompilation",
        "Training",
    ],
)
def test_a_sample_checks_itself(sample: str) -> None:
    assert dotnet(sample).stdout.splitlines()[-1] == "passed"
