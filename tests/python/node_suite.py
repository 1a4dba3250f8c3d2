"""Runs ONNX's own node tests, each as it is shipped, and says how many pass."""

import argparse
import contextlib
import ctypes
import functools
import json
import os
import re
import tempfile
import textwrap
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import onnx
import onnxruntime
from library import DEVICES, UNSUPPORTED, KilnError, run_model
from onnx import numpy_helper
from onnx.backend.test.runner import Runner
from onnx.reference import ReferenceEvaluator
from parity import ROOT

SUITE = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"
KNOWN_FAILURES = Path(__file__).with_name("node_failures.txt")
MANUAL = ROOT / "docs" / "operators.md"
UPDATE = "./dev python tests/python/node_suite.py --update"
TABLE_HEAD = "| Operator | Node tests passed | Operator | Node tests passed | Operator | Node tests passed |\n"
# Kiln must give ONNX Runtime's answer to these, and they still count as failures.
DISPUTED = {
    **{
        f"test_qlinearmatmul_{rank}_int8_{scales}": "the suite's answer wraps around where the specification saturates"
        for rank in ("2D", "3D")
        for scales in ("float16", "float32")
    },
    **{
        f"test_resize_downsample_scales_{mode}_align_corners": "the suite aligns the corners of an unrounded size"
        for mode in ("linear", "cubic")
    },
    "test_maxunpool_export_with_output_shape": "the suite's answer does not undo MaxPool, as ONNX Runtime's does",
}
# The same, where ONNX Runtime cannot be the judge. Kiln must give the answer of ONNX's reference in float64.
MISCOMPUTED = {
    "test_adam_multiple": "the suite's answer uses an epsilon that its model does not state",
    "test_dft_inverse": "the suite's answer has 1.9e-7 for zero, beyond its own tolerance",
    "test_dft_inverse_opset19": "the suite's answer has 1.9e-7 for zero, beyond its own tolerance",
}
# Only the types and shapes of these can be checked. test_random.py and test_fused_operators.py check the values.
UNJUDGED = {
    r"test_bernoulli.*|test_training_dropout(_default)?(_mask)?": "the suite's answer holds NumPy's own random numbers",
    r"test_attention_.*_qk_matmul_softcap": "the suite's answer caps the masked scores, which ONNX has corrected",
}
# The model loads, and the run meets a limit that the manual states: words of the error, and the reason.
LIMITS = {
    "test_affine_grid_3d_align_corners_expanded": ("another rank", "the branches of an If give different ranks"),
    "test_optional_has_element_empty_optional_input": ("is missing", "an optional input must be given"),
}


@dataclass(frozen=True)
class Failure:
    reason: str
    listable: bool = False
    """Kiln said that it does not support the model, or the test is wrong. Anything else is a fault."""


Run = Callable[[bytes, dict[str, Any]], list[Any]]
Outcomes = Mapping[str, Failure | None]


@dataclass(frozen=True)
class NodeTest:
    folder: Path
    model: onnx.ModelProto

    def values(self, data: Path, kind: str, ports: Iterable[onnx.ValueInfoProto]) -> dict[str, Any]:
        return {port.name: read_value(data / f"{kind}_{index}.pb", port.type) for index, port in enumerate(ports)}

    def check(self, run: Run, oracle: Run | None = None) -> None:
        """Compares as the suite's own runner does. An oracle takes the place of the stored answers."""
        tolerances = {"rtol": 1e-3, "atol": 1e-7}
        if (settings := self.folder / "data.json").exists():
            tolerances = {key: json.loads(settings.read_text())[key] for key in tolerances}
        data_sets = sorted(self.folder.glob("test_data_set_*"))
        assert data_sets, "the test has no data"
        for data in data_sets:
            model, inputs = (
                (self.folder / "model.onnx").read_bytes(),
                self.values(data, "input", self.model.graph.input),
            )
            outputs = run(model, inputs)
            expected = (
                oracle(model, inputs) if oracle else [*self.values(data, "output", self.model.graph.output).values()]
            )
            assert_similar(expected, outputs, tolerances)

    def check_types(self, run: Run) -> None:
        data, graph = self.folder / "test_data_set_0", self.model.graph
        outputs = run(self.model.SerializeToString(), self.values(data, "input", graph.input))
        expected = self.values(data, "output", graph.output).values()
        assert [(x.dtype, x.shape) for x in outputs] == [(x.dtype, x.shape) for x in expected]


def assert_similar(expected: Any, found: Any, tolerances: dict[str, float]) -> None:
    """The suite's own comparison fails on a scalar in a sequence, and passes a sequence that is cut short."""
    if isinstance(expected, list):
        assert isinstance(found, list) and len(found) == len(expected), f"expected a list of {len(expected)}"
        for pair in zip(expected, found, strict=True):
            assert_similar(*pair, tolerances)
    elif expected is None:
        assert found is None, "expected an empty optional"
    else:
        assert isinstance(found, np.ndarray), "expected a tensor"
        Runner.assert_similar_outputs([expected], [found], **tolerances)


def read_value(path: Path, kind: onnx.TypeProto) -> Any:
    if kind.HasField("sequence_type"):
        return numpy_helper.to_list(onnx.SequenceProto.FromString(path.read_bytes()))
    if kind.HasField("optional_type"):
        return numpy_helper.to_optional(onnx.OptionalProto.FromString(path.read_bytes()))
    return numpy_helper.to_array(onnx.TensorProto.FromString(path.read_bytes()))


@functools.cache
def node_tests() -> dict[str, NodeTest]:
    return {path.parent.name: NodeTest(path.parent, onnx.load(path)) for path in sorted(SUITE.glob("*/model.onnx"))}


def cause(message: str) -> str:
    """An error without the names and counts that differ between tests."""
    message = re.sub(r"^cannot load '.*?': |(input|initializer) '.*?': | \(\d+ nodes?\)|; .*", "", message)
    return re.sub(r"node '.*?' \((\w+)\)", r"\1", re.sub(r", but '.*?' ", ", but it ", message))


def kiln_outcome(test: NodeTest, device: str) -> Failure | None:
    def run(model: bytes, inputs: dict[str, Any]) -> list[Any]:
        given = {port: value for port, value in inputs.items() if value is not None}
        return run_model(model, given, len(test.model.graph.output), device)

    name = test.folder.name
    dispute = DISPUTED.get(name) or MISCOMPUTED.get(name)
    try:
        for pattern, reason in UNJUDGED.items():
            if re.fullmatch(pattern, name):
                test.check_types(run)
                return Failure(reason, True)
        test.check(run, run_onnxruntime if name in DISPUTED else run_reference if dispute else None)
    except KilnError as error:
        if name in LIMITS and LIMITS[name][0] in str(error):
            return Failure(LIMITS[name][1], True)
        return Failure(cause(str(error)), True) if error.status == UNSUPPORTED else Failure(str(error))
    except AssertionError as error:
        return Failure("wrong answer: " + " ".join(str(error).split())[:300])
    return Failure(dispute, True) if dispute else None


@functools.cache
def kiln_outcomes(device: str) -> Outcomes:
    return {name: kiln_outcome(test, device) for name, test in node_tests().items()}


def run_onnxruntime(model: bytes, inputs: dict[str, Any]) -> list[Any]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    ports = [*session.get_inputs(), *session.get_outputs()]
    if not any(re.search(r"bfloat16|float[48]|int[24]\b", port.type) for port in ports):
        return session.run(None, inputs)
    # run() takes and gives only NumPy's own types, so the others pass as their stored bytes.
    stored = {name: numpy_helper.from_array(array) for name, array in inputs.items()}
    buffers = {name: np.resize(np.frombuffer(t.raw_data, np.uint8), inputs[name].nbytes) for name, t in stored.items()}
    wrap = onnxruntime.OrtValue.ortvalue_from_numpy_with_onnx_type
    feeds = {
        name: wrap(buffers[name].view(f"u{array.itemsize}").reshape(array.shape), stored[name].data_type)
        for name, array in inputs.items()
    }
    return [stored_array(value) for value in session.run_with_ort_values(None, feeds)]


def run_reference(model: bytes, inputs: dict[str, Any]) -> list[Any]:
    """For models whose floats are all float32. It computes in float64."""
    wide = {name: array.astype(np.float64) if array.dtype == np.float32 else array for name, array in inputs.items()}
    return [output.astype(np.float32) for output in ReferenceEvaluator(model).run(None, wide)]


def stored_array(value: onnxruntime.OrtValue) -> Any:
    content = ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes())
    return numpy_helper.to_array(onnx.TensorProto(data_type=value.element_type(), dims=value.shape(), raw_data=content))


def onnxruntime_outcome(test: NodeTest) -> Failure | None:
    try:
        test.check(run_onnxruntime)
    except Exception as error:  # Its errors share no narrower base.
        return Failure(str(error))
    return None


@contextlib.contextmanager
def english_locale() -> Iterator[None]:
    """ONNX Runtime's StringNormalizer needs en_US.UTF-8. Few machines have it, so C.UTF-8 stands in."""
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ):
        if (plain := Path("/usr/lib/locale/C.utf8")).exists():
            Path(folder, "en_US.UTF-8").symlink_to(plain)
            os.environ["LOCPATH"] = folder
        yield


def onnxruntime_outcomes() -> Outcomes:
    with english_locale():
        return {name: onnxruntime_outcome(test) for name, test in node_tests().items()}


def known_failures() -> dict[str, str]:
    lines = (line for line in KNOWN_FAILURES.read_text().splitlines() if not line.startswith("#"))
    return dict(line.split(": ", 1) for line in lines)


def faults(outcomes: Outcomes) -> list[str]:
    return [f"{name}: {failure.reason}" for name, failure in outcomes.items() if failure and not failure.listable]


def converted_operators() -> set[str]:
    files = (ROOT / "src" / "onnx" / "operators").glob("*.cpp")
    sources = "".join(path.read_text() for path in files if not path.name.startswith("microsoft_"))
    return {name for name in re.findall(r'\{"(\w+)",', sources) if onnx.defs.has(name)}


def operator_table(outcomes: Outcomes) -> str:
    """An operator's tests are those of one node."""
    passes: dict[str, list[bool]] = {name: [] for name in sorted(converted_operators())}
    for name, test in node_tests().items():
        nodes = test.model.graph.node
        if len(nodes) == 1 and nodes[0].op_type in passes:
            passes[nodes[0].op_type].append(outcomes[name] is None)
    cells = [f"{name} | {sum(results)} of {len(results)}" for name, results in passes.items()]
    height = -(-len(cells) // 3)
    cells += [" | "] * (3 * height - len(cells))
    rows = "".join(f"| {' | '.join(cells[row::height])} |\n" for row in range(height))
    standard = {schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain}
    missing = textwrap.fill(f"Kiln lacks {', '.join(sorted(standard - set(passes)))}.", 120)
    total = f"On the CPU, Kiln passes {passed(outcomes)} of the {len(outcomes)} node tests of onnx {onnx.__version__}."
    return f"{total}\n\n{TABLE_HEAD}{'|---' * 6}|\n{rows}\n{missing}\n"


def updated_manual(outcomes: Outcomes) -> str:
    pattern = r"(<!-- Generated by .*?-->\n).*?(<!-- End of the generated part\. -->)"
    text, count = re.subn(pattern, lambda m: m[1] + operator_table(outcomes) + m[2], MANUAL.read_text(), flags=re.S)
    assert count == 1, f"{MANUAL} has lost the comments around its generated part"
    return text


def update(outcomes: Outcomes) -> None:
    lines = [f"{name}: {failure.reason}\n" for name, failure in outcomes.items() if failure and failure.listable]
    KNOWN_FAILURES.write_text(f"# The node tests that Kiln fails, and why. Written by: {UPDATE}\n{''.join(lines)}")
    MANUAL.write_text(updated_manual(outcomes))


def passed(outcomes: Outcomes) -> int:
    return sum(failure is None for failure in outcomes.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=DEVICES, default="cpu")
    parser.add_argument("--onnxruntime", action="store_true", help="also count ONNX Runtime's passes, on the CPU")
    parser.add_argument("--update", action="store_true", help="rewrite the known failures and the operator table")
    arguments = parser.parse_args()
    if arguments.update and arguments.device != "cpu":
        parser.error("--update records the CPU's results")
    outcomes = kiln_outcomes(arguments.device)
    for reason, count in Counter(f.reason for f in outcomes.values() if f and f.listable).most_common():
        print(f"{count:5} {reason}")
    print(f"Kiln passes {passed(outcomes)} of {len(outcomes)} on {arguments.device}")
    if arguments.onnxruntime:
        theirs = onnxruntime_outcomes()
        print(f"ONNX Runtime {onnxruntime.__version__} passes {passed(theirs)} on cpu")
    if arguments.update:
        update(outcomes)
    if found := faults(outcomes):
        raise SystemExit("\n".join(["These are faults, which cannot be listed:", *found]))


if __name__ == "__main__":
    main()
