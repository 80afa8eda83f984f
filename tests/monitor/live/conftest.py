import json
import os
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import pytest

from neuroevo.cli.main import main


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return found


@pytest.fixture(name="wait_until")
def waiting():
    return wait_until


@pytest.fixture
def free_port():
    def find():
        with socket.create_server(("127.0.0.1", 0)) as server:
            return server.getsockname()[1]

    return find


class Watched(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def events(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def watch(run):
    """``watch --events`` on a file."""
    return lambda *arguments, stdin: Watched(*run("watch", *arguments, "--events", stdin=stdin))


class Feed:
    """The other end of a running ``watch``."""

    wait_until = staticmethod(wait_until)

    def __init__(self, pipe, folder):
        self._pipe, self._folder = pipe, folder

    def send(self, text):
        self._pipe.write(text)
        self._pipe.flush()

    def so_far(self):
        out, err = ((self._folder / name).read_text() for name in ("out", "err"))
        return Watched(0, out[: out.rfind("\n") + 1], err)


@pytest.fixture
def live(monkeypatch, tmp_path):
    """Runs ``watch`` here on a pipe, while a ``script`` in another thread feeds it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("neuroevo.monitor.live.process.TICK_SECONDS", 0.02)
    monkeypatch.setattr("neuroevo.monitor.live.watch.TICK_SECONDS", 0.02)

    def call(script, *arguments):
        reader, writer = os.pipe()
        with (
            monkeypatch.context() as patch,
            (tmp_path / "out").open("w") as out,
            (tmp_path / "err").open("w") as err,
            ThreadPoolExecutor() as pool,
            os.fdopen(writer, "w") as pipe,
            os.fdopen(reader) as stdin,
        ):
            for name, value in {"stdin": stdin, "stdout": out, "stderr": err}.items():
                patch.setattr(sys, name, value)
            patch.setattr(sys, "argv", ["neuroevo", "watch", *map(str, arguments)])
            feeding = pool.submit(script, feed := Feed(pipe, tmp_path))
            feeding.add_done_callback(lambda _: pipe.close())
            try:
                status = main() or 0
            except SystemExit as stop:
                status = stop.code
            feeding.result()
        return feed.so_far()._replace(status=status)

    return call


@pytest.fixture
def receiver():
    """A server on loopback that keeps what it takes. It gives its ``status``, once it ``may_answer``."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            content = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.may_answer.wait()
            server.attempts += 1
            status = server.status(content) if callable(server.status) else server.status
            if status == 200:
                server.requests.append((self.path, self.headers))
                server.taken.append(content)
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.status, server.attempts, server.taken, server.requests = 200, 0, [], []
        server.url, server.may_answer = f"http://127.0.0.1:{server.server_port}", threading.Event()
        server.may_answer.set()
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.may_answer.set()
        server.shutdown()
