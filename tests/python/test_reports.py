"""The HTML reports of `kiln bench` and `kiln verify`."""

from pathlib import Path

import onnx
import pytest
from command import assert_refused, device, kiln, kiln_json, save_model, workspace
from pages import read_page

__all__ = ["device", "workspace"]

MARKUP = """</td><script>alert("{0}")</script>' onload='&amp; 卷积"""


def save_chain(path: str, length: int) -> None:
    """Its layers cannot be fused. The first one's name holds markup, a byte that is not UTF-8, and a control."""
    nodes = " ".join(f"t{i + 1} = Softmax<axis = {i % 2}>(t{i})" for i in range(length))
    save_model(path, f"g (float[4, 4] t0) => (float[4, 4] t{length}) {{ {nodes} }}")
    model = onnx.load(path)
    model.graph.node[0].name = MARKUP + "@@"
    Path(path).write_bytes(model.SerializeToString().replace(b"@@", b"\xff\x1b"))


def test_a_timing_report_agrees_with_the_json(device: str) -> None:
    measured = kiln_json(f"bench model.onnx --device {device} --runs 4 --layers --report times.html")
    page = read_page("times.html")
    headline = page.all("h1")[0].texts()[0]
    assert float(headline.split()[0]) == pytest.approx(measured["latency_ms"]["median"], rel=0.01, abs=1e-4)
    assert "Input a float32 1x3." in page.all("header")[0].texts()[-1]
    for number, layer in enumerate(measured["layers"], 1):
        _, name, detail, milliseconds, _ = page[f"time-{number}"].texts()
        assert (name, detail) == (layer["name"], f"{layer['op']} · float32 · {layer['kernel']}")
        assert float(milliseconds) == pytest.approx(layer["median_ms"], rel=0.01, abs=1e-4)
    assert not page.all("details")


def test_a_long_list_is_charted_and_folded_and_names_stay_text() -> None:
    save_chain("<i>模型&.onnx", 500)
    kiln("bench '<i>模型&.onnx' --device cpu --runs 1 --report 报告.html")
    page = read_page("报告.html")
    assert page.all("title")[0].texts() == ["Times of <i>模型&.onnx"]
    assert page["time-1"].texts()[1] == MARKUP + "\ufffd\ufffd"
    assert len(page.all("rect")) == 500
    slowest, whole, kinds = ([row.texts() for row in body.all("tr")] for body in page["times"].all("tbody"))
    assert [row[3] for row in slowest] == sorted((row[3] for row in whole), key=float, reverse=True)[:10]
    assert len(page.all("details")[0].all("tr")) == 501
    assert [row[:3] for row in kinds] == [["softmax", "float32", "500"]]


def test_a_report_replaces_no_model_and_needs_its_folder() -> None:
    assert_refused("bench model.onnx --device cpu --report model.onnx", "would replace")
    assert_refused("bench model.onnx --device cpu --report missing/times.html", "missing")
