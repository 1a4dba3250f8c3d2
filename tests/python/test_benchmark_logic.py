"""What the benchmarks count, judge and print. Nothing here is timed."""

import argparse
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from parity import ROOT

sys.path.insert(0, str(ROOT / "bench"))

from arguments import add_models
from programs import ProgramError, in_turns, run_json
from report import Result, Timed, inaccuracies, table
from work import Ceilings, Work, count_work

PRODUCTS = """
<ir_version: 8, opset_import: ["" : 17]>
products (float[N, 4, 6, 6] x) => (float[N, 5] y, float[N, 3, 6, 6] squared) {
    grouped = Conv<group = 2, pads = [1, 1, 1, 1], strides = [2, 2]>(x, filters)
    enlarged = ConvTranspose<strides = [2, 2]>(grouped, spread)
    squared = MatMul(enlarged, enlarged)
    flat = Flatten(squared)
    turned = Transpose(dense)
    y = Gemm<transB = 1>(flat, turned)
}
"""


def test_work_counts_products_and_their_weights(tmp_path: Path) -> None:
    model = onnx.parser.parse_model(PRODUCTS)
    for name, shape in {"filters": (8, 2, 3, 3), "spread": (8, 3, 2, 2), "dense": (108, 5)}.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(shape, np.float32), name))
    onnx.save(model, tmp_path / "model.onnx")
    work = count_work(tmp_path / "model.onnx", "x", np.ones((1, 4, 6, 6), np.float32), threads=1)
    assert work.operations == 2 * (72 * 18 + 72 * 12 + 108 * 6 + 108 * 5)
    assert work.weights == 144 + 96 + 540
    assert work.port_bytes == 4 * (144 + 5 + 108)


def test_floor_is_the_larger_term() -> None:
    work, ceilings = Work(operations=4000, weights=50, port_bytes=10), Ceilings(1e6, 1e4)
    assert work.floor_ms(1, 2, ceilings) == pytest.approx(11)
    assert work.floor_ms(10, 2, ceilings) == pytest.approx(40)


def test_a_failed_peer_costs_only_its_own_cells() -> None:
    results = [
        Result("a", 1, Timed([1, 9, 1]), {"good": Timed([2]), "bad": Timed([3])}, floor_ms=0.5),
        Result("b", 1, Timed([2]), {"good": Timed([16]), "bad": Timed([1], failure="crashed")}, floor_ms=0.25),
    ]
    header, _, *rows = ([cell.strip() for cell in line.split("|")] for line in table(results, "fp16").splitlines())
    columns = {name: cells for name, *cells in zip(header, *rows, strict=True)}
    assert columns["good / Kiln"] == ["2.00", "8.00", "4.00"]
    assert columns["bad ms"] == ["3.000", "failed", ""]
    assert columns["bad / Kiln"] == ["3.00", "-", "-"]
    assert columns["Kiln / floor"] == ["2.00", "8.00", "4.00"]


def test_only_fp16_may_lean_on_pytorchs_error() -> None:
    errors = {"near": 0.03, "far": 0.05}
    result = Result("a", 1, Timed([1], errors), pytorch_error=dict.fromkeys(errors, 0.02))
    [line] = inaccuracies(result, "fp16")
    assert "far" in line
    assert len(inaccuracies(result, "tf32")) == 2


def test_each_round_starts_with_the_next_engine() -> None:
    assert "".join(in_turns("abc", 4)) == "abcbcacababc"


def test_groups_stand_for_their_models() -> None:
    parser = argparse.ArgumentParser()
    add_models(parser, "abc", {"first": "ab"})
    assert parser.parse_args(["b", "first", "c"]).models == ["b", "a", "c"]
    with pytest.raises(SystemExit):
        parser.parse_args(["d"])


@pytest.mark.parametrize(
    ("code", "words"), [("exit('no device')", "status 1: no device"), ("print('hi')", "no result")]
)
def test_a_failed_program_is_named(code: str, words: str) -> None:
    with pytest.raises(ProgramError, match=words):
        run_json([sys.executable, "-c", code], timeout=60)
