"""Writes the files that a fuzzer starts from: `fuzz_seeds.py TARGET FOLDER`."""

import ast
import hashlib
import importlib
import io
import itertools
import json
import re
import struct
import sys
from collections.abc import Iterator
from pathlib import Path

import image_writers
import numpy as np
import onnx
import paused_cases
from generated import Pack
from node_suite import SUITE
from onnx import helper
from parity import ROOT
from PIL import Image

Seeds = Iterator[bytes]
LARGEST = 16384
EITHER = (False, True)


def npy() -> Seeds:
    codes = ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "b1"]
    shapes = [(), (0, 2), (5,), (2, 3, 4)]
    for code, ending, shape, order, version in itertools.product(codes, "<>", shapes, "CF", (1, 2, 3)):
        stream = io.BytesIO()
        np.lib.format.write_array(stream, np.ones(shape, ending + code, order), (version, 0))
        yield stream.getvalue()


def cache() -> Seeds:
    lines = [
        "TRT-8601-EntropyCalibration2",
        "images: 3c010204",
        "a:0: 3f291c07",
        "(Unnamed Layer* 3) [Shuffle]_output: 0",
    ]
    for ending, encoding in itertools.product(("\n", "\r\n"), ("utf-8", "utf-8-sig")):
        yield ending.join(lines).encode(encoding)


def checkpoint() -> Seeds:
    yield (ROOT / "tests" / "data" / "checkpoint-format-1.safetensors").read_bytes()
    for code, size in {0: 1, 2: 2, 4: 8, 6: 4, 11: 1, 15: 2}.items():  # TorchSharp's types
        yield bytes([2, 1, ord("w"), code, 2, 2, 3, *bytes(6 * size), 1, ord("b"), code, 0, *bytes(size)])


def metadata() -> Seeds:
    tests = (ROOT / "tests" / "vision" / "labels_test.cpp").read_text()
    for raw, escaped in re.findall(r'R"\((.*?)\)"|("(?:[^"\\\n]|\\.)*")', tests):
        text = raw or ast.literal_eval(escaped)
        yield from (text.encode(), text.encode("utf-16"), f"names={text}".encode())
    yield b"task=pose\nauthor=Ultralytics\nargs={'nms': True}\nimgsz=[640, 480]\nstride=32\nkpt_shape=[17, 3]"
    yield b'task=image-classification\nhead=RTDETR\nend2end=True\nid2label={"0": "cat"}'


def run_length_bmp(bits: int) -> bytes:
    """Has a run, a literal stretch, a jump, and both kinds of end."""
    pixels = bytes([2, 1, 0, 4, 1, 0, *[1, 0] * (bits // 8), 0, 0, 0, 2, 1, 1, 3, 1, 0, 1])
    header = struct.pack("<IiiHHII8xII", 40, 6, 4, 1, bits, 1 if bits == 8 else 2, len(pixels), 2, 0)
    return b"BM" + struct.pack("<I4xI", 62 + len(pixels), 62) + header + bytes(range(8)) + pixels


def image() -> Seeds:
    noise = np.random.default_rng(0).integers(0, 4, (9, 11, 4), np.uint8) * 80
    kinds = [("BMP", "raw", mode) for mode in ("1", "L", "P", "RGB", "RGBA")]
    kinds += [("TIFF", "jpeg", mode) for mode in ("L", "RGB", "YCbCr")]
    compressions = ["raw", "tiff_lzw", "tiff_adobe_deflate", "packbits"]
    kinds += itertools.product(["TIFF"], compressions, ["1", "L", "LA", "P", "RGB", "RGBA", "CMYK", "I;16", "F"])
    for kind, compression, mode in kinds:
        stream = io.BytesIO()
        Image.fromarray(noise).convert(mode).save(stream, kind, compression=compression)
        yield stream.getvalue()
    yield from map(run_length_bmp, (4, 8))
    for code, channels in [("u1", 4), ("u2", 3), ("i1", 1), ("i2", 1), ("u4", 1), ("f2", 1), ("f4", 3), ("f8", 1)]:
        for layout in itertools.product("<>", EITHER, EITHER, EITHER, [1, 3 if code[0] == "f" else 2]):
            yield image_writers.tiff(noise[..., :channels].astype(code), *layout)


def calibrated_options() -> bytes:
    """A section that takes the place of a plan's own."""
    raised = [{"name": "a", "precision": "fp32", "cause": "overflow", "reason": ""}]
    record = {"method": "min-max", "samples": 1, "raised": raised, "found_ranges": ["x"], "stale": False}
    options = {"precision": "int8", "optimization_level": 0, "workspace_limit": 0, "warmup_runs": 0}
    options |= {"shapes": [], "profiles": [], "debug_tensors": [], "deterministic": True}
    options |= {"ranges": {"x": [-1, 2.5]}, "calibration": record | {"measure": "m", "budget": 0.1, "loss": 0.05}}
    options["layer_precisions"] = [{"layers": "*", "precision": "int8"}, {"layers": "a", "precision": "fp32"}]
    text = json.dumps(options).encode()
    return struct.pack("<56sQ", b"options", len(text)) + text + bytes(-len(text) % 64)


def plan() -> Seeds:
    """The target puts the length and the checksum right."""
    # A pack for sm_86, with one winner and one binary.
    pack = b"\x10\x56\x1a\x03GPU\x20\x0d\x28\x01\x30\x56\x38\x52\x48\x00\x52\x01k\x58\x01\x60\x07\x6a\x04code"
    section = struct.pack("<56sQ64s", b"kernels sm_86", len(pack), pack)
    for path in sorted((ROOT / "tests" / "data").glob("*.kiln")):
        file = path.read_bytes()
        yield from (file, file[:-16] + section + file[-16:], file[:-16] + calibrated_options() + file[-16:])


def tensor() -> Seeds:
    for path in sorted(SUITE.glob("*/*/input_0.pb")):
        yield path.read_bytes()
    for code in helper.get_all_tensor_dtypes() - {onnx.TensorProto.STRING}:
        yield helper.make_tensor("x", code, [2, 2], [1, 1, 1, 1]).SerializeToString()


def with_weights(model: onnx.ModelProto, folder: Path, first: int) -> onnx.ModelProto:
    """The inputs from `first` on become weights, so that the importer reads their values."""
    changed = onnx.ModelProto.FromString(model.SerializeToString())
    for index, port in enumerate(model.graph.input):
        if index >= first and port.type.HasField("tensor_type"):
            weight = onnx.load_tensor(folder / "test_data_set_0" / f"input_{index}.pb")
            weight.name = port.name
            changed.graph.initializer.append(weight)
            changed.graph.input.remove(port)
    return changed


def with_dynamic_sizes(model: onnx.ModelProto) -> onnx.ModelProto:
    for port in model.graph.input:
        for size in port.type.tensor_type.shape.dim:
            size.dim_param = f"n{size.dim_value}"
    return model


def in_a_function(model: onnx.ModelProto) -> onnx.ModelProto:
    graph = model.graph
    inputs, outputs = [port.name for port in graph.input], [port.name for port in graph.output]
    model.functions.append(helper.make_function("f", "F", inputs, outputs, graph.node, model.opset_import))
    del graph.node[:]
    graph.node.append(helper.make_node("F", inputs, outputs, domain="f"))
    return model


def models() -> Iterator[onnx.ModelProto]:
    for number, path in enumerate(sorted(SUITE.glob("*/model.onnx"))):
        model = onnx.load(path)
        yield from (model, with_weights(model, path.parent, 0), with_weights(model, path.parent, 1))
        yield with_dynamic_sizes(with_weights(model, path.parent, 1))
        if number % 20 == 0:
            yield in_a_function(model)
    yield from (case.model() for case in paused_cases.CASES.values())
    modules = [importlib.import_module(path.stem) for path in sorted(Path(__file__).parent.glob("*_cases.py"))]
    families = {name: family for module in modules for name, family in getattr(module, "FAMILIES", {}).items()}
    for opset, cases in families.values():
        for case in cases:
            model = Pack.of(opset, [case]).model()
            model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
            yield model


TARGETS = {seeds.__name__: seeds for seeds in (npy, metadata, image, plan, tensor, cache, checkpoint)}
TARGETS["onnx"] = lambda: (model.SerializeToString() for model in models())


def main(target: str, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for seed in TARGETS[target]():
        if len(seed) <= LARGEST:
            (folder / hashlib.sha1(seed).hexdigest()).write_bytes(seed)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
