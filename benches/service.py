"""A loopback server for examples/service.py, used by its benchmark and its test."""

import json
import os
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

EXAMPLES = Path(__file__).parents[1] / "examples"


@contextmanager
def run_server(model_path: Path) -> Iterator[Callable[[], HTTPConnection]]:
    """Serve a saved model from one worker, and yield a function that opens a connection."""
    # The socket listens before the server starts, which queues requests and avoids a port race.
    with socket.create_server(("127.0.0.1", 0)) as listener:
        # uvicorn sets TCP_NODELAY on sockets that it opens, but not on an inherited one.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        options = [f"--app-dir={EXAMPLES}", f"--fd={listener.fileno()}", "--log-level=warning"]
        server = subprocess.Popen(
            [sys.executable, "-m", "uvicorn", "service:app", *options],
            env=os.environ | {"MODEL": str(model_path)},
            pass_fds=[listener.fileno()],
        )
        host, port = listener.getsockname()
    try:
        yield lambda: HTTPConnection(host, port, timeout=120)
    finally:
        server.terminate()
        server.wait()


def send_request(connection: HTTPConnection, route: str, body: Any = None) -> tuple[int, Any]:
    """Send a GET, or a POST if `body` is set. Return the status and the parsed JSON response."""
    method, data = ("GET", None) if body is None else ("POST", json.dumps(body).encode())
    connection.request(method, route, data, {"Content-Type": "application/json"})
    response = connection.getresponse()
    return response.status, json.load(response)
