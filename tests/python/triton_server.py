"""Starts a real Triton server with Kiln's backend, on the loopback address alone."""

import contextlib
import itertools
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import onnx
import pytest
from parity import KILN, Array, relative_error, run_onnxruntime

if "KILN_TRITON" not in os.environ:
    pytest.skip("KILN_TRITON is not set; ./dev test fetches Triton and sets it", allow_module_level=True)
sys.path.append(os.environ["KILN_TRITON"])

import tritonclient.http as http
from tritonclient.utils import InferenceServerException as TritonError
from tritonclient.utils import np_to_triton_dtype

PROGRAM = Path(os.environ["KILN_TRITON"]) / "pytriton" / "tritonserver" / "bin" / "tritonserver"
BUILD = Path(KILN).resolve().parents[1]
HOST = "127.0.0.1"
PATIENCE_SECONDS = 120
ON_CPU = "instance_group { kind: KIND_CPU }"

Tensors = Mapping[str, Array]


def parameters(**values: object) -> str:
    return "".join(f' parameters {{ key: "{k}" value {{ string_value: "{v}" }} }}' for k, v in values.items())


def full_batches(rows: int) -> str:
    """Triton holds a batch back until it has this many rows, so no test depends on how fast its clients are."""
    return f"max_batch_size: {rows} dynamic_batching {{ max_queue_delay_microseconds: 60000000 }}"


class Server:
    def __init__(self, folder: Path, port: int) -> None:
        self.repository = folder / "models"
        self.log = folder / "server.log"
        self.url = f"{HOST}:{port}"
        self.numbers = itertools.count()

    def client(self) -> http.InferenceServerClient:
        """A client belongs to the thread that made it."""
        return http.InferenceServerClient(self.url, network_timeout=PATIENCE_SECONDS)

    def is_live(self) -> bool:
        with contextlib.suppress(ConnectionError), self.client() as client:
            return client.is_server_live()
        return False

    def add(self, model: onnx.ModelProto, config: str = "", file: str = "model.onnx", group: str = ON_CPU) -> "Served":
        served = Served(self, f"model{next(self.numbers)}", model, file)
        served.configure(config, group)
        return served

    def serve(self, model: onnx.ModelProto, config: str = "", **options: str) -> "Served":
        return self.add(model, config, **options).load()


class Served:
    """A model in the server's repository."""

    def __init__(self, server: Server, name: str, model: onnx.ModelProto, file: str) -> None:
        self.server, self.name = server, name
        self.folder = server.repository / name
        self.version = self.folder / "1"
        self.version.mkdir(parents=True)
        self.source = server.repository.parent / f"{name}.onnx"
        onnx.save(model, self.source)
        onnx.save(model, self.version / file)

    def configure(self, config: str, group: str = ON_CPU) -> None:
        (self.folder / "config.pbtxt").write_text(f'backend: "kiln" {group} {config}')

    def load(self) -> "Served":
        with self.server.client() as client:
            client.load_model(self.name)
        return self

    def refusal(self) -> str:
        with pytest.raises(TritonError) as caught:
            self.load()
        return caught.value.message()

    def config(self) -> dict[str, Any]:
        with self.server.client() as client:
            return client.get_model_config(self.name)

    def statistics(self) -> dict[str, Any]:
        with self.server.client() as client:
            return client.get_inference_statistics(self.name)["model_stats"][0]

    def runs(self) -> dict[int, int]:
        """How many runs Triton has counted of each batch size."""
        return {batch["batch_size"]: batch["compute_infer"]["count"] for batch in self.statistics()["batch_stats"]}

    def outcomes(self) -> tuple[int, int]:
        """The requests that Triton has counted as succeeded, and as failed."""
        counts = self.statistics()["inference_stats"]
        return counts["success"]["count"], counts["fail"]["count"]

    def loads(self) -> list[str]:
        """The log has a line for each engine."""
        return [line for line in self.server.log.read_text().splitlines() if f"'{self.name}' version 1 loaded" in line]

    def infer(self, inputs: Tensors, outputs: Sequence[str] = (), binary: bool = True) -> dict[str, Array]:
        given = [
            http.InferInput(name, array.shape, np_to_triton_dtype(array.dtype)).set_data_from_numpy(array, binary)
            for name, array in inputs.items()
        ]
        with self.server.client() as client:
            result = client.infer(self.name, given, outputs=[http.InferRequestedOutput(name) for name in outputs])
        return {output["name"]: result.as_numpy(output["name"]) for output in result.get_response()["outputs"]}

    def infer_at_once(self, clients: Sequence[Sequence[Tensors]]) -> list[Any]:
        """Each client sends its requests in turn. Returns the outputs or the error of each, client by client."""

        def outcome(inputs: Tensors) -> dict[str, Array] | TritonError:
            try:
                return self.infer(inputs)
            except TritonError as error:
                return error

        with ThreadPoolExecutor(len(clients)) as pool:
            return [*itertools.chain(*pool.map(lambda requests: [outcome(inputs) for inputs in requests], clients))]

    def assert_right(self, inputs: Tensors, outputs: Any) -> float:
        """Compares with ONNX Runtime's answer to this request alone, and returns the largest error."""
        assert isinstance(outputs, dict), outputs
        names = [output.name for output in onnx.load(self.source).graph.output]
        expected = dict(zip(names, run_onnxruntime(self.source, inputs), strict=True))
        assert outputs.keys() == expected.keys()
        error = max(relative_error(outputs[name], expected[name]) for name in names)
        assert error < 1e-4
        return error


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


@contextlib.contextmanager
def running_server(folder: Path, *options: str) -> Iterator[Server]:
    port = free_port()
    server = Server(folder, port)
    server.repository.mkdir()
    command = [
        PROGRAM,
        f"--model-repository={server.repository}",
        f"--backend-directory={BUILD / 'triton' / 'backends'}",
        "--model-control-mode=explicit",
        f"--http-address={HOST}",
        f"--http-port={port}",
        *(f"--allow-{service}=false" for service in ("grpc", "metrics", "sagemaker", "vertex-ai")),
        *options,
    ]
    environment = {"KILN_NVRTC": str(BUILD / "lib"), **os.environ}
    with server.log.open("w") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, env=environment)
    try:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while "Started HTTPService" not in server.log.read_text() or not server.is_live():
            assert process.poll() is None and time.monotonic() < deadline, server.log.read_text()[-4000:]
            time.sleep(0.05)
        yield server
        process.terminate()
        assert process.wait(PATIENCE_SECONDS) == 0, server.log.read_text()[-4000:]
    finally:
        process.kill()
        process.wait()
