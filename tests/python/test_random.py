"""The operators that draw random numbers, by their distributions. Each has a seed, so no test can flake."""

import numpy as np
import pytest
from library import KilnError, run_model
from parity import Array
from paused_cases import case

COUNT = 40_000
SLACK = 4 / np.sqrt(COUNT)  # Four standard errors of the mean of something whose deviation is 1.


def run(text: str, device: str, *inputs: object) -> list[Array]:
    given = case(text, inputs)
    return run_model(given.model().SerializeToString(), given.feeds()[0], len(given.model().graph.output), device)


def splitmix(key: int, count: int) -> Array:
    x = np.uint64(key) + np.arange(count, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        x = (x ^ (x >> np.uint64(shift))) * np.uint64(factor)
    return x


def test_draws_are_splitmix_of_the_runs_key(device: str) -> None:
    first_of_mt19937_64_from_zero = 2947667278772165694
    (y,) = run("() => (double[999] y) { y = RandomUniform<shape = [999], dtype = 11, seed = 0.0>() }", device)
    np.testing.assert_array_equal(y, ((splitmix(first_of_mt19937_64_from_zero, 999) >> np.uint64(12)) + 0.5) / 2**52)


def test_uniform_and_normal(device: str) -> None:
    uniform, normal, other = run(
        f"""(float[n, 2] x) => (float[n, 2] u, float[n, 2] g, float[{COUNT}] h) {{
          u = RandomUniformLike<low = -3.0, high = 5.0, seed = 1.0>(x)
          g = RandomNormalLike<mean = 7.0, scale = 2.0, seed = 2.0>(x)
          h = RandomNormal<shape = [{COUNT}], seed = 3.0>() }}""",
        device,
        np.ones((COUNT // 2, 2)),
    )
    assert np.abs(np.histogram(uniform, 8, (-3, 5))[0] / COUNT - 1 / 8).max() < SLACK / 3
    assert -3 < uniform.min() < uniform.max() < 5
    standard = (normal.ravel() - 7) / 2
    for moment, expected, deviation in ((1, 0, 1), (2, 1, 1.5), (3, 0, 4), (4, 3, 10)):
        assert abs((standard**moment).mean() - expected) < SLACK * deviation
    assert abs((standard * other).mean()) < SLACK
    assert abs((other[1:] * other[:-1]).mean()) < SLACK


def test_choices(device: str) -> None:
    chances = np.array([0, 0.1, 0.25, 0.65])
    coins, classes = run(
        f"""(float[n, 4] p, float[1, 4] scores) => (bool[n, 4] coins, int32[1, {COUNT}] classes) {{
          coins = Bernoulli<dtype = 9, seed = 1.0>(p)
          classes = Multinomial<sample_size = {COUNT}, seed = 2.0>(scores) }}""",
        device,
        np.tile(chances, (COUNT, 1)),
        [[-np.inf, *(np.log(chances[1:]) + 9)]],
    )
    for shares in (coins.mean(axis=0), np.bincount(classes[0]) / COUNT):
        assert shares[0] == 0
        assert np.abs(shares - chances).max() < SLACK / 2


DROPOUT = (
    "(float[n] x, float ratio, bool on) => (float[n] y, bool[n] kept) { y, kept = Dropout<seed = 4>(x, ratio, on) }"
)


def test_dropout_in_training(device: str) -> None:
    x = np.linspace(1, 2, COUNT, dtype=np.float32)
    y, kept = run(DROPOUT, device, x, 0.25, True)
    assert abs(kept.mean() - 0.75) < SLACK / 2
    np.testing.assert_allclose(y, x * kept / 0.75, rtol=1e-6)
    with pytest.raises(KilnError, match="'ratio' must be"):
        run(DROPOUT, device, x, 1, True)


def test_each_draw_is_new_and_only_a_seed_repeats(device: str) -> None:
    def turns(seed: str) -> Array:
        text = f"""(int64 n) => (float[?, 3] y) {{ y = Loop(n, "") <
          body = b (int64 i, bool c) => (bool d, float[3] r) {{
            d = Identity(c) r = RandomUniform<shape = [3]{seed}>() }}> }}"""
        return run(text, device, 4)[0]

    assert len(np.unique(turns(", seed = 5.0"))) == 12
    np.testing.assert_array_equal(turns(", seed = 5.0"), turns(", seed = 5.0"))
    assert not np.array_equal(turns(""), turns(""))
