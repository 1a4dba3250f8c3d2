"""The `kiln` command as its users meet it: output, messages and exit status. Every test hides the GPUs."""

import json
import os
import pty
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest

KILN = Path(os.environ.get("KILN", Path(__file__).parents[2] / "build/bin/kiln")).resolve()
NO_GPU = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}

A = np.arange(6, dtype=np.float32).reshape(2, 3)
B = np.array([10, 20, 30], dtype=np.float32)
INPUTS = "--input a=a.npy --input b=b.npy"


def save_model(path: str, graph: str) -> None:
    header = '<ir_version: 8, opset_import: ["" : 17], metadata_props: ["author" : "Ada"]>'
    onnx.save(onnx.parser.parse_model(f"{header} {graph}"), path)


@pytest.fixture(autouse=True)
def workspace(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    save_model(
        "model.onnx",
        """g (float[batch, 3] a, float[3] b) => (float[batch, 3] total, float[batch, 3] difference) {
            total = Add(a, b)
            difference = Sub(a, b)
        }""",
    )
    np.save("a.npy", A)
    np.save("b.npy", B)


def kiln(arguments: str, status: int = 0, program: Path = KILN) -> subprocess.CompletedProcess[str]:
    command = [program, *shlex.split(arguments)]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", env=NO_GPU, timeout=120)
    assert result.returncode == status, result.stderr
    return result


def assert_fails(arguments: str, status: int, *words: str) -> str:
    result = kiln(arguments, status)
    assert result.stdout == ""
    assert result.stderr.startswith("kiln: error: ")
    assert result.stderr.count("\n") == 1, result.stderr
    for word in words:
        assert word in result.stderr
    assert not Path("out").exists()
    return result.stderr


def assert_outputs(folder: str, a: np.ndarray = A, b: np.ndarray = B) -> None:
    np.testing.assert_array_equal(np.load(f"{folder}/output_0.npy"), a + b, strict=True)
    np.testing.assert_array_equal(np.load(f"{folder}/output_1.npy"), a - b, strict=True)


@pytest.mark.parametrize(
    "inputs",
    [INPUTS, "--input b=b.npy a=a.npy", "--input a.npy b.npy", f"{INPUTS} --shape a=7x3", f"{INPUTS} --threads 1"],
)
def test_run_writes_outputs_in_the_models_order(inputs: str) -> None:
    result = kiln(f"run model.onnx {inputs} --output-dir new/out")
    assert_outputs("new/out")
    assert sorted(os.listdir("new/out")) == ["output_0.npy", "output_1.npy"]
    assert result.stdout.splitlines()[1].split() == ["difference", "float32", "2x3", "new/out/output_1.npy"]


def test_run_reads_tensor_protos() -> None:
    onnx.save_tensor(onnx.numpy_helper.from_array(A), "a.pb")
    kiln("run model.onnx --input a=a.pb b=b.npy --output-dir out")
    assert_outputs("out")


def test_paths_need_not_be_ascii() -> None:
    os.rename("model.onnx", "modèle 模型.onnx")
    os.rename("a.npy", "größe=2.npy")
    result = kiln("run 'modèle 模型.onnx' --input a=größe=2.npy b=b.npy --output-dir résultats --json")
    assert_outputs("résultats")
    assert json.loads(result.stdout)["outputs"][0]["file"] == "résultats/output_0.npy"


def test_auto_says_what_it_chose_and_why() -> None:
    prefix, _, reason = kiln("inspect model.onnx").stderr.partition("): ")
    assert prefix.startswith("kiln: chose cpu")
    assert reason.strip()
    assert kiln("inspect model.onnx --device cpu").stderr == ""


def test_says_when_the_precision_is_not_the_one_asked_for() -> None:
    result = kiln("inspect model.onnx --device cpu --precision tf32 --json")
    assert json.loads(result.stdout)["precision"] == "fp32"
    assert "used fp32" in result.stderr
    assert "tf32" in result.stderr


def test_progress_is_drawn_only_on_a_terminal() -> None:
    reader, terminal = pty.openpty()
    with open(reader, "rb", buffering=0) as screen:
        command = [KILN, "inspect", "model.onnx", "--device", "cpu", "--json"]
        result = subprocess.run(command, stdout=subprocess.PIPE, stderr=terminal, env=NO_GPU, timeout=120, check=True)
        os.write(terminal, b"end")
        drawn = b""
        while not drawn.endswith(b"end"):
            drawn += screen.read(4096)
        os.close(terminal)
    assert drawn.startswith(b"\r[")
    assert drawn.endswith(b" \rend"), "the bar is erased"
    assert json.loads(result.stdout)["device"] == "cpu"


def test_bench_reports_latency() -> None:
    report = json.loads(kiln("bench model.onnx --shape a=64x3 --warmup 2 --runs 11 --json").stdout)
    assert (report["device"], report["precision"], report["warmup"], report["runs"]) == ("cpu", "fp32", 2, 11)
    assert [given["shape"] for given in report["inputs"]] == [[64, 3], [3]]
    latency = report["latency_ms"]
    assert 0 < latency["min"] <= latency["median"] <= latency["p99"] <= latency["max"]
    assert "Latency, median" in kiln("bench model.onnx").stdout


def test_bench_saves_what_it_ran() -> None:
    kiln("bench model.onnx --input a=a.npy --runs 1 --output-dir out")
    assert sorted(os.listdir("out")) == ["input_1.npy", "output_0.npy", "output_1.npy"]
    assert_outputs("out", b=np.load("out/input_1.npy"))


@pytest.mark.parametrize(
    ("element", "least", "most"),
    [("float", 2**-12, 1), ("float16", 2**-12, 1), ("double", 2**-12, 1), ("uint8", 1, 127), ("int64", 0, 1)],
)
def test_bench_generates_the_same_varied_inputs_each_time(element: str, least: float, most: float) -> None:
    save_model("cast.onnx", f"g ({element}[256] x) => (float[256] y) {{ y = Cast<to = 1>(x) }}")
    for folder in ("first", "second"):
        kiln(f"bench cast.onnx --runs 1 --output-dir {folder}")
    values = np.load("first/input_0.npy")
    assert least <= values.min() < most / 4
    assert most * 0.75 < values.max() <= most
    np.testing.assert_array_equal(values, np.load("second/input_0.npy"))


def test_inspect_describes_the_model() -> None:
    report = json.loads(kiln("inspect model.onnx --shape a=4x3 --json").stdout)
    assert report["inputs"][0] == {"name": "a", "type": "float32", "shape": ["batch", 3], "opt_shape": [4, 3]}
    assert [output["name"] for output in report["outputs"]] == ["total", "difference"]
    assert report["metadata"] == {"author": "Ada"}

    text = kiln("inspect model.onnx --shape a=4x3").stdout
    for expected in ("batch x 3", "tuned for 4x3", "Ada", report["layers"][0]["kernel"], "Activations"):
        assert expected in text


def test_doctor_gives_a_remedy_for_each_gap() -> None:
    report = json.loads(kiln("doctor --json", status=1).stdout)
    gaps = [check for check in report["checks"] if not check["ok"]]
    assert gaps
    assert not report["gpu_ready"]
    text = kiln("doctor", status=1).stdout
    for gap in gaps:
        assert f"To fix: {gap['remedy']}" in text


def test_version_and_help() -> None:
    assert kiln("--version").stdout.startswith("kiln 0.")
    assert "--output-dir" in kiln("run --help").stdout


def test_the_program_and_library_run_when_copied_alone() -> None:
    folder = Path("elsewhere").resolve()
    folder.mkdir()
    shutil.copy(KILN, folder)
    shutil.copy(KILN.parents[1] / "lib/libkiln.so", folder)
    kiln(f"run model.onnx {INPUTS} --output-dir out", program=folder / "kiln")
    assert_outputs("out")

    needed = subprocess.run(["ldd", folder / "kiln"], capture_output=True, text=True, check=True).stdout
    names = {Path(line.split()[0]).name.split(".so")[0] for line in needed.splitlines()}
    assert names <= {"libkiln", "libc", "libm", "libdl", "libpthread", "librt", "linux-vdso", "ld-linux-x86-64"}
    assert str(folder / "libkiln.so") in needed


@pytest.mark.parametrize("command", ["run --output-dir out", "bench --json", "inspect --json"])
class TestEveryCommandThatLoadsAModel:
    def test_missing_model(self, command: str) -> None:
        assert_fails(f"{command} absent-é.onnx", 2, "absent-é.onnx")

    def test_model_is_a_folder(self, command: str) -> None:
        os.mkdir("folder.onnx")
        assert_fails(f"{command} folder.onnx", 2, "folder.onnx")

    @pytest.mark.parametrize("content", [b"", b"These are notes.\n", b"\x89PNG\r\n\x1a\n" + bytes(64)])
    def test_not_onnx(self, command: str, content: bytes) -> None:
        Path("other.onnx").write_bytes(content)
        assert_fails(f"{command} other.onnx", 2, "other.onnx", "ONNX")

    def test_cuda_with_no_gpu(self, command: str) -> None:
        message = assert_fails(f"{command} model.onnx --device cuda", 3)
        assert "driver" in message or "GPU" in message, "which is missing depends on the machine"


def test_truncated_model() -> None:
    Path("half.onnx").write_bytes(Path("model.onnx").read_bytes()[:60])
    assert_fails("inspect half.onnx", 2, "half.onnx")


@pytest.mark.parametrize("command", ["run", "bench"])
@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("image", A, ["'image'", "'a'"]),
        ("a", A.astype(np.int64), ["'a'", "int64", "float32"]),
        ("a", np.zeros((2, 4), np.float32), ["'a'", "4", "3"]),
        ("a", np.zeros(3, np.float32), ["'a'"]),
    ],
    ids=["name", "type", "size", "rank"],
)
def test_wrong_input(command: str, name: str, value: np.ndarray, words: list[str]) -> None:
    np.save("wrong.npy", value)
    assert_fails(f"{command} model.onnx --input {name}=wrong.npy b=b.npy --output-dir out --json", 2, *words)


@pytest.mark.parametrize(
    ("inputs", "word"),
    [
        ("a=a.npy", "'b'"),
        ("a=a.npy a=a.npy b=b.npy", "'a'"),
        ("a.npy b.npy b.npy", "input"),
        ("a=absent.npy b=b.npy", "absent.npy"),
        ("a=model.onnx b=b.npy", "model.onnx"),
    ],
    ids=["omitted", "repeated", "extra", "missing file", "not a tensor"],
)
def test_wrong_input_list(inputs: str, word: str) -> None:
    assert_fails(f"run model.onnx --input {inputs} --output-dir out", 2, word)


@pytest.mark.parametrize(
    ("file", "words"), [("photo.png", ".npy and ONNX"), ("photo.npy", "signature"), ("photo.pb", "ONNX tensor: ")]
)
def test_input_is_an_image(file: str, words: str) -> None:
    Path(file).write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(64))
    assert_fails(f"run model.onnx --input a={file} b=b.npy --output-dir out", 2, f"'{file}'", words)


@pytest.mark.parametrize(
    ("shape", "status", "words"),
    [
        ("2000000000x2000000000", 2, ["at x,", "[2000000000, 2000000000]"]),
        ("2000000000x1", 2, ["at MatMul:outer,", "[2000000000, 2000000000]"]),
        ("100000000x100000000", 3, ["input 'x'", "40000000000000000 bytes", "[100000000, 100000000]"]),
        ("10000000x1", 3, ["activations", "bytes"]),
    ],
    ids=["input overflows", "activation overflows", "input", "activations"],
)
def test_huge_shape(shape: str, status: int, words: list[str]) -> None:
    graph = "g (float[h, w] x) => (float[1, 1] y) { t = Transpose(x) outer = MatMul(x, t) y = ReduceMax(outer) }"
    save_model("outer.onnx", graph)
    assert_fails(f"bench outer.onnx --shape x={shape}", status, *words)


def test_huge_output() -> None:
    save_model("fill.onnx", "g (int64[2] shape) => (float[h, w] y) { y = ConstantOfShape(shape) }")
    np.save("shape.npy", np.array([10**8, 10**8]))
    assert_fails("run fill.onnx --input shape.npy --output-dir out", 3, "output 'y'", "[100000000, 100000000]")


def test_output_folder_cannot_be_created() -> None:
    assert_fails(f"run model.onnx {INPUTS} --output-dir a.npy/out", 2, "a.npy/out")


def test_output_file_cannot_be_written() -> None:
    os.makedirs("taken/output_0.npy")
    assert_fails(f"run model.onnx {INPUTS} --output-dir taken", 2, "output_0.npy")
    assert os.listdir("taken") == ["output_0.npy"], "no partial file is left"


@pytest.mark.parametrize(
    ("arguments", "word"),
    [
        ("", "no command"),
        ("launch", "error: The following argument was not expected: launch"),
        ("inspect", "MODEL"),
        ("run model.onnx", "--output-dir"),
        ("inspect model.onnx --fast", "--fast"),
        ("inspect model.onnx --device gpu", "cuda:N"),
        ("inspect model.onnx --device cuda:-1", "cuda:-1"),
        ("inspect model.onnx --precision fp8", "fp16"),
        ("inspect model.onnx --threads -1", "--threads"),
        ("inspect model.onnx --optimization-level 3", "--optimization-level"),
        ("inspect model.onnx --shape a=2,3", "a=2,3"),
        ("inspect model.onnx --shape a=2x", "a=2x"),
        ("inspect model.onnx --shape image=2x3", "'image'"),
        ("bench model.onnx --runs 0", "--runs"),
    ],
)
def test_bad_usage(arguments: str, word: str) -> None:
    assert_fails(arguments, 2, word)
