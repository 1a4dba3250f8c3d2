"""Einsum, attention and the com.microsoft operators against ONNX Runtime, with fixed and with symbolic sizes."""

import subprocess
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import pytest
from fused_cases import FAMILIES, N, S, T, ms
from generated import Given, Node, Pack, data, op, weight
from onnx.reference import ReferenceEvaluator
from parity import CPU, KILN, TARGETS, Target, run_kiln
from test_operators import check_pack, checked_error

Q, K = data(N, 4, S, 8), data(N, 2, T, 8)
X, W = data(N, S, 12), weight(12, 36)


def saved(cases: list[Node], folder: Path, opset: int = 24) -> tuple[Pack, Path]:
    pack = Pack.of(opset, cases)
    model = pack.model()
    model.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
    onnx.save(model, folder / "model.onnx")
    return pack, folder / "model.onnx"


def inspect(model: Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run([KILN, "inspect", str(model), "--device", "cpu"], capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize("target", TARGETS, ids=str)
@pytest.mark.parametrize("family", FAMILIES)
def test_family(family: str, target: Target, tmp_path: Path, report: Callable[[str], None]) -> None:
    target.skip_if_absent()
    opset, cases = FAMILIES[family]
    check_pack(*saved(cases, tmp_path, opset), target, report)


@pytest.mark.parametrize("target", TARGETS, ids=str)
def test_forms_that_only_the_reference_runs(target: Target, tmp_path: Path) -> None:
    target.skip_if_absent()
    cases = [
        op("Attention", Q, K, K, data(N, 1, S, 9), None, None, Given(np.int64([4, 8]))),
        op("Attention", Q, K, K, data(S, T), softmax_precision=onnx.TensorProto.DOUBLE),
        op("Attention", Q, K, K, data(N, 4, S, T), is_causal=1),
        op("Einsum", data(N, 3, S, T), data(3, T, 5), equation="...ij,...jk"),
        op("Einsum", data(S, T), equation="kZ"),
    ]
    pack, model = saved(cases, tmp_path)
    references = ReferenceEvaluator(str(model)).run(None, pack.feeds)
    for output, reference in zip(run_kiln(model, pack.feeds, target), references, strict=True):
        checked_error(output, reference, target)


@pytest.mark.parametrize("mode", [1, 2])
def test_softcap_comes_before_the_mask(mode: int, tmp_path: Path) -> None:
    """Releases of ONNX differ on this, so the answer is worked out here."""
    q, k, v = data(2, 3, 5, 4), data(2, 3, 7, 4), data(2, 3, 7, 6)
    mask = np.where(np.tri(5, 7), 0.25, -np.inf).astype(np.float32)
    case = op("Attention", q, k, v, mask, softcap=0.5, qk_matmul_output_mode=mode, outputs=4)
    pack, model = saved([case], tmp_path)
    queries, keys, values = pack.feeds.values()
    scores = 0.5 * np.tanh(queries @ keys.swapaxes(2, 3) / 2 / 0.5) + mask
    y, *_, shown = run_kiln(model, pack.feeds, CPU)
    checked_error(y, np.exp(scores) / np.exp(scores).sum(-1, keepdims=True) @ values, CPU)
    np.testing.assert_allclose(shown, scores, atol=1e-6)


@pytest.mark.parametrize("size", [8, 260])
def test_a_query_that_sees_no_key_gives_zeros(size: int, tmp_path: Path) -> None:
    x = data(1, 1, 2, size)
    pack, model = saved([op("Attention", x, x, x, Given([[False, False], [False, True]]))], tmp_path)
    (y,) = run_kiln(model, pack.feeds, CPU)
    np.testing.assert_allclose(y[0, 0], next(iter(pack.feeds.values()))[0, 0] * [[0], [1]], rtol=1e-6)


def test_the_extra_outputs_of_a_skip_normalization(tmp_path: Path) -> None:
    """ONNX Runtime leaves the mean and the inverse deviation unwritten."""
    case = ms("SkipLayerNormalization", data(2, 7, 12), data(2, 7, 12), weight(12), epsilon=0.1, outputs=4)
    pack, model = saved([case], tmp_path)
    total = np.add(*pack.feeds.values())
    expected = total.mean(-1, keepdims=True), (total.var(-1, keepdims=True) + 0.1) ** -0.5, total
    for output, reference in zip(run_kiln(model, pack.feeds, CPU)[1:], expected, strict=True):
        checked_error(output, reference, CPU)


@pytest.mark.parametrize(
    ("case", "kernel"),
    [
        (op("Attention", Q, K, K, data(S, T), is_causal=1), "attention"),
        (ms("Attention", X, W, weight(36), data(N, S, dtype=np.int32), num_heads=3), "attention"),
        (ms("MultiHeadAttention", X, X, X, num_heads=3), "attention"),
        (op("Einsum", Q, Q, equation="bhid,bhjd->bhij"), "matmul"),
    ],
    ids=str,
)
def test_it_reaches_the_kernel(case: Node, kernel: str, tmp_path: Path) -> None:
    words = inspect(saved([case], tmp_path)[1]).stdout.split()
    assert kernel in words
    assert not {"softmax", "reduce"} & set(words)


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        (op("Einsum", X, equation="ij"), "'ij' does not fit the shape"),
        (op("Einsum", X, equation="ijkl..."), "does not fit the shape"),
        (op("Einsum", X, equation="i.k"), "only letters"),
        (op("Einsum", X, equation="ijk,k"), "2 terms"),
        (op("Einsum", X, equation="ijk->ii"), "'i' is repeated"),
        (op("Einsum", X, equation="ijk->z"), "'z' is repeated, or is in no input"),
        (op("Einsum", X, W, equation="ijk,lk"), "the sizes of 'k'"),
        (op("Attention", X, X, X), "'q_num_heads' is missing"),
        (op("Attention", X, X, X, q_num_heads=5, kv_num_heads=5), "a multiple of the number of heads"),
        (op("Attention", data(N, 3, S, 8), K, K), "a multiple of the keys'"),
        (op("Attention", Q, K, K, None, K), "'past_value' must be given together"),
        (op("Attention", Q, K, K, data(3, S, T)), "the mask"),
        (op("Attention", Q, K, K, left_window_size=2), "'left_window_size' is not supported"),
        (op("RotaryEmbedding", Q, X, X), "'cos_cache'"),
        (ms("Gelu", X, approximate="tanh"), "'approximate' is not supported"),
        (ms("Gelu", X, X), "input 1"),
        (ms("Attention", X, W, num_heads=3, do_rotary=1), "'do_rotary'"),
        (ms("Attention", X, W, None, None, None, None, 3, num_heads=3), "'past_sequence_length'"),
        (ms("MultiHeadAttention", data(N, S, 3, 3, 4), num_heads=3), "packed"),
        (ms("MultiHeadAttention", X, X, X, num_heads=3, outputs=4), "output 3"),
        (ms("QLinearConcat", 1.0, 0, X, axis=0), "three for each tensor"),
        (ms("Inverse", X), "com.microsoft.Inverse"),
    ],
    ids=lambda value: value if isinstance(value, str) else value.type,
)
def test_refusal(case: Node, cause: str, tmp_path: Path) -> None:
    result = inspect(saved([case], tmp_path)[1])
    assert result.returncode == 2
    assert cause in result.stderr
