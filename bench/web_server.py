"""Starts the C# sample `Web` on a free port of this machine, and talks to it. Its tests use this too."""

import http.client
import json
import re
import socket
import subprocess
import tempfile
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlencode

from programs import ProgramError

ROOT = Path(__file__).resolve().parents[1]
SAMPLE = ROOT / "build" / "dotnet" / "bin" / "Web" / "release" / "Web.dll"
ASSETS = ROOT / "dotnet" / "samples" / "Demo" / "assets"
DOTNET = [str(ROOT / "dev"), "aspnet"]
COMMAND = [*DOTNET, str(SAMPLE)]
TIMEOUT = 120


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @classmethod
    def read(cls, connection: http.client.HTTPConnection) -> Self:
        response = connection.getresponse()
        return cls(response.status, response.headers, response.read())

    def json(self) -> Any:
        return json.loads(self.body)


class Server:
    def __init__(self, *options: object) -> None:
        # The first use fetches the runtime and says so, which must not count as the server's log.
        subprocess.run([*DOTNET, "--list-runtimes"], stdout=subprocess.DEVNULL, check=True)
        self._errors = tempfile.TemporaryFile("w+")  # noqa: SIM115
        command = [*COMMAND, "--listen", "127.0.0.1:0", *map(str, options)]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=self._errors, text=True)
        for line in self.process.stdout or ():
            if found := re.match(r"Listening on (http://127\.0\.0\.1:(\d+))", line):
                self.url, self.port = found[1], int(found[2])
                return
        raise ProgramError(f"the server ended with status {self.process.wait()}: {self._log()}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """The server must stop cleanly, and have logged nothing."""
        self.process.terminate()
        try:
            self.process.communicate(timeout=TIMEOUT)
        finally:
            self.process.kill()
        if (log := self._log()) or self.process.returncode != 0:
            raise ProgramError(f"the server ended with status {self.process.returncode}: {log}")

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT)

    def request(self, method: str, path: str, body: Any = None, headers: dict[str, str] | None = None) -> Reply:
        with closing(self.connect()) as connection:
            connection.request(method, path, body, headers or {})
            return Reply.read(connection)

    def begin(self, file: bytes, name: str = "upload", sent: int | None = None) -> http.client.HTTPConnection:
        """Sends the file, or only its first `sent` bytes, and leaves the reply to be read."""
        connection = self.connect()
        path = f"/predict?{urlencode({'name': name})}"
        connection.request("POST", path, file[:sent], {"Content-Length": str(len(file))})
        return connection

    def predict(self, file: bytes, name: str = "upload") -> Reply:
        with closing(self.begin(file, name)) as connection:
            return Reply.read(connection)

    def metrics(self) -> dict[str, float]:
        lines = self.request("GET", "/metrics").body.decode().splitlines()
        return {name: float(value) for name, value in (line.split(" ") for line in lines if line[0] != "#")}

    def _log(self) -> str:
        with self._errors:
            self._errors.seek(0)
            return self._errors.read()[-4000:]


def reset(connection: http.client.HTTPConnection) -> None:
    """Leaves as a crashed client does, with no goodbye."""
    connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, b"\1\0\0\0\0\0\0\0")
    connection.close()
