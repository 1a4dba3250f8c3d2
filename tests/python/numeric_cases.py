"""The families of Fourier transforms, determinants, n-grams and training forms."""

from typing import Any

import numpy as np
from generated import Dynamic, Given, Node, data, op, weight
from operator_cases import Cases, L, N, batch_norm, family, image, line, x


@family(20)
def fourier_transforms() -> Cases:
    real, pairs = data(N, L, 3, 1), data(N, 3, L, 2)
    for inverse in (0, 1):
        yield op("DFT", pairs, inverse=inverse)
        yield op("DFT", real, None, 1, inverse=inverse)
        yield from (op("DFT", pairs, length, -2, inverse=inverse) for length in (16, 74, Given(45)))
    yield from (op("DFT", real, length, 1, onesided=1) for length in (None, 64, 400))
    yield from (op("DFT", data(4, 5, 6, 2), None, Given(axis)) for axis in (0, -3, 2))
    yield op("DFT", data(N, 5, 6, 1), Given(9), Given(1), onesided=1)


@family(17)
def spectrograms() -> Cases:
    sound = data(N, Dynamic(700), 1)
    yield op("DFT", data(N, L, 3, 2))
    yield op("DFT", data(N, 3, L, 1), axis=2, onesided=1)
    yield op("STFT", sound, 160, op("HannWindow", 400))
    yield op("STFT", sound, Given(50), None, Given(33), onesided=0)
    yield op("STFT", sound, 99, data(Dynamic(64)), 64)
    yield op("STFT", data(N, 90), 7, weight(16), 16)
    yield op("MelWeightMatrix", 80, 400, 16000, 0.0, 8000.0)
    yield op("MelWeightMatrix", Given(23), Given(511), Given(22050), Given(130.0), Given(7600.0), output_datatype=11)


@family(22)
def determinants() -> Cases:
    yield from (op("Det", data(N, 3, size, size)) for size in (1, 2, 3, 7, 20))
    yield op("Det", Given([[[0.0, 2, 1], [0, 1, 3], [4, 1, 1]], [[0, 1, 2], [0, 3, 4], [0, 5, 7]]]))
    yield op("Det", data(4, 4))


@family(22)
def training_forms() -> Cases:
    for tensor in (image, line, data(L, 6)):
        case = batch_norm(tensor, 6, training_mode=1, momentum=0.7, epsilon=0.01)
        case.outputs = 3
        yield case
    for ratio, training in ((Given(0.0), Given(True)), (Given(0.3), Given(False)), (0.0, True), (None, Given(False))):
        yield op("Dropout", x, ratio, training if isinstance(training, Given) else np.bool_(training), outputs=2)


def tf_idf(tokens: Any, **changes: Any) -> Node:
    """The pool has two unigrams, three bigrams and two trigrams."""
    pool = {"pool_int64s": [2, -1, 0, 1, 1, 0, 2, 2, 0, 1, 2, -1, 2, 0], "ngram_counts": [0, 2, 8]}
    settings = {"mode": "TF", "min_gram_length": 1, "max_gram_length": 3, "max_skip_count": 0}
    return op("TfIdfVectorizer", tokens, **pool | settings | {"ngram_indexes": [4, 0, 6, 1, 5, 3, 2]} | changes)


@family(22)
def ngrams() -> Cases:
    tokens = data(Dynamic(5), L, low=-1, high=3, dtype=np.int64)
    for shortest, longest in ((1, 1), (1, 3), (2, 2), (3, 3)):
        for skips in (0, 2, 100):
            yield tf_idf(tokens, min_gram_length=shortest, max_gram_length=longest, max_skip_count=skips)
    for mode in ("TF", "IDF", "TFIDF"):
        # In any other order, ONNX Runtime's releases differ on whose a weight is.
        yield tf_idf(tokens, mode=mode, weights=[0.5, 2.0, 3.0, 0.1, 1.5, 7.0, 4.0], ngram_indexes=list(range(7)))
    yield tf_idf(data(L, low=-1, high=3, dtype=np.int32), mode="IDF", ngram_indexes=[4, 0, 4, 1, 11, 3, 2])
    yield tf_idf(Given([[2], [0]]), max_skip_count=1)
