"""Transforms, ai.onnx.ml, optimisers and old opsets: what the families cannot hold, and the answers to bad input."""

from typing import Any

import numpy as np
import onnx
import pytest
from generated import Dynamic, Given, Node, Pack, data, op, weight
from library import DEVICES, KilnError, run_model
from node_suite import run_onnxruntime
from numeric_cases import tf_idf
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator
from parity import Array, Target, relative_error
from test_composites import run

ML, TRAINING = "ai.onnx.ml", "ai.onnx.preview.training"
N = Dynamic(9)
X, WHOLE = data(N, 5), data(N, 5, low=-9, high=9, dtype=np.int64)


def ml(name: str, *inputs: Any, **attributes: Any) -> Node:
    return op(name, *inputs, domain=ML, **attributes)


def run_in(opsets: dict[str, int], case: Node, device: str = "cpu") -> tuple[onnx.ModelProto, Pack, list[Array]]:
    """The model names only these opsets."""
    Target(device, "fp32").skip_if_absent()
    pack = Pack.of(1, [case])
    model = pack.model()
    del model.opset_import[:]
    model.opset_import.extend(onnx.helper.make_opsetid(*entry) for entry in opsets.items())
    return model, pack, run_model(model.SerializeToString(), pack.feeds, len(pack.outputs), device)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("length", [16000, 3**7, 2 * 509])
def test_a_long_transform_matches_numpy(length: int, device: str) -> None:
    pack, (y,) = run(op("DFT", data(2, length, 2, dtype=np.float64)), device)
    (x,) = pack.feeds.values()
    assert relative_error(y, np.fft.fft(x @ [1, 1j])[..., None].view(np.float64)) < 1e-12


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("length", [None, 5, 17, 40])
def test_the_inverse_of_half_a_spectrum_matches_numpy(length: int | None, device: str) -> None:
    pack, outputs = run(op("DFT", data(3, N, 2, dtype=np.float64), length, inverse=1, onesided=1), device)
    for x, y in zip(pack.feeds.values(), outputs, strict=True):
        assert relative_error(y, np.fft.irfft(x @ [1, 1j], length)[..., None]) < 1e-12


@pytest.mark.parametrize("device", DEVICES)
def test_a_complex_spectrogram_matches_numpy(device: str) -> None:
    pack, (y,) = run(op("STFT", data(2, 50, 2, dtype=np.float64), 7, None, 12, onesided=0), device)
    (x,) = pack.feeds.values()
    frames = np.lib.stride_tricks.sliding_window_view(x @ [1, 1j], 12, axis=1)[:, ::7]
    assert relative_error(y, np.ascontiguousarray(np.fft.fft(frames))[..., None].view(np.float64)) < 1e-12


def tensor(values: list[float], dtype: Any) -> onnx.TensorProto:
    return numpy_helper.from_array(np.array(values, dtype))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    "case",
    [
        ml("ArrayFeatureExtractor", data(N, 3, 5), Given([[4, 0], [2, 2]])),
        ml("ArrayFeatureExtractor", data(N), [8, 1]),
        ml("Binarizer", X, threshold=0.4),
        *(ml("Normalizer", x, norm=norm) for x in (X, WHOLE, data(N)) for norm in ("MAX", "L1", "L2")),
        ml("Normalizer", Given([[0.0, 0.0], [-1.0, 0.0], [-4.0, -2.0]]), norm="MAX"),
        ml("Scaler", X, offset=[1.0, -2.0, 0.5, 3.0, 0.1], scale=[2.0, 0.3, -1.0, 4.0, 0.7]),
        ml("Scaler", WHOLE, offset=[1.5], scale=[0.25]),
        ml("LabelEncoder", WHOLE, keys_int64s=[7, -3, 0, 9, -9, 2], values_int64s=[1, 2, 3, 4, 5, 2**60 + 1]),
        ml("LabelEncoder", WHOLE, keys_int64s=[4], values_floats=[2.5], default_float=0.5),
        ml("LabelEncoder", Given([np.nan, 2.5, 1.0, -7.0]), keys_floats=[2.5, np.nan, -7.0], values_int64s=[4, 5, 6]),
        ml(
            "LabelEncoder",
            WHOLE,
            keys_tensor=tensor([3, 1, -2], np.int64),
            values_tensor=tensor([0.1, 0.2, 0.3], np.float64),
            default_tensor=tensor([9], np.float64),
        ),
    ],
    ids=lambda case: case.type,
)
def test_features_match_onnxruntime(case: Node, device: str) -> None:
    model, pack, outputs = run_in({ML: 4}, case, device)
    for output, reference in zip(outputs, run_onnxruntime(model.SerializeToString(), pack.feeds), strict=True):
        assert relative_error(output, reference) < 1e-6
        assert output.dtype.kind == "f" or np.array_equal(output, reference)


@pytest.mark.parametrize(("mode", "expected"), [("IDF", [3, 0, 0.5, 0, 2]), ("TFIDF", [3, 0, 1, 0, 6])])
def test_a_weight_belongs_to_its_ngram(mode: str, expected: list[float]) -> None:
    pool = {"pool_int64s": [7, 8, 9], "ngram_counts": [0], "ngram_indexes": [2, 4, 0], "weights": [0.5, 2.0, 3.0]}
    _, (y,) = run(tf_idf(Given([7, 8, 8, 5, 9, 7, 8]), mode=mode, **pool))
    assert y.tolist() == expected


def test_the_last_of_equal_keys_counts() -> None:
    _, _, (y,) = run_in({ML: 4}, ml("LabelEncoder", Given([1, 2]), keys_int64s=[1, 2, 1], values_int64s=[5, 6, 7]))
    assert y.tolist() == [7, 6]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("count", [0, 3])
@pytest.mark.parametrize(
    ("name", "states", "attributes"),
    [
        ("Adagrad", 1, {"decay_factor": 0.3}),
        ("Adam", 2, {"alpha": 0.8, "beta": 0.6, "epsilon": 0.01, "norm_coefficient_post": 0.1}),
        ("Momentum", 1, {"alpha": 0.8, "beta": 0.6, "mode": "standard"}),
        ("Momentum", 1, {"alpha": 0.8, "beta": 0.6, "mode": "nesterov"}),
    ],
)
def test_optimizers_match_the_reference(
    name: str, states: int, attributes: dict[str, Any], count: int, device: str
) -> None:
    lists = [data(*shape, low=-2 if i < 2 else 0.1) for i in range(2 + states) for shape in ((N, 3), (4,))]
    common = {"domain": TRAINING, "outputs": 2 + 2 * states, "norm_coefficient": 0.2}
    case = op(name, Given(0.4), Given(count), *lists, **common, **attributes)
    model, pack, outputs = run_in({TRAINING: 1}, case, device)
    for output, reference in zip(outputs, ReferenceEvaluator(model).run(None, pack.feeds), strict=True):
        assert relative_error(output, reference.astype(np.float32)) < 1e-6


def test_an_old_opset_is_read_while_its_operators_are_unchanged() -> None:
    _, pack, (y,) = run_in({"": 6}, op("Relu", op("Transpose", data(2, 3))))
    assert np.array_equal(y, np.maximum(*pack.feeds.values(), 0).T)
    with pytest.raises(KilnError, match="opset 6 for Add"):
        run_in({"": 6}, op("Add", X, X))
    with pytest.raises(KilnError, match="no opset for ONNX's own"):
        run_in({ML: 4}, op("Relu", X))


@pytest.mark.parametrize(
    ("case", "words"),
    [
        (op("DFT", data(2, 8, 3)), "a fixed size of 1 or 2"),
        (op("DFT", data(2, 8, 2), None, -1), "axes after 'axis'"),
        (op("DFT", data(2, 8, 2), None, Given(2)), "axes after 'axis'"),
        (op("DFT", data(2, 8, 2), 0), "'dft_length'"),
        (op("DFT", data(2, 8, 2), 2 * 2053), "no prime factor over 2048"),
        (op("DFT", data(2, 8, 2), Given(10**6)), "limit on a transform of dynamic length"),
        (op("STFT", data(2, 8, 1), 0, None, 4), "'frame_step'"),
        (op("STFT", data(2, 8, 1), 1, None, 9), "the length of 'signal'"),
        (op("STFT", data(2, 8, 1), 1, weight(3), 4), "'window' on axis 0"),
        (op("MelWeightMatrix", [3, 4], 16, 8000, 0.0, 4000.0), "'num_mel_bins' must be one number"),
        (op("Det", data(3, 4)), "rows and columns"),
        (op("Det", data(65, 65)), "a fixed number up to 64"),
        (op("Det", data(N, N)), "a fixed number up to 64"),
        (tf_idf(X), "integers, not float32"),
        (tf_idf(WHOLE, ngram_counts=[0, 2, 99]), "within the pool"),
        (tf_idf(WHOLE, ngram_counts=[0, 2, 7]), "2-grams ends inside one"),
        (tf_idf(WHOLE, ngram_indexes=[0, 1]), "'ngram_indexes' has 2 values, but needs 7"),
        (tf_idf(WHOLE, ngram_indexes=[-1] * 7), "'ngram_indexes' holds -1"),
        (tf_idf(WHOLE, pool_int64s=[1] * 14), "an n-gram twice"),
        (tf_idf(WHOLE, mode="IDF", weights=[1.0]), "'weights' has 1"),
        (tf_idf(WHOLE, mode="IDF", weights=[1.0] * 6 + [2.0], ngram_indexes=[3] * 7), "share column 3"),
        (tf_idf(WHOLE, mode="IDF", weights=[1.0] * 7, ngram_indexes=[1 << 25] * 7), "weights for 33554433 columns"),
        (ml("ArrayFeatureExtractor", X, Given([5])), "out of range"),
        (ml("LabelEncoder", WHOLE, keys_int64s=[1], values_strings=["a"]), "strings are not supported"),
        (ml("LabelEncoder", WHOLE, keys_int64s=[1, 2], values_int64s=[1]), "'values' has 1"),
        (ml("LabelEncoder", X, keys_int64s=[1], values_int64s=[1]), "its keys are int64"),
        (ml("Scaler", X, offset=[1.0, 2.0], scale=[1.0, 2.0]), "the features and the length of"),
        (op("Adam", 0.1, 0, X, X, X, domain=TRAINING), "'inputs' has 5"),
    ],
    ids=lambda value: value if isinstance(value, str) else value.type,
)
def test_bad_input_is_named(case: Node, words: str) -> None:
    with pytest.raises(KilnError, match=words):
        run_in({"": 22, ML: 4, TRAINING: 1}, case)
