"""The C# sample `Training`, as the test `dotnet.build` built it, against ONNX Runtime."""

import subprocess
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

ROOT = Path(__file__).resolve().parents[2]
SAMPLE = ROOT / "build" / "dotnet" / "bin" / "Training" / "release" / "Training.dll"


@pytest.mark.skipif(not SAMPLE.exists(), reason="build the sample first: ./dev test ctest -R dotnet.build")
def test_onnx_runtime_gives_the_digits_models_logits(tmp_path: Path, report: Callable[[str], None]) -> None:
    command = [ROOT / "dev", "exec", "dotnet", SAMPLE, "--out", "digits.onnx", "--logits", "logits.npy"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    onnx.checker.check_model(tmp_path / "digits.onnx", full_check=True)

    table = np.loadtxt(SAMPLE.with_name("digits.csv.gz"), np.float32, delimiter=",")
    session = onnxruntime.InferenceSession(tmp_path / "digits.onnx", providers=["CPUExecutionProvider"])
    assert [port.shape for port in session.get_inputs() + session.get_outputs()] == [["N", 64], ["N", 10]]
    [logits] = session.run(None, {"pixels": table[:, :64] / 16})
    error = np.abs(logits - np.load(tmp_path / "logits.npy")).max()
    accuracy = (logits.argmax(1) == table[:, 64])[::5].mean()
    report(f"largest difference {error:.1e}, and {accuracy:.1%} of held-out digits are right")
    assert error < 1e-4
    assert accuracy >= 0.96
