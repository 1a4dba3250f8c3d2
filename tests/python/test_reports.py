"""The HTML reports of `kiln bench` and `kiln verify`."""

import base64
import io
from pathlib import Path

import numpy as np
import onnx
import pytest
from command import assert_refused, kiln, kiln_json, save_model, workspace
from pages import Element, read_page
from PIL import Image
from test_predict_cli import save
from verified_models import row_plus, save_chain, save_vision_models, spoil, verify

__all__ = ["workspace"]

MARKUP = """</td><script>alert("{0}")</script>' onload='&amp; 卷积"""


def save_softmaxes(path: str, length: int, first: str = "Softmax") -> None:
    """Its layers cannot be fused. The first one's name holds markup, a byte that is not UTF-8, and a control."""
    nodes = f"t1 = {first}(t0) " + " ".join(f"t{i + 1} = Softmax<axis = {i % 2}>(t{i})" for i in range(1, length))
    save_model(path, f"g (float[4, 4] t0) => (float[4, 4] t{length}) {{ {nodes} }}")
    model = onnx.load(path)
    model.graph.node[0].name = MARKUP + "@@"
    Path(path).write_bytes(model.SerializeToString().replace(b"@@", b"\xff\x1b"))


def pictures_in(element: Element) -> list[np.ndarray]:
    sources = [image.attributes["src"].removeprefix("data:image/jpeg;base64,") for image in element.all("img")]
    return [np.array(Image.open(io.BytesIO(base64.b64decode(text, validate=True))), int) for text in sources]


def marked_rows(element: Element) -> list[list[str]]:
    return [row.texts() for row in element.all("tr") if row.attributes.get("class") == "marked"]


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
    save_softmaxes("<i>模型&.onnx", 500)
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


def test_the_verdict_and_the_diverging_layer_are_those_of_the_json() -> None:
    save_chain("chain.onnx")
    spoil("chain.onnx", "wc", lambda weights: weights * 1.5)
    result = verify("spoiled.onnx --reference-model chain.onnx --report failed.html", 1)
    page = read_page("failed.html")
    assert page.all("h1")[0].texts()[0].startswith("Failed")
    assert "failed" in page["measures"].texts()
    assert {"chain.onnx", "spoiled.onnx", result["reference"]["model_hash"]} <= set(page["compared"].texts())
    assert [link.attributes["href"] for link in page.all("header")[0].all("a")] == ["#error-3"]
    assert marked_rows(page) == [page["error-3"].texts()]
    for number, layer in enumerate(result["layers"], 1):
        _, name, *_, error, _ = page[f"error-{number}"].texts()
        assert (name, float(error)) == (layer["name"], pytest.approx(layer["error"], rel=0.01))
    assert "conv_gemm" in " ".join(page["times"].texts())

    verify("chain.onnx --report passed.html")
    page = read_page("passed.html")
    assert page.all("h1")[0].texts()[0].startswith("Passed")
    assert marked_rows(page) == []


def test_a_nan_leads_a_long_list() -> None:
    save_softmaxes("long.onnx", 30)
    save_softmaxes("roots.onnx", 30, first="Sqrt")
    np.save("negative.npy", np.full((4, 4), -1, np.float32))
    verify("roots.onnx --reference-model long.onnx --input negative.npy --report nan.html", 1)
    page = read_page("nan.html")
    leader = page["errors"].all("tbody")[0].all("tr")[0].texts()
    assert leader[1].startswith(MARKUP)
    assert "NaN" in leader
    assert MARKUP in page.all("header")[0].all("a")[0].texts()[0]
    assert [bar.attributes["height"] for bar in page["errors"].all("rect")] == ["100.0"] * 30


def test_the_worst_image_shows_each_sides_overlay() -> None:
    save_vision_models()
    spoil("detect.onnx", "rest", row_plus(6, -0.6))
    Path("scene.png").rename("<u>划痕'.png")
    Path("labels.txt").write_text(f"{MARKUP}\ngreen\nblue\n", encoding="utf-8")
    shared = """"<u>划痕'.png" --labels-file labels.txt"""
    verify(f"spoiled.onnx {shared} --reference-model detect.onnx --report boxes.html", 1)
    worst = read_page("boxes.html")["worst"]
    assert worst.all("h3")[0].texts() == ["<u>划痕'.png"]
    assert [caption.texts()[1] for caption in worst.all("figcaption")] == [
        f"{MARKUP} \u00d71, blue \u00d71",
        f"{MARKUP} \u00d71",
    ]

    drawn = []
    for model in ["detect", "spoiled"]:
        kiln(f"predict {model}.onnx {shared} --device cpu --output-dir {model}")
        drawn.append(np.array(Image.open(next(Path(model).glob("*overlay*"))), int))
    distances = [[np.abs(shown - overlay).mean() for overlay in drawn] for shown in pictures_in(worst)]
    assert np.argmin(distances, axis=1).tolist() == [0, 1]


def test_a_large_class_map_is_shrunk_and_its_differences_are_tinted() -> None:
    spoil("colors.onnx", "same", lambda same: same * np.array([1, 0.1, 1]).reshape(3, 1, 1, 1))
    pixels = np.full((200, 2000, 3), [90, 80, 70], np.uint8)
    pixels[:, 1000:] = [80, 90, 70]
    save("wide.png", pixels)
    verify("spoiled.onnx wide.png --reference-model colors.onnx --task semantic --report map.html", 1)
    reference, candidate, differences = pictures_in(read_page("map.html"))
    assert reference.shape == candidate.shape == differences.shape == (67, 667, 3)
    tinted = [[picture[55, x, 0] > 120 for x in (300, 500)] for picture in (reference, candidate, differences)]
    assert tinted == [[False, True], [False, False], [False, True]]
