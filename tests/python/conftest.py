"""Fixtures for every test. `report` prints a measured error at the end of the run, from any process."""

from collections.abc import Callable
from typing import Any

import pytest
from parity import Target

PROPERTY = "measured"


@pytest.fixture(params=["cpu", "cuda"])
def device(request: pytest.FixtureRequest) -> str:
    Target(request.param, "fp32").skip_if_absent()
    return request.param


@pytest.fixture
def report(request: pytest.FixtureRequest) -> Callable[[str], None]:
    return lambda text: request.node.user_properties.append((PROPERTY, text))


def pytest_terminal_summary(terminalreporter: Any) -> None:
    results = [*terminalreporter.getreports("passed"), *terminalreporter.getreports("failed")]
    lines = [
        f"{result.head_line}: {text}" for result in results for key, text in result.user_properties if key == PROPERTY
    ]
    if lines:
        terminalreporter.section("measured against ONNX Runtime")
        for line in sorted(lines):
            terminalreporter.line(line)
