"""Drives headless Chromium through chromedriver, with the few WebDriver calls that the tests need."""

import http.client
import json
import re
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

DRIVER = shutil.which("chromedriver")
TAB, ENTER = "\ue004", "\ue007"
# Its sandbox cannot start as root. No name resolves, so it reaches only the test's server.
FLAGS = [
    "--headless",
    "--no-sandbox",
    "--disable-dev-shm-usage",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def wait_for(condition: Callable[[], Any]) -> Any:
    end = time.monotonic() + 60
    while not (value := condition()):
        assert time.monotonic() < end, "the condition never held"
        time.sleep(0.02)
    return value


class Browser:
    def __init__(self, port: int) -> None:
        self.port, self.path = port, "/session"
        wanted = {"goog:chromeOptions": {"args": FLAGS}, "goog:loggingPrefs": {"browser": "ALL"}}
        self.path += "/" + self.call("", capabilities={"alwaysMatch": wanted})["sessionId"]

    def call(self, command: str, method: str = "POST", **body: Any) -> Any:
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)) as connection:
            connection.request(method, self.path + command, json.dumps(body))
            response = connection.getresponse()
            value = json.load(response)["value"]
        assert response.status == 200, value
        return value

    def devtools(self, command: str, **parameters: Any) -> Any:
        return self.call("/goog/cdp/execute", cmd=command, params=parameters)

    def open(self, url: str) -> None:
        self.console()
        self.call("/url", url=url)

    def console(self) -> list[str]:
        """What was logged since the last call. That includes whatever the page's policy blocked."""
        return [entry["message"] for entry in self.call("/se/log", type="browser")]

    def evaluate(self, expression: str) -> Any:
        return self.call("/execute/sync", script=f"return {expression}", args=[])

    def texts(self, selector: str) -> list[str]:
        """Of the elements that can be seen."""
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.evaluate(f"{found}.filter(e => e.checkVisibility() && e.textContent).map(e => e.textContent)")

    def press(self, key: str) -> None:
        strokes = [{"type": kind, "value": key} for kind in ("keyDown", "keyUp")]
        self.call("/actions", actions=[{"type": "key", "id": "keyboard", "actions": strokes}])

    def choose(self, path: Path) -> None:
        [element] = self.call("/element", using="css selector", value="input[type=file]").values()
        self.call(f"/element/{element}/value", text=str(path))

    def drop(self, path: Path) -> None:
        data = {"items": [], "files": [str(path)], "dragOperationsMask": 1}
        for kind in "dragEnter", "dragOver", "drop":
            self.devtools("Input.dispatchDragEvent", type=kind, x=200, y=150, data=data)


@contextmanager
def open_browser() -> Iterator[Browser]:
    with subprocess.Popen([DRIVER, "--port=0"], stdout=subprocess.PIPE, text=True) as driver:
        try:
            ports = (re.search(r"successfully on port (\d+)", line) for line in driver.stdout)
            browser = Browser(int(next(filter(None, ports))[1]))
            try:
                yield browser
            finally:
                browser.call("", "DELETE")
        finally:
            driver.terminate()
