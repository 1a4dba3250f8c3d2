"""Every function's result and gradient, against PyTorch and against finite differences."""

import numpy as np
import pytest
import torch
from gradient_cases import CASES
from training import NO_GRAD, Optimizer, Step, Variable, modes


def inputs_of(name, dtype):
    rng = np.random.default_rng(5)
    arrays = [made(rng) if callable(made) else rng.normal(size=made) for made in CASES[name][0]]
    return [array.astype(dtype) if array.dtype.kind == "f" else array for array in arrays]


def variables_of(arrays, device):
    return [Variable.of(array, device, array.dtype.kind == "f") for array in arrays]


def seed_for(shape, dtype):
    return np.random.default_rng(6).normal(size=shape).astype(dtype)


def pytorch(name, arrays):
    """The result, and the gradient of each float input, in FP64."""
    tensors = [
        torch.tensor(a, dtype=torch.float64, requires_grad=True) if a.dtype.kind == "f" else torch.tensor(a)
        for a in arrays
    ]
    result = CASES[name][2](*tensors)
    result.backward(torch.tensor(seed_for(result.shape, np.float32), dtype=torch.float64))
    return result.detach().numpy(), [tensor.grad.numpy() for tensor in tensors if tensor.requires_grad]


def assert_close(found, expected):
    assert found.shape == expected.shape
    assert np.linalg.norm(found - expected) <= 1e-5 * np.linalg.norm(expected)


@pytest.mark.parametrize("name", CASES)
def test_each_function_matches_pytorch(name, device):
    arrays = inputs_of(name, np.float32)
    expected, expected_gradients = pytorch(name, arrays)
    variables = variables_of(arrays, device)
    result = CASES[name][1](*variables)
    assert_close(result.numpy(), expected)
    result.backward(Variable.of(seed_for(result.shape, np.float32), device))
    gradients = [variable.grad for variable in variables if variable.info.requires_grad]
    for gradient, wanted in zip(gradients, expected_gradients, strict=True):
        assert_close(gradient.numpy(), wanted)


@pytest.mark.parametrize("name", CASES)
def test_a_compiled_step_descends_along_the_same_gradient(name, device):
    arrays = inputs_of(name, np.float32)
    expected, expected_gradients = pytorch(name, arrays)
    variables = variables_of(arrays, device)
    parameters = [variable for variable in variables if variable.info.requires_grad]

    def loss(seed):
        result = CASES[name][1](*variables)
        return [result.mul(seed).sum(0), result]

    # So long a step leaves the gradient with all its digits.
    step = Step(Optimizer("sgd", parameters, learning_rate=4096), loss, results=2)
    assert_close(step(Variable.of(seed_for(expected.shape, np.float32), device))[1].numpy(), expected)
    floats = [array for array in arrays if array.dtype.kind == "f"]
    for before, after, wanted in zip(floats, parameters, expected_gradients, strict=True):
        assert_close((before - after.numpy()) / 4096, wanted)


@pytest.mark.parametrize("name", CASES)
def test_each_gradient_matches_finite_differences(name):
    arrays, function, rng = inputs_of(name, np.float64), CASES[name][1], np.random.default_rng(7)
    variables = variables_of(arrays, "cpu")
    result = function(*variables)
    seed = seed_for(result.shape, np.float64)
    result.backward(Variable.of(seed))

    def value(index, change):
        with modes(NO_GRAD):
            moved = [array + change if i == index else array for i, array in enumerate(arrays)]
            return (function(*variables_of(moved, "cpu")).numpy() * seed).sum()

    for index, variable in enumerate(variables):
        for _ in range(3 if variable.info.requires_grad else 0):
            change = rng.normal(size=variable.shape) * 1e-6
            slope = (value(index, change) - value(index, -change)) / 2
            assert (variable.grad.numpy() * change).sum() == pytest.approx(slope, rel=1e-6, abs=1e-13)


def test_ties_go_as_in_pytorch(device):
    x = np.random.default_rng(1).integers(0, 3, (2, 8, 7, 9)).astype(np.float32)
    ours, theirs = Variable.of(x, device, True), torch.tensor(x, requires_grad=True)
    pooled = ours.max_pool(3, 2, 1, 3, 2, 1).sum(0).add(ours.max(0, 1).sum(0))
    pooled.add(ours.maximum(1.0).add(ours.clamp(0.0, 1.0)).add(ours.relu()).add(ours.abs()).sum(0)).backward()
    elements = theirs.maximum(torch.tensor(1.0)) + theirs.clamp(0, 1) + theirs.relu() + theirs.abs()
    (torch.nn.functional.max_pool2d(theirs, 3, 2, 1).sum() + theirs.amax(1).sum() + elements.sum()).backward()
    assert_close(ours.grad.numpy(), theirs.grad.numpy())
