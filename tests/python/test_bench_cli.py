"""`kiln bench` and `kiln trtexec`: what they run, count and write. No test depends on how fast that is."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from command import A, B, assert_refused, expected, kiln, kiln_json, save_model, workspace

__all__ = ["workspace"]

QUICK = "--warmUp=0 --duration=0"


def read_json(path: str) -> Any:
    return json.loads(Path(path).read_text(encoding="utf-8"))


def trtexec_on(device: str) -> str:
    return f"trtexec --device={'cpu' if device == 'cpu' else 0}"


@pytest.mark.parametrize("transfers", ["off", "on", "pageable"])
def test_streams_run_side_by_side(device: str, transfers: str) -> None:
    options = f"--streams 3 --transfers {transfers} --warmup 2 --runs 20 --percentiles 99.9,25 --layers --trace t.json"
    report = kiln_json(f"bench model.onnx --device {device} {options}")
    assert (report["streams"], report["warmup"], report["runs"]) == (3, 6, 60)
    assert report["transfers"] == {"on": "pinned" if device == "cuda" else "pageable"}.get(transfers, transfers)
    assert report["runs_per_second"] == pytest.approx(60 / report["seconds"])

    events = read_json("t.json")["traceEvents"]
    runs = [event for event in events if event.get("cat") == "run"]
    assert Counter(run["tid"] for run in runs) == {0: 20, 1: 20, 2: 20}
    times = np.sort([run["dur"] / 1000 for run in runs])
    assert times[0] > 0
    wanted = {"median": np.median(times), "p25": times[14], "p99": times[59], "p99.9": times[59]}
    wanted |= {"max": times[59], "min": times[0], "mean": times.mean()}
    assert report["latency_ms"] == pytest.approx(wanted, abs=1e-6)

    names = [layer["name"] for layer in report["layers"]]
    assert len(names) > 1
    assert [event["name"] for event in events if event.get("cat") == "layer"] == names * 20
    assert sum(layer["share"] for layer in report["layers"]) == pytest.approx(1)


def test_idle_gaps_and_a_duration(device: str) -> None:
    report = kiln_json(f"bench model.onnx --device {device} --idle 20 --warmup 0 --runs 4 --trace t.json")
    starts = [event["ts"] for event in read_json("t.json")["traceEvents"] if event.get("cat") == "run"]
    assert (report["idle_ms"], len(starts)) == (20, 4)
    assert min(np.diff(starts)) >= 19_000
    assert kiln_json(f"bench model.onnx --device {device} --duration 0.05")["seconds"] >= 0.05
    text = kiln(f"bench model.onnx --device {device} --streams 2 --runs 2 --layers").stdout
    for part in ("Streams", "Latency, p95", "Throughput", "Median (ms)"):
        assert part in text


def test_streams_serve_an_input_that_decides_a_shape(device: str) -> None:
    save_model("fill.onnx", "g (int64[2] shape) => (float[h, w] y) { y = ConstantOfShape(shape) }")
    np.save("shape.npy", np.array([3, 4]))
    assert kiln_json(f"bench fill.onnx --device {device} --input shape.npy --streams 2 --runs 2")["runs"] == 4


def test_a_fault_in_a_stream_is_reported(device: str) -> None:
    save_model("pick.onnx", "g (float[3] x, int64[1] i) => (float[1] y) { y = Gather(x, i) }")
    np.save("i.npy", np.array([7]))
    assert_refused(f"bench pick.onnx --device {device} --input i=i.npy --streams 2 --warmup 1 --runs 2", "out of range")


@pytest.mark.parametrize(
    "option",
    ["--streams 0", "--transfers yes", "--idle -1", "--duration nan", "--percentiles 101", "--trace absent/t.json"],
)
def test_bad_bench_options(option: str) -> None:
    name, value = option.split()
    assert_refused(f"bench model.onnx {option}", value if name == "--trace" else name)


def test_a_trace_does_not_replace_the_model() -> None:
    assert_refused("bench model.onnx --trace model.onnx", "would replace")


def test_trtexec_builds_loads_and_exports(device: str) -> None:
    shapes = "--minShapes=a:1x3,b:1x5 --optShapes=a:4x3,b:4x5 --maxShapes=\"'a':8x3,b:8x5\""
    build = f"--onnx=model.onnx --saveEngine=m.trt --noTF32 --builderOptimizationLevel=0 {shapes} --skipInference"
    assert "Throughput" not in kiln(f"{trtexec_on(device)} {build}").stdout
    plan = kiln_json(f"inspect m.trt --device {device}")
    assert (plan["precision"], plan["optimization_level"], plan["profiles"][0][0]["max"]) == ("fp32", 0, [8, 3])

    A.tofile("a:1.bin")
    B.tofile("b.bin")
    result = kiln(
        f"{trtexec_on(device)} --loadEngine=m.trt --shapes=a:2x3 --loadInputs=\"'b':b.bin,a:a:1.bin\" {QUICK}"
        " --iterations=6 --infStreams=2 --avgRuns=4 --percentile=50,99.5 --dumpOutput --dumpProfile --dumpLayerInfo"
        " --exportOutput=o.json --exportProfile=p.json --exportTimes=t.json --exportLayerInfo=l.json"
    )
    assert result.stderr == ""
    output = read_json("o.json")[0]
    assert (output["name"], output["dimensions"]) == ("y", "2x5")
    np.testing.assert_allclose(output["values"], expected().ravel(), atol=1e-5)

    count, *layers = read_json("p.json")
    assert count == {"count": 6}
    assert [layer["name"] for layer in layers] == [layer["Name"] for layer in read_json("l.json")["Layers"]]
    assert sum(layer["percentage"] for layer in layers) == pytest.approx(100)
    assert layers[0]["timeMs"] == pytest.approx(6 * layers[0]["averageMs"])

    times = read_json("t.json")
    assert len(times) == 12
    for run in times:
        assert run["latencyMs"] == pytest.approx(run["h2dMs"] + run["computeMs"] + run["d2hMs"])
        assert run["endComputeMs"] - run["startComputeMs"] == pytest.approx(run["computeMs"])
        assert (run["h2dMs"] > 0, run["d2hMs"] > 0) == (device == "cuda", device == "cuda")
    mean = re.search(r"GPU Compute Time: min .* mean = (\S+) ms, .* percentile\(99.5%\) = ", result.stdout)
    assert float(mean[1]) == pytest.approx(np.mean([run["computeMs"] for run in times]), rel=1e-4)
    assert result.stdout.count("Average on 4 runs") == 3
    for part in (" qps\n", "y: (2x5)", "Profile (6 iterations)", "Bindings:\na\nb\ny\ntop\n", "\n&&&& PASSED"):
        assert part in result.stdout


def test_trtexec_says_what_has_no_effect(device: str) -> None:
    idle = "--calib=c.cache --precisionConstraints=obey --memPoolSize=workspace:1 --workspace=1 --useCudaGraph --refit"
    used = "--fp16 --timingCacheFile=t.cache --noDataTransfers --idleTime=1 --verbose --saveEngine=m.trt"
    notices = kiln(f"{trtexec_on(device)} --onnx=model.onnx {QUICK} {idle} {used} --exportTimes=t.json").stderr
    silent = {flag.split("=")[0] for flag in idle.split()}
    if device == "cpu":
        silent |= {"--timingCacheFile", "--noDataTransfers"}
    assert set(re.findall(r"kiln: (\S+) has no effect: ", notices)) == silent
    assert "kiln: building 'model.onnx'" in notices
    assert [run["h2dMs"] for run in read_json("t.json")] == [0] * 10
    assert kiln_json("inspect m.trt --device cpu")["requested_precision"] == "fp16"

    notices = kiln(f"{trtexec_on(device)} --loadEngine=m.trt --noTF32 --skipInference --dumpOutput").stderr
    assert re.findall(r"kiln: (\S+) has no effect: ", notices) == ["--noTF32", "--dumpOutput"]


def test_trtexec_exports_every_half_exactly() -> None:
    save_model("same.onnx", "g (float16[65536] x) => (float16[65536] y) { y = Identity(x) }")
    halves = np.arange(65536, dtype=np.uint16).view(np.float16)
    halves.tofile("x.bin")
    kiln(f"trtexec --device=cpu --onnx=same.onnx --loadInputs=x:x.bin {QUICK} --exportOutput=o.json")
    values = np.array(read_json("o.json")[0]["values"], dtype=np.float32)
    np.testing.assert_array_equal(values, np.where(np.isfinite(halves), halves, np.nan))


@pytest.mark.parametrize(
    ("flags", "word"),
    [
        ("", "--loadEngine"),
        ("--onnx model.onnx", "--onnx=FILE"),
        ("--onnx=model.onnx --fast", "--fast"),
        ("--onnx=model.onnx --fp16=1", "takes no value"),
        ("--onnx=model.onnx --device=gpu", "--device"),
        ("--onnx=model.onnx --shapes=2x3", "a:1x3x256x256"),
        ("--onnx=model.onnx --shapes=image:2x3", "'image'"),
        ("--onnx=model.onnx --builderOptimizationLevel=6", "0 to 5"),
        ("--onnx=model.onnx --infStreams=0", "--infStreams"),
        ("--onnx=model.onnx --loadInputs=c:a.npy", "--loadInputs"),
        ("--onnx=model.onnx --loadInputs=a:a.npy", "needs 12"),
        ("--onnx=model.onnx --loadInputs=a:absent", "'absent'"),
        ("--onnx=model.onnx --exportTimes=absent/t.json", "absent/t.json"),
        ("--onnx=model.onnx --saveEngine=model.onnx", "would replace"),
        ("--onnx=model.onnx --exportProfile=./model.onnx", "would replace"),
        ("--onnx=model.onnx --saveEngine=plan --exportTimes=plan", "would replace"),
        ("--onnx=model.onnx --timingCacheFile=absent/times", "its folder does not exist"),
        ("--loadEngine=nvidia.trt", "is a TensorRT engine"),
    ],
)
def test_bad_trtexec_flags(flags: str, word: str) -> None:
    Path("nvidia.trt").write_bytes(b"ftrt" + bytes(100))
    assert_refused(f"trtexec --device=cpu {flags}", word)


def test_trtexec_help() -> None:
    assert "--loadInputs=" in kiln("trtexec --help").stdout
    assert "trtexec" in kiln("--help").stdout
