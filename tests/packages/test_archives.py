"""The archives of `./dev pack`: the command, and the CMake package for C and C++."""

import json
import os
import re
import shutil
import subprocess

import numpy as np
import onnxruntime
import pytest
from parity import ROOT
from user import CMAKE, DIST, VERSION, assert_finds_squares, run, save_detector, wine

EXAMPLE = ROOT / "examples" / "cmake"
MODEL = ROOT / "dotnet" / "samples" / "Demo" / "assets" / "defects.onnx"


def unpacked(factory, platform, extension):
    folder = factory.mktemp(platform) / "已 解压"
    shutil.unpack_archive(
        DIST / f"kiln-{VERSION}-{platform}.{extension}", folder, **({} if extension == "zip" else {"filter": "data"})
    )
    return folder / f"kiln-{VERSION}-{platform}"


@pytest.fixture(scope="module")
def linux(tmp_path_factory):
    return unpacked(tmp_path_factory, "linux-x64", "tar.gz")


@pytest.fixture(scope="module")
def windows(tmp_path_factory):
    return unpacked(tmp_path_factory, "win-x64", "zip")


def assert_examples_run(folder, start):
    pixels = np.random.default_rng(0).random((1, 3, 48, 80), np.float32)
    np.save(folder / "input.npy", pixels)
    [expected] = onnxruntime.InferenceSession(MODEL).run(None, {"image": pixels})
    for program in ("run_c", "run_cpp"):
        start(f"build/{program}", str(MODEL), "input.npy", f"{program}.npy")
        # With a GPU, the default precision is TF32.
        assert np.linalg.norm(np.load(folder / f"{program}.npy") - expected) < 1e-2 * np.linalg.norm(expected)


def build_examples(folder, *options, **variables):
    run(CMAKE, "-S", EXAMPLE, "-B", "build", *options, folder=folder, **variables)
    run(CMAKE, "--build", "build", folder=folder, **variables)


def test_the_command_detects_and_compiles(linux, tmp_path):
    save_detector(tmp_path)
    kiln = linux / "bin" / "kiln"
    assert_finds_squares(
        run(kiln, "predict", "squares.onnx", "squares.png", "--device", "cpu", "--json", folder=tmp_path)
    )
    build = ["build", "squares.onnx", "-o", "squares.kiln", "--device", "cpu", "--target", "sm_86", "--json"]
    assert json.loads(run(kiln, *build, folder=tmp_path))["targets"] == ["sm_86"]


def test_the_command_detects_and_compiles_under_wine(windows, tmp_path):
    save_detector(tmp_path)
    kiln = windows / "bin" / "kiln.exe"
    assert_finds_squares(wine(kiln, "predict", "squares.onnx", "squares.png", "--json", folder=tmp_path))
    build = ["build", "squares.onnx", "-o", "squares.kiln", "--target", "sm_86", "--cache-dir", "cache", "--json"]
    assert json.loads(wine(kiln, *build, folder=tmp_path))["targets"] == ["sm_86"]


def test_the_library_exports_the_api_and_needs_only_glibc(linux, tmp_path):
    library = linux / "lib" / "libkiln.so"
    exported = set(run("nm", "--dynamic", "--defined-only", "--just-symbols", library, folder=tmp_path).split())
    headers = "".join(path.read_text() for path in (linux / "include" / "kiln").glob("*.h"))
    assert exported == set(re.findall(r"^KILN_API [^(]*?(\w+)\(", headers, re.MULTILINE))

    for binary in (library, linux / "bin" / "kiln"):
        dynamic = run("objdump", "--private-headers", binary, folder=tmp_path)
        glibc = {"libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0", "ld-linux-x86-64.so.2"}
        assert set(re.findall(r"NEEDED +(\S+)", dynamic)) <= glibc | {"libkiln.so"}
        assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", dynamic))) <= 28
        [search_path] = re.findall(r"R(?:UN)?PATH +(\S+)", dynamic)
        assert all(folder.startswith("$ORIGIN") for folder in search_path.split(":"))


def test_the_notices_are_there(linux, windows):
    expected = {path.name for path in (ROOT / "packaging" / "licenses").iterdir()} | {"nvrtc.txt"}
    for prefix in (linux, windows):
        assert {path.name for path in (prefix / "share/doc/kiln").iterdir()} == {"LICENSE", "NOTICE", "licenses"}
        assert {path.name for path in (prefix / "share/doc/kiln/licenses").iterdir()} == expected


def test_nvrtc_is_beside_the_library(linux):
    """Compiling does not show this, since the loader's path may hold a CUDA toolkit."""
    assert {"libnvrtc.so.13", "libnvrtc-builtins.so.13.0"} <= {path.name for path in (linux / "lib").iterdir()}


def test_the_triton_backend_finds_its_own_library(tmp_path):
    name = f"kiln-triton-{VERSION}-linux-x64"
    shutil.unpack_archive(DIST / f"{name}.tar.gz", tmp_path, filter="data")
    backend = tmp_path / name / "kiln"
    assert f"=> {backend / 'libkiln.so'} " in run("ldd", backend / "libtriton_kiln.so", folder=tmp_path)


def test_find_package(linux, tmp_path):
    build_examples(tmp_path, f"-DCMAKE_PREFIX_PATH={linux}")
    assert_examples_run(tmp_path, lambda *command: run(*command, folder=tmp_path))


def test_find_package_for_windows(windows, tmp_path):
    compilers = ["-DCMAKE_C_COMPILER=x86_64-w64-mingw32-gcc-posix", "-DCMAKE_CXX_COMPILER=x86_64-w64-mingw32-g++-posix"]
    options = ["-DCMAKE_SYSTEM_NAME=Windows", "-DCMAKE_EXE_LINKER_FLAGS=-static", f"-DCMAKE_PREFIX_PATH={windows}"]
    build_examples(tmp_path, *compilers, *options)
    assert_examples_run(tmp_path, lambda program, *rest: wine(f"{program}.exe", *rest, folder=tmp_path))


def test_fetch_content(tmp_path):
    """The repository is made from the working tree, so that changes count before they are committed."""
    git = ["git", f"--git-dir={tmp_path / 'kiln.git'}", f"--work-tree={ROOT}"]
    subprocess.run(["git", "init", "--quiet", "--bare", "--initial-branch=main", tmp_path / "kiln.git"], check=True)
    files = subprocess.check_output(["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"], cwd=ROOT)
    subprocess.run([*git, "update-index", "--add", "--remove", "-z", "--stdin"], cwd=ROOT, input=files, check=True)
    run(*git, "-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "--message=Kiln", folder=tmp_path)

    # It shares the toolchain and the compiler's cache, or it would take minutes.
    caches = {name: os.environ[name] for name in ("HOME", "XDG_CACHE_HOME", "KILN_DEV_CACHE") if name in os.environ}
    build_examples(tmp_path, f"-DKILN_REPOSITORY={(tmp_path / 'kiln.git').as_uri()}", **caches)
    assert_examples_run(tmp_path, lambda *command: run(*command, folder=tmp_path))
