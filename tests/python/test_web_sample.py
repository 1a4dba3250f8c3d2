"""The C# sample `Web`, as the test `dotnet.build` built it, over HTTP and in a browser. Nothing here is timed."""

import io
import json
import signal
import struct
import subprocess
import sys
import zlib
from contextlib import closing

import numpy as np
import onnx
import onnx.parser
import pytest
from browser import DRIVER, ENTER, TAB, open_browser, wait_for
from parity import KILN, ROOT
from PIL import Image

sys.path.insert(0, str(ROOT / "bench"))

from web_answers import make_cases
from web_server import ASSETS, COMMAND, SAMPLE, Reply, Server, reset

pytestmark = pytest.mark.skipif(not SAMPLE.exists(), reason="build the sample first: ./dev test ctest -R dotnet.build")

MAX_BYTES, MAX_PIXELS = 400_000, 480 * 320
MARKUP = "<img src=x onerror=alert(1)> \"'&amp; #+% é欠陥"
LEFT = 'kiln_requests_total{code="499"}'
# With an hour's delay, a batch starts only when it is full.
PATIENT = ["--device", "cpu", "--max-delay", 3_600_000, "--batch", 4]


def encoded(kind, size=(64, 48), color="red", **options):
    file = io.BytesIO()
    Image.new("RGB", size, color).save(file, kind, **options)
    return file.getvalue()


def png_that_claims(width, height):
    file = encoded("PNG")
    header = b"IHDR" + struct.pack(">II", width, height) + file[24:29]
    return file[:12] + header + struct.pack(">I", zlib.crc32(header)) + file[33:]


def tiff_with(tags):
    entries = b"".join(struct.pack(">HHII", tag, 4, 1, value) for tag, value in tags.items())
    return b"MM\0*" + struct.pack(">IH", 8, len(tags)) + entries + bytes(4)


def replies(connections):
    for connection in connections:
        with closing(connection):
            yield Reply.read(connection)


def wait_for_metric(server, name, value):
    wait_for(lambda: server.metrics().get(name, 0) == value)


def queued(server, files):
    """Fewer uploads than a batch, in this order."""
    connections = []
    for file in files:
        connections.append(server.begin(file))
        wait_for_metric(server, "kiln_requests_waiting", len(connections))
    return connections


@pytest.fixture(scope="module")
def cases():
    return make_cases(str(KILN), "cpu", [(200, 152)] * 4 + [(131, 99)] * 2)


@pytest.fixture(scope="module")
def server():
    with Server("--device", "cpu", "--max-bytes", MAX_BYTES, "--max-pixels", MAX_PIXELS) as started:
        yield started


@pytest.fixture(scope="module")
def patient_server():
    with Server(*PATIENT, "--capacity", 4, "--max-pixels", MAX_PIXELS) as started:
        yield started


@pytest.fixture
def patient(patient_server):
    wait_for_metric(patient_server, "kiln_requests_in_flight", 0)
    return patient_server


def save_model(folder, graph, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {graph}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(v.astype("f4"), k) for k, v in weights.items())
    onnx.save(model, folder / "model.onnx")
    (folder / "labels.json").write_text(json.dumps([MARKUP, "green", "blue"]))
    return "--device", "cpu", "--model", folder / "model.onnx", "--labels-file", folder / "labels.json"


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    """Its classes are a picture's channels, and red is named MARKUP."""
    graph = "g (float[1, 3, 8, 8] x) => (float[1, 3] y) { m = GlobalAveragePool(x) y = Flatten(m) }"
    options = save_model(tmp_path_factory.mktemp("classifier"), graph)
    with Server(*options, "--task", "classify", "--upload-timeout", 2) as started:
        yield started


def test_answers_are_those_of_kiln_predict(server, cases):
    for case in cases:
        answer = server.predict(case.file, case.name).json()
        assert case.fault_in(answer) is None
        assert answer["findings"]
        assert answer["batch"] == 1
        assert " ".join(answer["timing_ms"]) == "queue decode preprocess inference postprocess draw total"


def test_the_check_of_answers_notices_another_pictures(server, cases):
    right, other = (server.predict(case.file, cases[0].name).json() for case in cases[:2])
    assert "only one" in cases[0].fault_in(right | {"findings": other["findings"]})
    assert "overlay" in cases[0].fault_in(right | {"overlay": other["overlay"]})


def test_health_info_and_metrics(server):
    assert server.request("GET", "/healthz").body == b"ok\n"
    info = server.request("GET", "/info").json()
    assert info.items() >= {"model": "defects.onnx", "task": "semantic", "batch": 8, "max_bytes": MAX_BYTES}.items()
    assert server.request("GET", "/predict").status == 405
    assert server.request("GET", "/metrics").headers["Content-Type"].startswith("text/plain; version=0.0.4")

    before = server.metrics()
    assert [server.predict(file).status for file in (encoded("PNG"), b"")] == [200, 400]
    after = server.metrics()
    for name in (
        'kiln_requests_total{code="200"}',
        'kiln_requests_total{code="400"}',
        'kiln_request_seconds_bucket{le="+Inf"}',
        'kiln_batch_size_bucket{le="1"}',
        'kiln_batch_size_bucket{le="64"}',
    ):
        assert after[name] == before.get(name, 0) + 1
    assert after["process_resident_memory_bytes"] > 1e7


KINDS = {
    "png": ("PNG", {}),
    "jpeg": ("JPEG", {"comment": b"\xff\xc0\0\x11\x08\0\1\0\1"}),  # The comment looks like a frame of one pixel.
    "progressive": ("JPEG", {"progressive": True}),
    "bmp": ("BMP", {}),
    "tiff": ("TIFF", {"compression": "tiff_lzw"}),
    "bigtiff": ("TIFF", {"big_tiff": True}),
}


@pytest.mark.parametrize(("kind", "options"), KINDS.values(), ids=KINDS)
def test_the_pixel_limit_is_exact(server, kind, options):
    def status(width, height):
        file = io.BytesIO()
        Image.new("L", (width, height)).save(file, kind, **options)
        return server.predict(file.getvalue()).status

    assert [status(480, 320), status(481, 320), status(480, 321)] == [200, 413, 413]


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "BMP", "TIFF"])
def test_a_file_cut_short_is_refused(server, kind):
    file = encoded(kind)
    for length in [*range(4, 40, 3), len(file) // 2, len(file) - 2]:
        assert server.predict(file[:length]).status == 400, length


BAD = {
    "empty": (b"", 400, "empty"),
    "text": (b"hello", 415, "not a JPEG, PNG, BMP or TIFF"),
    "gif": (encoded("GIF"), 415, "not a JPEG, PNG, BMP or TIFF"),
    "fax": (encoded("TIFF").replace(b"\3\1\3\0\1\0\0\0\1", b"\3\1\3\0\1\0\0\0\4"), 415, "fax"),
    "damaged": (png_that_claims(64, 100), 400, "damaged"),
    "no pixels": (png_that_claims(0, 0), 400, "damaged"),
    "huge png": (png_that_claims(20_000, 20_000), 413, "20000x20000"),
    "largest png": (png_that_claims(2**32 - 1, 2**32 - 1), 413, "4294967295x4294967295"),
    "huge tile": (tiff_with({256: 8, 257: 8, 322: 20_000, 323: 20_000}), 413, "20000x20000"),
    "one byte over": (encoded("PNG").ljust(MAX_BYTES + 1), 413, "400,000 bytes"),
    "far too long": (bytes(40_000_000), 413, "400,000 bytes"),
}


@pytest.mark.parametrize(("file", "status", "words"), BAD.values(), ids=BAD)
def test_a_bad_upload_is_told_why(server, file, status, words):
    reply = server.predict(file)
    assert reply.status == status
    assert words in reply.json()["error"]


def test_the_byte_limit_is_exact_for_a_chunked_body(server):
    file = encoded("PNG").ljust(MAX_BYTES)
    assert server.request("POST", "/predict", iter([file[:100], file[100:]])).status == 200
    assert server.request("POST", "/predict", iter([file, b" "])).status == 413


def test_a_form_is_told_what_to_send(server):
    reply = server.request("POST", "/predict", b"--x", {"Content-Type": "multipart/form-data; boundary=x"})
    assert reply.status == 415
    assert "--data-binary" in reply.json()["error"]


def test_a_stalled_upload_loses_its_place(classifier):
    [reply] = replies([classifier.begin(encoded("PNG"), sent=20)])
    assert reply.status == 408
    assert classifier.metrics()["kiln_requests_in_flight"] == 0


@pytest.mark.parametrize(("chosen", "batch"), [((0, 1, 2, 3), 4), ((0, 4, 1, 5), 2)], ids=["one size", "two sizes"])
def test_concurrent_uploads_share_runs_and_get_their_own_answers(patient, cases, chosen, batch):
    runs = patient.metrics()["kiln_batch_size_count"]
    connections = [patient.begin(cases[i].file, cases[i].name) for i in chosen]
    for i, reply in zip(chosen, replies(connections), strict=True):
        assert cases[i].fault_in(reply.json()) is None
        assert reply.json()["batch"] == batch
    assert patient.metrics()["kiln_batch_size_count"] == runs + 4 // batch


def test_a_batch_stays_within_the_pixel_limit(patient):
    half = encoded("PNG", (480, 160))
    connections = queued(patient, [half, half])
    with closing(patient.begin(half)):
        assert [reply.json()["batch"] for reply in replies(connections)] == [2, 2]
        assert patient.metrics()["kiln_requests_waiting"] == 1


def test_a_damaged_picture_fails_alone(patient, cases):
    damaged = patient.begin(png_that_claims(64, 100))
    bad, *good = replies([damaged, *(patient.begin(case.file, case.name) for case in cases[:3])])
    assert bad.status == 400
    assert [case.fault_in(reply.json()) for case, reply in zip(cases[:3], good, strict=True)] == [None] * 3


@pytest.mark.parametrize("leave", [reset, lambda connection: connection.close()], ids=["reset", "close"])
def test_a_client_that_leaves_frees_its_place_and_costs_no_run(patient, cases, leave):
    before = patient.metrics()
    connections = [*queued(patient, [cases[0].file]), patient.begin(cases[0].file, sent=100)]
    wait_for_metric(patient, "kiln_requests_in_flight", 2)
    for connection in connections:
        leave(connection)
    wait_for_metric(patient, LEFT, before.get(LEFT, 0) + 2)
    after = patient.metrics()
    assert after["kiln_requests_in_flight"] == after["kiln_requests_waiting"] == 0
    assert after["kiln_batch_size_count"] == before["kiln_batch_size_count"]


def test_overload_gets_503_and_harms_nobody(patient, cases):
    file = cases[0].file
    held = [patient.begin(file, sent=100) for _ in range(4)]
    wait_for_metric(patient, "kiln_requests_in_flight", 4)
    refused = patient.predict(file)
    assert (refused.status, refused.headers["Retry-After"]) == (503, "1")
    assert "busy" in refused.json()["error"]
    assert patient.request("GET", "/healthz").status == 200

    for connection in held:
        connection.send(file[100:])
    assert [reply.status for reply in replies(held)] == [200] * 4
    wait_for_metric(patient, "kiln_requests_in_flight", 0)
    assert [reply.status for reply in replies([patient.begin(file) for _ in range(4)])] == [200] * 4


def test_stopping_answers_what_has_arrived(cases):
    with Server(*PATIENT) as server:
        connections = [*queued(server, [cases[0].file]), server.begin(cases[0].file, sent=100)]
        wait_for_metric(server, "kiln_requests_in_flight", 2)
        server.process.send_signal(signal.SIGTERM)
        assert [reply.status for reply in replies(connections)] == [200, 503]
        assert server.process.wait(60) == 0


def test_names_and_labels_stay_text_in_json(classifier):
    reply = classifier.predict(encoded("PNG"), MARKUP)
    assert reply.json()["image"] == reply.json()["findings"][0]["label"] == MARKUP
    assert b"<" not in reply.body
    assert reply.headers["X-Content-Type-Options"] == "nosniff"


def test_a_detector_of_fixed_size_joins_pictures_of_any_size(tmp_path):
    # Its one confident box is the middle of the picture, and that box's scores are the mean colour.
    graph = """g (float[n, 3, 32, 32] x) => (float[n, 7, 64] y) <int64[3] flat = {0, 3, 1}> {
        m = GlobalAveragePool(x) colors = Reshape(m, flat) s = MatMul(spread, colors) y = Add(s, boxes) }"""
    boxes = np.tile([[16], [16], [16], [16], [0], [0], [0]], 64)
    options = save_model(tmp_path, graph, spread=np.eye(7, 3, -4), boxes=boxes)
    with Server(*options, *PATIENT, "--batch", 2, "--task", "detect") as server:
        files = encoded("PNG", (64, 64), "blue"), encoded("PNG", (32, 32), "lime")
        blue, green = (reply.json() for reply in replies([server.begin(file) for file in files]))
    assert blue["findings"] == [{"class": 2, "label": "blue", "score": pytest.approx(1), "box": [16, 16, 48, 48]}]
    assert green["findings"] == [{"class": 1, "label": "green", "score": pytest.approx(1), "box": [8, 8, 24, 24]}]
    assert blue["batch"] == green["batch"] == 2


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("--help", 0, "default: 127.0.0.1:5080"),
        ("--port 1", 2, "Unexpected argument '--port'"),
        ("--listen 8080", 2, "--listen needs an IP address and a port"),
        ("--capacity 0", 2, "--capacity needs a number from 1"),
        ("--task 3", 2, "--task cannot be '3'"),
        ("--model missing.onnx", 2, "--model needs --task"),
        ("--model missing.onnx --task detect", 2, "missing.onnx"),
        ("--device cpu --listen 127.0.0.1:{port}", 2, "address already in use"),
    ],
)
def test_the_command_line(server, arguments, status, words):
    command = [*COMMAND, *arguments.format(port=server.port).split()]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == status
    assert words in (done.stderr if status else done.stdout)
    assert len(done.stderr.splitlines()) == (status != 0)


@pytest.fixture(scope="module")
def browser():
    if DRIVER is None:
        pytest.skip("the page's tests need Chromium: apt-get install chromium chromium-driver")
    with open_browser() as opened:
        yield opened


def wait_for_overlay(browser, name, width):
    wait_for(lambda: browser.texts("#name") == [name])
    wait_for(lambda: browser.evaluate("document.querySelector('#overlay').naturalWidth") == width)


def test_the_page_works_by_keyboard_and_loads_nothing_from_elsewhere(browser, server):
    browser.open(server.url)
    browser.evaluate("document.querySelector('#file').onclick = e => { window.asked = true; e.preventDefault() }")
    for title in "Health", "Metrics", "Choose a file", "Try the sample":
        browser.press(TAB)
        assert browser.texts(":focus-visible") == [title]
        if title == "Choose a file":
            browser.press(ENTER)
            assert browser.evaluate("window.asked")
    browser.press(ENTER)
    wait_for_overlay(browser, "sample.png", 480)
    browser.press(TAB)
    assert browser.texts(":focus-visible") == ["Save the overlay"]

    findings = server.predict((ASSETS / "sample.png").read_bytes()).json()["findings"]
    assert browser.texts("#findings td:last-child") == [f"{finding['area']} px" for finding in findings]
    times = [float(text.removesuffix(" ms").replace(",", "")) for text in browser.texts("#timings td:last-child")]
    assert len(times) == 7
    assert times[-1] == max(times) > 0
    loaded = browser.evaluate("performance.getEntriesByType('resource').map(entry => entry.name)")
    assert {address.startswith(server.url + "/") for address in loaded} == {True}
    assert browser.console() == []


def test_the_page_shows_a_refusal_and_recovers(browser, server, cases, tmp_path):
    (tmp_path / f"{MARKUP}.png").write_text("hello")
    (tmp_path / "good.png").write_bytes(cases[0].file)
    browser.open(server.url)
    browser.choose(tmp_path / f"{MARKUP}.png")
    assert wait_for(lambda: browser.texts("#error")) == [f"{MARKUP}.png: The file is not a JPEG, PNG, BMP or TIFF."]
    browser.choose(tmp_path / "good.png")
    wait_for_overlay(browser, "good.png", 200)
    assert browser.texts("#error") == []


def test_a_dropped_files_name_and_labels_stay_text_in_the_page(browser, classifier, tmp_path):
    path = tmp_path / f"{MARKUP}.png"
    path.write_bytes(encoded("PNG", (320, 200)))
    browser.open(classifier.url)
    browser.drop(path)
    wait_for_overlay(browser, path.name, 320)
    assert browser.texts("#findings th")[0] == MARKUP
    assert browser.evaluate("document.querySelectorAll('main img').length") == 1
    assert browser.console() == []
