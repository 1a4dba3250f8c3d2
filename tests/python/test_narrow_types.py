"""The 8-bit floats and the types of 4 and 2 bits, against ml_dtypes and ONNX's reference, and BitCast."""

import json
from pathlib import Path
from typing import Any

import ml_dtypes as ml
import numpy as np
import onnx
import pytest
from command import assert_refused, kiln, workspace
from generated import Dynamic, Given, Node, Pack, data, op
from library import KilnError, run_model
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from parity import Array

__all__ = ["workspace"]

FLOAT8 = [ml.float8_e4m3fn, ml.float8_e4m3fnuz, ml.float8_e5m2, ml.float8_e5m2fnuz]
SIGNED_FLOATS = [*FLOAT8, ml.float4_e2m1fn]
INTEGERS = [ml.int4, ml.uint4, ml.int2, ml.uint2]
POWERS = ml.float8_e8m0fnu
NARROW = [*SIGNED_FLOATS, POWERS, *INTEGERS]

pytestmark = pytest.mark.filterwarnings("ignore:(overflow|invalid value) encountered:RuntimeWarning")


def number(dtype: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def bits(dtype: Any) -> int:
    return (ml.iinfo if dtype in INTEGERS else ml.finfo)(dtype).bits


def every(dtype: Any) -> Array:
    return np.arange(2 ** bits(dtype), dtype=np.uint8).view(dtype)


def finite(dtype: Any, *shape: int) -> Array:
    values = every(dtype)
    return np.random.default_rng(shape).choice(values[np.isfinite(values.astype("f4"))], shape)


def around(values: Array) -> Array:
    """Each with both its neighbours."""
    return np.concatenate([np.nextafter(values, -np.inf), values, np.nextafter(values, np.inf)])


def cast(x: Any, dtype: Any, **attributes: Any) -> Node:
    return op("Cast", x, to=number(dtype), **attributes)


def run_pack(pack: Pack, device: str = "cpu") -> list[Array]:
    return run_model(pack.model().SerializeToString(), pack.feeds, len(pack.outputs), device)


def assert_same(output: Array, expected: Array, what: Any) -> None:
    """Zeros must have the same sign. Any NaN equals any other."""
    assert (output.dtype, output.shape) == (expected.dtype, expected.shape), what
    got, wanted = output.astype("f8"), expected.astype("f8")
    np.testing.assert_array_equal(got, wanted, str(what))
    assert np.array_equal(np.signbit(got[got == 0]), np.signbit(wanted[wanted == 0])), what


def check(cases: list[tuple[Node, Array]], device: str) -> None:
    outputs = run_pack(Pack.of(26, [case for case, _ in cases]), device)
    for output, (case, expected) in zip(outputs, cases, strict=True):
        assert_same(output, expected, case)


def check_with_reference(cases: list[Node], device: str) -> None:
    pack = Pack.of(26, cases)
    references = ReferenceEvaluator(pack.model()).run(None, pack.feeds)
    for output, reference, case in zip(run_pack(pack, device), references, pack.outputs.values(), strict=True):
        assert_same(output, reference, case)


@pytest.mark.parametrize("dtype", NARROW)
def test_every_code_is_decoded(dtype: Any, device: str) -> None:
    codes = every(dtype)
    values = codes.astype("f8")
    cases = [
        (cast(x, wide), values.astype(wide))
        for x in (Given(codes), codes)
        for wide in (np.float32, np.float64, np.float16, ml.bfloat16, np.bool_)
    ]
    # A byte's spare bits are ignored.
    cases.append((cast(Given(np.arange(256, dtype=np.uint8).view(dtype)), np.float64), np.resize(values, 256)))
    if dtype in INTEGERS:
        cases += [(cast(Given(codes), wide), values.astype("i8").astype(wide)) for wide in ("i1", "u2", "i8")]
    else:
        cases += [(op("IsNaN", Given(codes)), np.isnan(values)), (op("IsInf", Given(codes)), np.isinf(values))]
    check(cases, device)


@pytest.mark.parametrize("saturate", [0, 1])
@pytest.mark.parametrize("dtype", SIGNED_FLOATS)
def test_floats_round_to_nearest_even(dtype: Any, saturate: int, device: str) -> None:
    levels = np.unique(np.abs(every(dtype).astype("f4")))
    levels = levels[np.isfinite(levels)]
    levels = np.append(levels, 2 * levels[-1] - levels[-2])
    edges = around(np.concatenate([levels, (levels[1:] + levels[:-1]) / 2, np.float32([1e-40, 1e30, np.inf])]))
    patterns = np.arange(2**16, dtype=np.uint16)
    sources = [
        np.concatenate([edges, -edges, np.float32([np.nan])]),
        np.random.default_rng(0).integers(0, 2**32, 5000, np.uint32).view("f4"),
        patterns.view("f2"),
        patterns.view(ml.bfloat16),
        patterns.view("i2"),
        np.array([False, True]),
        *(every(other) for other in NARROW if other != dtype),
    ]
    cases = []
    for x in sources:
        values = np.where(np.isnan(x.astype("f4")), np.float32("nan"), x.astype("f4"))
        expected = numpy_helper.saturate_cast(values, dtype) if saturate else values.astype(dtype)
        cases.append((cast(Given(x), dtype, saturate=saturate), expected))
    cases.append((op("CastLike", sources[0], Given(every(dtype)), saturate=saturate), cases[0][1]))
    check(cases, device)


@pytest.mark.parametrize("dtype", SIGNED_FLOATS)
def test_doubles_are_rounded_once(dtype: Any, device: str) -> None:
    levels = every(dtype)[: every(dtype).astype("f8").tolist().index(float(ml.finfo(dtype).max)) + 1]
    ties = (levels[1:].astype("f8") + levels[:-1].astype("f8")) / 2
    even = np.where(np.arange(len(ties)) % 2 == 0, levels[:-1], levels[1:])
    check([(cast(Given(around(ties)), dtype), np.concatenate([levels[:-1], even, levels[1:]]))], device)


@pytest.mark.parametrize("saturate", [0, 1])
@pytest.mark.parametrize("mode", ["up", "down", "nearest"])
def test_powers_of_two_follow_the_specification(mode: str, saturate: int, device: str) -> None:
    """ONNX's reference departs from its own table at zero and infinity, and rounds 1.25 down for "up"."""
    powers = 2.0 ** np.arange(-130, 128)
    x = around(np.concatenate([powers, powers * 1.25, powers * 1.5]).astype("f4"))
    x = np.append(x, np.float32([0, np.inf, np.nan]))
    clamped = np.clip(x.astype("f8"), 2.0**-127, 2.0**127)
    half_mantissa, exponent = np.frexp(clamped)
    rises = {"up": half_mantissa > 0.5, "down": False, "nearest": half_mantissa >= 0.75}[mode]
    codes = np.where(~np.isnan(x) if saturate else x == clamped, exponent + 126 + rises, 255)
    check([(cast(Given(x), POWERS, round_mode=mode, saturate=saturate), codes.astype("u1").view(POWERS))], device)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_round_and_wrap(dtype: Any, device: str) -> None:
    reals = around(np.arange(-300, 300, 0.5, np.float32))
    sources = [reals, reals.astype("f2"), *(np.arange(-300, 300).astype(t) for t in ("i8", "i1", "u2", "?"))]
    sources += [every(other) for other in [*INTEGERS, ml.float4_e2m1fn]]
    cases = [(cast(Given(x), dtype), np.rint(x.astype("f8")).astype("i8").astype(dtype)) for x in sources]
    check(cases, device)


@pytest.mark.parametrize("dtype", [*SIGNED_FLOATS, *INTEGERS])
def test_quantisation(dtype: Any, device: str) -> None:
    x, rng = data(3, Dynamic(37), 5, low=-9, high=9), np.random.default_rng(0)
    cases = []
    for shape, attributes in [
        ((), {}),
        ((5,), {"axis": -1}),
        ((3, 5, 5), {"block_size": 8}),
        ((3, 1, 5), {"block_size": 64}),
        ((3, 37, 2), {"axis": 2, "block_size": 3}),
    ]:
        scale = np.asarray(2 ** rng.uniform(-7, 2, shape), "f4")
        zero = np.asarray(finite(dtype, *shape)) if dtype in INTEGERS else np.zeros(shape, dtype)
        # onnx cannot read a stored scalar of 2 bits.
        zero = zero if shape else Given(zero)
        levels = op("QuantizeLinear", x, scale, zero, **attributes)
        cases += [levels, op("DequantizeLinear", levels, scale, zero, **attributes)]
        cases.append(op("QuantizeLinear", x, scale, output_dtype=number(dtype), saturate=0, **attributes))
        cases.append(op("DequantizeLinear", finite(dtype, 3, 37, 5), scale, zero, **attributes))
        cases.append(op("DequantizeLinear", Given(finite(dtype, 3, 37, 5)), scale.astype("f2"), **attributes))
    check_with_reference(cases, device)


def test_microscaling(device: str) -> None:
    x, scale = finite(ml.float4_e2m1fn, 3, 64), np.uint8([[20, 127], [130, 101], [200, 126]]).view(POWERS)
    values = x.astype("f4") * scale.astype("f4").repeat(32, 1)
    cases = [
        (op("DequantizeLinear", Given(x), Given(scale), block_size=32, output_dtype=TensorProto.FLOAT), values),
        (op("QuantizeLinear", Given(values), scale, block_size=32, output_dtype=TensorProto.FLOAT4E2M1), x),
    ]
    check(cases, device)


@pytest.mark.parametrize("right", [ml.float8_e5m2, np.int8])
def test_float8_products(right: Any, device: str) -> None:
    rng, dtype = np.random.default_rng(0), ml.float8_e4m3fn
    a, b = rng.integers(-9, 9, (2, 5, 7)).astype("f4").astype(dtype), rng.integers(-7, 7, (7, 3)).astype(right)
    zero = np.zeros((), dtype)
    case = op("QLinearMatMul", Given(a), 0.5, zero, b, 0.25, np.zeros((), right), 2.0, zero)
    check([(case, (a.astype("f4") @ b.astype("f4") / 16).astype(dtype))], device)


@pytest.mark.parametrize("dtype", [ml.float8_e5m2, ml.int4, ml.uint2])
def test_elements_are_moved(dtype: Any, device: str) -> None:
    x, fill = Given(finite(dtype, 3, 5, 7)), every(dtype)[3:4]
    cases = [
        op("Reshape", op("Transpose", x, perm=[2, 0, 1]), [-1, 3]),
        op("Concat", x, finite(dtype, 3, 1, 7), axis=1),
        op("Gather", x, Given([4, -1, 0]), axis=2),
        op("Slice", x, [4], [0], [1], [-2]),
        op("TensorScatter", x, finite(dtype, 3, 2, 7), Given([0, 3, 1])),
        op("Tile", x, [1, 2, 1]),
        op("Pad", x, [0, 1, 2, 1, 0, 3], Given(fill.reshape(()))),
        op("Pad", x, [0, 1, 2, 1, 0, 3]),
        op("Where", data(5, 7, dtype=np.bool_), x, fill),
        op("ConstantOfShape", op("Shape", x), value=numpy_helper.from_array(fill)),
    ]
    check_with_reference(cases, device)


@pytest.mark.parametrize("count", [0, 1, 5, 8])
@pytest.mark.parametrize("dtype", NARROW)
def test_typed_and_raw_data_are_unpacked(dtype: Any, count: int) -> None:
    values = finite(dtype, count)
    raw = numpy_helper.from_array(values)
    typed = TensorProto(data_type=raw.data_type, dims=raw.dims, int32_data=raw.raw_data)
    check([(op("Constant", value=tensor), values) for tensor in (raw, typed)], "cpu")


def test_bit_cast_keeps_every_bit(device: str) -> None:
    noise = np.random.default_rng(0).integers(0, 256, (3, 5, 64), np.uint8)
    groups = [["f8", "i8", "u8"], ["f4", "i4", "u4"], ["f2", ml.bfloat16, "i2"], ["u1", "i1", POWERS, *FLOAT8]]
    pairs = [(noise.view(a), b) for group in groups for a in group for b in group if a != b]
    pairs += [(every(ml.int4), ml.float4_e2m1fn), (every(ml.int2), ml.uint2), (np.array([True, False]), "i1")]
    pairs = [(form, x, to) for x, to in pairs for form in (Given(x), x)]
    outputs = run_pack(Pack.of(26, [op("BitCast", form, to=number(to)) for form, _, to in pairs]), device)
    for output, (_, x, to) in zip(outputs, pairs, strict=True):
        assert (output.dtype, output.shape, output.tobytes()) == (np.dtype(to), x.shape, x.tobytes())


CODES = Given(finite(ml.float8_e4m3fn, 4, 4))
NIBBLES = Given(finite(ml.uint4, 4, 4))


@pytest.mark.parametrize(
    ("case", "words"),
    [
        (op("Add", CODES, CODES), "float8e4m3fn, a type that is only for storage; convert it with Cast"),
        (op("MatMul", NIBBLES, NIBBLES), "uint4, a type that is only for storage"),
        (op("ReduceMax", CODES), "only for storage"),
        (op("Equal", CODES, CODES), "only for storage"),
        (op("Gather", data(16), NIBBLES), "only for storage"),
        (op("Reshape", data(4), np.array([2, 2], ml.uint4)), "only for storage"),
        (op("EyeLike", data(3, 3), dtype=TensorProto.FLOAT8E5M2), "cannot give float8e5m2"),
        (op("Concat", CODES, NIBBLES, axis=0), "one type"),
        (op("BitCast", NIBBLES, to=TensorProto.UINT8), "uint4 has 4 bits and uint8 has 8"),
        (op("BitCast", data(2), to=TensorProto.DOUBLE), "one width"),
        (cast(data(2), POWERS, round_mode="odd"), "round_mode 'odd'"),
        (op("DequantizeLinear", NIBBLES, 1.0, np.zeros((), ml.int4)), "a zero point is int4"),
        (op("DequantizeLinear", NIBBLES, np.ones((), POWERS)), "set 'output_dtype'"),
        (op("DequantizeLinear", NIBBLES, np.ones((4, 3), "f4"), block_size=2), "numbers of scales and of blocks"),
        (op("DequantizeLinear", NIBBLES, np.ones(2, "f4"), block_size=2), "need the rank"),
        (op("QuantizeLinear", data(2), 1.0, output_dtype=TensorProto.FLOAT8E8M0), "is float8e8m0"),
        (op("Constant", value=TensorProto(data_type=TensorProto.INT4, dims=[5], raw_data=b"12345")), "needs 3"),
        (op("Constant", value=TensorProto(data_type=TensorProto.INT2, dims=[2**60], raw_data=b"1")), "holds 1 bytes"),
    ],
    ids=str,
)
def test_bad_input_is_named(case: Node, words: str) -> None:
    with pytest.raises(KilnError, match=words):
        run_pack(Pack.of(26, [case]))


def exported_values() -> list[float]:
    return json.loads(Path("o.json").read_text())[0]["values"]


@pytest.mark.parametrize(("dtype", "saved_as"), [(ml.float8_e5m2, "f4"), (ml.int4, "i1"), (ml.uint2, "u1")])
def test_the_command_reads_pb_and_writes_wider_npy(dtype: Any, saved_as: str) -> None:
    x = finite(dtype, 3, 5)
    onnx.save(Pack.of(26, [op("Transpose", Given(x))]).model(), "narrow.onnx")
    onnx.save_tensor(numpy_helper.from_array(x), "x.pb")
    kiln("run narrow.onnx --device cpu --input x.pb --output-dir out")
    assert_same(np.load("out/output_0.npy"), x.T.astype(saved_as), "the saved output")

    np.save("x.npy", x)
    assert_refused("run narrow.onnx --device cpu --input x.npy --output-dir other", "x.npy", ".pb")

    trtexec = "trtexec --device=cpu --onnx=narrow.onnx --warmUp=0 --duration=0 --exportOutput=o.json"
    x.tofile("x.bin")
    kiln(f"{trtexec} --loadInputs=case0_1:x.bin")
    assert np.array_equal(np.float32(exported_values()), x.T.astype("f4").ravel())
    kiln(trtexec)
    assert len(set(exported_values())) > 2, "random inputs must vary"
