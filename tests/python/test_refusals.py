"""Bad files, each given to `kiln inspect` with 1 GB of memory. docs/limits.md states the limits."""

import ctypes
import resource
import subprocess
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest
from library import ImageView, KilnError, check, library
from onnx import TensorProto, helper
from parity import KILN

MEMORY = 10**9
IMAGE = "float[1, 4, 8, 8] x"


@pytest.fixture(autouse=True)
def folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    (tmp_path / "model").mkdir()
    monkeypatch.chdir(tmp_path / "model")


def capped(command: str, model: onnx.ModelProto | bytes, *options: str) -> subprocess.CompletedProcess[str]:
    Path("m.onnx").write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
    # Each thread reserves address space, so their number must not depend on the machine.
    return subprocess.run(
        [KILN, command, "m.onnx", "--device", "cpu", "--threads", "1", *options],
        capture_output=True,
        encoding="utf-8",
        timeout=120,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY)),
    )


def assert_refused(model: onnx.ModelProto | bytes, *words: str) -> None:
    result = capped("inspect", model)
    assert result.returncode == 2, result.stderr
    assert result.stdout == ""
    for word in ("m.onnx", *words):
        assert word in result.stderr


def assert_loads(model: onnx.ModelProto | bytes, *options: str) -> None:
    result = capped("inspect", model, *options)
    assert result.returncode == 0, result.stderr


def parsed(body: str, inputs: str = "float[4] x") -> onnx.ModelProto:
    return onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 19]> g ({inputs}) => (float y) {{ {body} }}')


def integers(name: str, *values: int) -> str:
    return f"{name} = Constant<value_ints = {list(values)}>()\n"


def filled(name: str, *shape: int) -> str:
    return integers(f"{name}_shape", *shape) + f"{name} = ConstantOfShape({name}_shape)\n"


def with_weight(dims: Sequence[int] = (4,), data_type: int = TensorProto.FLOAT, **fields: object) -> onnx.ModelProto:
    model = parsed("y = Add(x, w)")
    model.graph.initializer.add(name="w", dims=dims, data_type=data_type, **fields)
    return model


def with_external_weight(**entries: object) -> onnx.ModelProto:
    for path in ("inside.bin", "../outside.bin"):
        Path(path).write_bytes(bytes(16))
    model = with_weight(data_location=TensorProto.EXTERNAL)
    for key, value in entries.items():
        model.graph.initializer[0].external_data.add(key=key, value=str(value))
    return model


def field(number: int, payload: bytes) -> bytes:
    """A length-delimited field, for files that the onnx package would not write."""
    head, length = [number << 3 | 2], len(payload)
    while length >= 128:
        head.append(length & 127 | 128)
        length >>= 7
    return bytes([*head, length]) + payload


def with_graph(graph: bytes) -> bytes:
    return field(7, graph) + field(8, helper.make_opsetid("", 19).SerializeToString())


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({"location": "../outside.bin"}, "not a path inside the model's folder"),
        ({"location": "a/../../outside.bin"}, "not a path inside the model's folder"),
        ({"location": "inside.bin\0.txt"}, "its external data"),
        ({"location": ""}, "not a path inside the model's folder"),
        ({"location": "absent.bin"}, "cannot open its external data"),
        ({}, "has no location"),
        ({"location": "inside.bin", "offset": 4}, "run past the end"),
        ({"location": "inside.bin", "length": 2**40}, "run past the end"),
        ({"location": "inside.bin", "offset": 2**64 - 8}, "run past the end"),
        ({"location": "inside.bin", "offset": -4}, "not a byte count"),
        ({"location": "inside.bin", "length": 12}, "holds 12 bytes"),
    ],
)
def test_bad_external_data(entries: dict[str, object], cause: str) -> None:
    assert_refused(with_external_weight(**entries), "initializer 'w'", cause)


def test_packed_tensors_that_share_external_data() -> None:
    Path("shared.bin").write_bytes(bytes(2**20))
    names = [f"w{i}" for i in range(400)]
    model = parsed(f"w = Concat<axis = 0>({', '.join(names)}) y = Cast<to = 1>(w)")
    for name in names:
        weight = model.graph.initializer.add(name=name, dims=[2**22], data_type=TensorProto.UINT2)
        weight.data_location = TensorProto.EXTERNAL
        weight.external_data.add(key="location", value="shared.bin")
    assert_refused(model, "brings the external tensors to")


def test_external_data_by_absolute_path(tmp_path: Path) -> None:
    assert_refused(with_external_weight(location=tmp_path / "outside.bin"), "not a path inside the model's folder")


@pytest.mark.parametrize(("target", "location"), [("../outside.bin", "link"), ("..", "link/outside.bin")])
def test_a_link_out_of_the_folder_needs_the_option(target: str, location: str) -> None:
    Path("link").symlink_to(target)
    model = with_external_weight(location=location)
    assert_refused(model, "leaves the model's folder", "--allow-external-links")
    assert_loads(model, "--allow-external-links")


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"dims": [-4], "raw_data": bytes(16)}, "negative size"),
        ({"dims": [2**32, 2**32]}, "overflows"),
        ({"dims": [0, 2**40, 2**40]}, "overflows"),
        ({"dims": [1] * 33, "raw_data": bytes(4)}, "33 axes"),
        ({"dims": [2**36], "raw_data": bytes(16)}, "holds 16 bytes"),
        ({"raw_data": bytes(15)}, "holds 15 bytes"),
        ({"raw_data": bytes(20)}, "holds 20 bytes"),
        ({"float_data": [1, 2, 3]}, "holds 12 bytes"),
        ({"int64_data": [1, 2, 3, 4]}, "not stored as"),
    ],
)
def test_bad_tensors(fields: dict[str, object], cause: str) -> None:
    assert_refused(with_weight(**fields), "initializer 'w'", cause)


def test_truncation() -> None:
    whole = with_weight(raw_data=bytes(16)).SerializeToString()
    assert_loads(whole)
    for length in range(len(whole)):
        assert_refused(whole[:length], "is not an ONNX model, or is damaged")


FILTER = filled("w", 4, 4, 3, 3)
BAD_GRAPHS = {
    "cycle": ("a = Add(x, y) y = Relu(a)", "has a cycle"),
    "own input": ("y = Add(x, y)", "has a cycle"),
    "duplicate name": ("y = Relu(x) y = Neg(x)", "'y' is defined twice"),
    "redefined input": ("x = Relu(x) y = Neg(x)", "'x' is defined twice"),
    "undefined name": ("y = Add(x, ghost)", "'ghost', which nothing defines"),
    "undefined output": ("z = Relu(x)", "nothing defines the output 'y'"),
    "axis too high": ("y = Softmax<axis = 4>(x)", "axis 4 is out of range"),
    "axis too low": ("y = Concat<axis = -5>(x, x)", "axis -5 is out of range"),
    "axis that wraps": (f"y = Softmax<axis = {2**32}>(x)", "is out of range"),
    "repeated axis": (integers("a", 1, -3) + "y = ReduceSum(x, a)", "listed twice"),
    "bad permutation": ("y = Transpose<perm = [0, 1, 1, 2]>(x)", "listed twice"),
    "zero stride": (FILTER + "y = Conv<strides = [0, 1]>(x, w)", "'strides'"),
    "zero transposed stride": (FILTER + "y = ConvTranspose<strides = [1, 0]>(x, w)", "'strides'"),
    "zero pool stride": ("y = MaxPool<kernel_shape = [2, 2], strides = [0, 0]>(x)", "'strides'"),
    "zero dilation": (FILTER + "y = Conv<dilations = [0, 1]>(x, w)", "'dilations'"),
    "zero groups": (FILTER + "y = Conv<group = 0>(x, w)", "'group'"),
    "zero step": (integers("a", 0) + "y = Slice(x, a, a, a, a)", "step"),
    "zero block": ("y = DepthToSpace<blocksize = 0>(x)", "'blocksize'"),
    "negative size": (filled("y", -3), "-3"),
    "overflowing size": (filled("y", 2**40, 2**40), "(ConstantOfShape)"),
    "countless parts": (f"y = Split<num_outputs = {2**31 - 1}>(x)", "needs 2147483647"),
}


@pytest.mark.parametrize("name", BAD_GRAPHS)
def test_bad_graphs(name: str) -> None:
    body, cause = BAD_GRAPHS[name]
    assert_refused(parsed(body, IMAGE), cause)


def test_an_input_whose_size_overflows() -> None:
    assert_refused(parsed("y = Relu(x)", f"float[{2**40}, {2**40}] x"), "input 'x'", "too large")


@pytest.mark.parametrize("holder", [6, 11], ids=["graph", "graphs"])
@pytest.mark.parametrize(
    ("depth", "cause"), [(32, "no outputs"), (33, "more than 32 deep"), (5000, "more than 32 deep")]
)
def test_nested_subgraphs(holder: int, depth: int, cause: str) -> None:
    graph = b""
    for _ in range(depth):
        graph = field(1, field(4, b"If") + field(5, field(1, b"then_branch") + field(holder, graph)))
    assert_refused(with_graph(graph), cause)


def repeated(count: int, step: str) -> str:
    return "".join(step.format(i=i, j=i + 1) + "\n" for i in range(count))


ONE = "c0 = Constant<value_floats = [1.0]>()\n"
MOST_MEMORY = "too large for a model of"
MOST_WORK = "too much for a model of"
COSTLY_CONSTANTS = {
    "filled": (filled("c", 240_000_000) + "y = Exp(c)", MOST_MEMORY),
    "range": (
        "a = Constant<value_float = 1.0>() b = Constant<value_float = 1e10>() y = Range(a, b, a)",
        MOST_MEMORY,
    ),
    "tiled": (ONE + integers("n", 2**30) + "y = Tile(c0, n)", MOST_MEMORY),
    "padded": (ONE + integers("n", 0, 2**30) + "y = Pad(c0, n)", MOST_MEMORY),
    "resized": (ONE + integers("n", 2**30) + 'y = Resize(c0, "", "", n)', MOST_MEMORY),
    "doubled": (ONE + repeated(40, "c{j} = Concat<axis = 0>(c{i}, c{i})") + "y = Exp(c40)", MOST_MEMORY),
    "broadcast": (filled("a", 50000, 1) + filled("b", 50000) + "y = Add(a, b)", MOST_MEMORY),
    "many held at once": (
        filled("c0", 2**24)
        + "t0 = ReduceMax(x)"
        + repeated(20, " c{j} = Exp(c{i}) t{j} = Add(t{i}, c{j})")
        + "y = Exp(t20)",
        MOST_MEMORY,
    ),
    "long recipe": (filled("c0", 2**24) + repeated(300, "c{j} = Exp(c{i})") + "y = Exp(c300)", MOST_WORK),
    "product": (filled("c", 4096, 4096) + "y = MatMul(c, c)", MOST_WORK),
    "convolution": (filled("c", 1, 1, 2048, 2048) + filled("w", 1, 1, 512, 512) + "y = Conv(c, w)", MOST_WORK),
    "pool": (filled("c", 1, 1, 2048, 2048) + "y = MaxPool<kernel_shape = [512, 512]>(c)", MOST_WORK),
    "many reductions": (
        filled("c", 2**24)
        + "t0 = Relu(x)"
        + repeated(300, " m{i} = ReduceMax(c) t{j} = Add(t{i}, m{i})")
        + "y = Exp(t300)",
        MOST_WORK,
    ),
    "packed for each layer": (
        filled("c", 4096, 4096)
        + integers("n", 1024)
        + "w = Exp(c) t0 = Tile(x, n)"
        + repeated(100, " t{j} = MatMul(t{i}, w)")
        + "y = Exp(t100)",
        "for a model of",
    ),
    "long recipe for each layer": (
        filled("c0", 4, 4)
        + "t0 = Relu(x)"
        + repeated(3000, " c{j} = Cos(c{i}) t{j} = MatMul(t{i}, c{j})")
        + "y = Exp(t3000)",
        MOST_WORK,
    ),
    "computed for each stage": (
        filled("c", 2**24)
        + "w = Exp(c) t0 = ReduceMax(x)"
        + repeated(
            300,
            " s{i} = Add(t{i}, w) n{i} = NonZero(s{i}) m{i} = ReduceMax(n{i}) r{i} = Cast<to = 1>(m{i})"
            " t{j} = Squeeze(r{i})",
        )
        + "y = Exp(t300)",
        "for a model of",
    ),
    "given by each branch": (
        filled("c", 2**24)
        + "t0 = ReduceMax(x)"
        + repeated(
            300,
            " k{i} = Cast<to = 9>(t{i}) s{i} = If(k{i}) <then_branch = a () => (float c) {{}},"
            " else_branch = b () => (float c) {{}}> t{j} = ReduceMax(s{i})",
        )
        + "y = Exp(t300)",
        "for a model of",
    ),
    "shape from a huge sum": (
        filled("c", 2**32) + "s = ReduceSum(c) n = Cast<to = 7>(s) y = Reshape(x, n)",
        "made from constants that are too large",
    ),
}


@pytest.mark.parametrize("name", COSTLY_CONSTANTS)
def test_small_files_with_costly_constants(name: str) -> None:
    body, cause = COSTLY_CONSTANTS[name]
    assert_refused(parsed(body), cause)


def test_too_many_attributes() -> None:
    assert_refused(with_graph(field(1, field(4, b"Relu") + field(5, b"") * 5_000_000)), "more than 1024 attributes")


def test_too_much_metadata() -> None:
    model = parsed("y = Relu(x)")
    helper.set_model_props(model, {str(key): "" for key in range(4097)})
    assert_refused(model, "more than 4096 metadata entries")


def test_too_many_dynamic_sizes() -> None:
    inputs = ", ".join(f"float[?] x{i}" for i in range(4097))
    assert_refused(parsed("y = Relu(x0)", inputs), "more than 4096 dynamic sizes")


def test_a_long_name_is_not_copied_for_each_result() -> None:
    parts = ", ".join(f"p{i}" for i in range(4000))
    body = f"{parts} = Split<num_outputs = 4000>(x) y = Sum({parts})"
    model = parsed(body, "float[4000, n] x")
    model.graph.node[0].name = model.graph.input[0].type.tensor_type.shape.dim[1].dim_param = "名" * 200_000
    assert_loads(model)


def test_a_long_chain_of_shapes_is_within_the_budget() -> None:
    steps = repeated(3000, "s{j} = Abs(s{i}) t{j} = Reshape(t{i}, s{j})")
    assert_loads(parsed(integers("s0", 2, 2) + "t0 = Relu(x)\n" + steps + "y = Exp(t3000)"))


@pytest.mark.parametrize("index", [4, -5, 2**40])
@pytest.mark.parametrize("op", ["Gather", "GatherElements", "GatherND"])
def test_an_index_out_of_range_fails_the_run(op: str, index: int) -> None:
    np.save("x.npy", np.ones(4, np.float32))
    np.save("i.npy", np.array([index]))
    model = parsed(f"y = {op}(x, i)", "float[4] x, int64[1] i")
    result = capped("run", model, "--input", "x=x.npy", "i=i.npy", "--output-dir", "out")
    assert result.returncode == 2, result.stderr
    assert "out of range" in result.stderr
    assert not Path("out/output_0.npy").exists()


def nested(depth: int, level: str, innermost: str) -> onnx.ModelProto:
    """Each level gives r{i} from r{j}, which the text `{inner}` makes."""
    text = innermost.format(i=depth)
    for i in reversed(range(depth)):
        text = level.format(i=i, j=i + 1, inner=text)
    return parsed(f"h0 = Identity(x) {text} y = Identity(r0)", "float[2] x, bool c, int64 n")


def test_loops_that_each_convert_their_body_twice() -> None:
    level = """r{i} = Loop(n, "", x) <body = b (int64 i{i}, bool c{i}, float[?] h{j}) => (bool c{i}, float[?] k{i}) {{
      {inner} k{i} = Concat<axis = 0>(h{j}, r{j}) }}>"""
    assert_refused(nested(28, level, "r{i} = Neg(x)"), "expand to more than")


def test_branches_that_are_each_converted_again() -> None:
    level = """r{i} = If(c) <then_branch = a () => (float[?] r{j}) {{ {inner} }},
      else_branch = b () => (float e{i}) {{ e{i} = ReduceSum<keepdims = 0>(x) }}>"""
    assert_refused(nested(28, level, "r{i} = Neg(x)"), "expand to more than")


def test_a_reserved_field_must_be_zero() -> None:
    view = ImageView(ctypes.sizeof(ImageView))
    view.region_and_window[-1] = 1
    with pytest.raises(KilnError, match="newer library"):
        check(library().kiln_image_check(ctypes.byref(view)))
