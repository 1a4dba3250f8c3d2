"""The NuGet packages of `./dev pack`, added to new projects in empty folders."""

import json
import re
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
import vision_reference
from detections import Detection, assert_same
from parity import ROOT, shared_file
from user import DIST, SQUARES, VERSION, run, save_detector, wine

DETECT = """\
using System;
using Kiln;

var options = new PredictorOptions { Device = Device.Cpu };
if (args[0].Contains("yolox")) options.Preset = Preset.Yolox;
if (args.Length > 2) options.Targets.Add(args[2]);
using var detector = Detector.Load(args[0], options);
using var image = Image.Load(args[1]);
foreach (var d in detector.Detect(image))
    Console.WriteLine(FormattableString.Invariant($"{d.Label}|{d.ClassId}|{d.Score}|[{d.Box.X1},{d.Box.Y1},{d.Box.X2},{d.Box.Y2}]"));
"""
OUTPUT = Path("bin/Debug/net8.0")
MONO_REFERENCES = Path("/usr/lib/mono/4.7.2-api")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Its only feed is dist/, and it has no package of this version from an earlier run."""
    folder = tmp_path_factory.mktemp("home")
    run("dotnet", "nuget", "add", "source", DIST, "--name", "kiln", folder=folder)
    run("dotnet", "nuget", "remove", "source", "nuget.org", folder=folder)
    return folder


def dotnet(home, folder, *arguments, succeeds=True):
    quick = ["--disable-build-servers"] if arguments[0] in ("build", "publish") else []
    return run("dotnet", *arguments, *quick, folder=folder, succeeds=succeeds, HOME=home)


def new_app(home, name, package):
    folder = home / name
    folder.mkdir()
    dotnet(home, folder, "new", "console", "--name", "App", "--output", ".", "--no-restore")
    dotnet(home, folder, "add", "package", package)
    (folder / "Program.cs").write_text(DETECT)
    save_detector(folder)
    dotnet(home, folder, "build")
    return folder


@pytest.fixture(scope="module")
def app(home):
    return new_app(home, "检测 程序", "Kiln.Inference")


@pytest.fixture(scope="module")
def gpu_app(home):
    return new_app(home, "显卡 程序", "Kiln.Inference.Gpu")


def on_linux(folder, *arguments):
    return run(OUTPUT / "App", *arguments, folder=folder)


def under_wine(folder, *arguments):
    return wine("dotnet", OUTPUT / "App.dll", *arguments, folder=folder)


every_system = pytest.mark.parametrize("start", [on_linux, under_wine])


def rows(output):
    return [line.split("|") for line in output.splitlines()]


def assert_squares(output):
    assert [(label, round(float(score), 2), json.loads(box)) for label, _, score, box in rows(output)] == SQUARES


def test_the_main_package_is_whole_and_small():
    package = DIST / f"Kiln.Inference.{VERSION}.nupkg"
    assert package.stat().st_size < 25_000_000
    expected = {
        "LICENSE",
        "NOTICE",
        "README.md",
        "runtimes/linux-x64/native/libkiln.so",
        "runtimes/win-x64/native/kiln.dll",
    }
    expected |= {
        f"lib/{target}/Kiln.Inference.{kind}" for target in ("net8.0", "netstandard2.0") for kind in ("dll", "xml")
    }
    expected |= {f"licenses/{path.name}" for path in (ROOT / "packaging" / "licenses").iterdir()}
    with zipfile.ZipFile(package) as archive:
        assert expected <= set(archive.namelist())
        assert "<dependency " not in archive.read("Kiln.Inference.nuspec").decode()


@every_system
def test_a_new_program_detects(app, start):
    assert_squares(start(app, "squares.onnx", "squares.png"))


@every_system
def test_it_finds_what_onnx_runtime_finds(app, start):
    model, photo = shared_file("models/yolox_nano.onnx"), shared_file("images/bus.jpg")
    output = start(app, shutil.copy(model, app), shutil.copy(photo, app))
    found = [Detection(int(label), float(score), np.array(json.loads(box))) for _, label, score, box in rows(output)]
    assert found
    assert_same(found, vision_reference.yolox(model, photo), 0.25)


@every_system
def test_the_gpu_package_compiles_kernels(gpu_app, start):
    assert_squares(start(gpu_app, "squares.onnx", "squares.png", "sm_86"))


def test_without_nvrtc_the_error_names_the_gpu_package(app, tmp_path):
    command = [OUTPUT / "App", "squares.onnx", "squares.png", "sm_86"]
    assert "add the package Kiln.Inference.Gpu" in run(*command, folder=app, succeeds=False, KILN_NVRTC=tmp_path)


def test_publishing_for_one_system_leaves_out_the_other(home, gpu_app):
    dotnet(home, gpu_app, "publish", "--runtime", "linux-x64", "--no-self-contained", "--output", "out")
    native = {path.name for path in (gpu_app / "out").rglob("*") if re.search("^(lib)?(kiln|nvrtc)", path.name)}
    assert native == {"libkiln.so", "libnvrtc.so.13", "libnvrtc-builtins.so.13.0"}
    assert_squares(run("out/App", "squares.onnx", "squares.png", "sm_86", folder=gpu_app))


def test_a_processor_with_no_native_library_gets_a_warning(home, app):
    options = ["--runtime", "linux-arm64", "--no-self-contained", "-p:UseAppHost=false"]
    assert "Kiln has no native library for linux-arm64" in dotnet(home, app, "build", *options)


@pytest.mark.parametrize(
    ("release", "abi", "refuses", "words"),
    [("0.0.9", 1000, 0, "too old"), (VERSION, 1, 0, "too old"), ("99.0.0", 1000, 1, "refuses it: its reason")],
)
def test_a_native_library_that_does_not_fit_is_named(app, tmp_path, release, abi, refuses, words):
    shutil.copytree(app / OUTPUT, tmp_path / "copy")
    (tmp_path / "other.c").write_text(f"""
        #include <kiln/kiln.h>
        void kiln_version(kiln_string* text) {{ *text = (kiln_string){{"{release}", {len(release)}}}; }}
        void kiln_last_error(kiln_string* text) {{ *text = (kiln_string){{"its reason", 10}}; }}
        int32_t kiln_abi_version(void) {{ return {abi}; }}
        kiln_status kiln_require_abi(int32_t version) {{ return {refuses}; }}""")
    library = "copy/runtimes/linux-x64/native/libkiln.so"
    run("cc", "-shared", "-fPIC", f"-I{ROOT / 'include'}", "other.c", "-o", library, folder=tmp_path)
    output = run("copy/App", "squares.onnx", "squares.png", folder=tmp_path, succeeds=False)
    assert f"Kiln.Inference.dll is from release {VERSION} " in output
    assert f"libkiln.so from {release} (ABI {abi})" in output
    assert words in output


def test_net_framework(home):
    folder = home / "framework"
    folder.mkdir()
    (folder / "App.csproj").write_text(f"""<Project Sdk="Microsoft.NET.Sdk">
      <PropertyGroup>
        <OutputType>Exe</OutputType>
        <TargetFramework>net472</TargetFramework>
        <LangVersion>12</LangVersion>
        <TreatWarningsAsErrors>true</TreatWarningsAsErrors>
        <SignAssembly>true</SignAssembly>
        <AssemblyOriginatorKeyFile>{ROOT}/dotnet/src/Kiln.snk</AssemblyOriginatorKeyFile>
        <FrameworkPathOverride>{MONO_REFERENCES}</FrameworkPathOverride>
        <AutomaticallyUseReferenceAssemblyPackages>false</AutomaticallyUseReferenceAssemblyPackages>
      </PropertyGroup>
      <ItemGroup>
        <PackageReference Include="Kiln.Inference.Gpu" Version="{VERSION}" />
        <Reference Include="{MONO_REFERENCES}/Facades/netstandard.dll" Private="false" />
      </ItemGroup>
    </Project>""")
    (folder / "Program.cs").write_text(DETECT)
    save_detector(folder)
    assert "needs a 64-bit process" in dotnet(home, folder, "build", "-p:Prefer32Bit=true", succeeds=False)

    dotnet(home, folder, "build")
    output = folder / "bin" / "Debug" / "net472"
    assert {"kiln.dll", "nvrtc64_130_0.dll", "nvrtc-builtins64_130.dll"} <= {path.name for path in output.iterdir()}
    assert_squares(run("mono", output / "App.exe", "squares.onnx", "squares.png", "sm_86", folder=folder))
