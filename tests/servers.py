"""Scripted HTTP servers on loopback: any app, and an OpenAI-compatible model.

    with ModelServer("Hello.", Answer(status=429), lambda request: request.prompt) as server:
        client = server.client("judge")
        ...
        assert len(server.requests) == 3

Each request takes the next step of the script, and the last step repeats. A step is an `Answer`, a
JSON value, or a function from the `Received` request to either. To a `ModelServer`, a text is what
the assistant says; `completion` makes other replies.
"""

import json
import socket
import ssl
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from claimc_runtime.models import Model, ModelClient


@dataclass
class Answer:
    """`body` is bytes, or a JSON value. `chunks` are sent in its place, one at a time."""

    body: object = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay: float = 0
    chunks: Iterable[bytes] | None = None
    hang_up: bool = False


@dataclass
class Received:
    method: str
    path: str
    headers: Message
    body: bytes
    time: float

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def messages(self):
        return self.json["messages"]

    @property
    def prompt(self):
        """What the last message says."""
        return self.messages[-1]["content"]


def completion(text=None, *, calls=(), finish=None, refusal=None, usage=(10, 5)):
    """A chat completion. Each of `calls` is a function's name and its arguments."""
    message = {"role": "assistant", "content": text, "refusal": refusal}
    if calls:
        message["tool_calls"] = [
            {"id": f"call_{n}", "type": "function", "function": {"name": name, "arguments": args}}
            for n, (name, given) in enumerate(calls)
            for args in [given if isinstance(given, str) else json.dumps(given)]
        ]
    finish = finish or ("tool_calls" if calls else "stop")
    reply = {"id": "scripted", "object": "chat.completion", "created": 0, "model": "scripted"}
    reply["choices"] = [{"index": 0, "message": message, "finish_reason": finish}]
    if usage:
        read, written = usage
        reply["usage"] = {
            "prompt_tokens": read,
            "completion_tokens": written,
            "total_tokens": read + written,
        }
    return reply


def free_port():
    """For a server in another process. Nothing listens there now."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class AppServer:
    """Serves while its `with` block lasts. `peak` is the most requests it has held at once."""

    def __init__(self, *script, tls=None, port=0):
        self.script = script
        self.requests = []
        self.peak = 0
        self._open = 0
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._http = _Listener(("127.0.0.1", port), _Handler)
        self._http.owner = self
        if tls:
            self._http.socket = tls.wrap_socket(
                self._http.socket, server_side=True, do_handshake_on_connect=False
            )
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._http.server_port}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closed.set()
        self._http.shutdown()
        self._http.server_close()

    def _answer(self, request):
        with self._lock:
            step = self.script[min(len(self.requests), len(self.script) - 1)]
            self.requests.append(request)
            self._open += 1
            self.peak = max(self.peak, self._open)
        try:
            step = step(request) if callable(step) else step
            answer = step if isinstance(step, Answer) else Answer(step)
            self._closed.wait(answer.delay)
            return answer
        finally:
            with self._lock:
                self._open -= 1

    def _encode(self, body):
        return body if isinstance(body, bytes) else json.dumps(body).encode()


class ModelServer(AppServer):
    @property
    def base_url(self):
        return f"{self.url}/v1"

    def model(self, **settings):
        return Model(**{"base_url": self.base_url, "model": "scripted", **settings})

    def client(self, role="target", budget=None, **settings):
        return ModelClient(self.model(**settings), role, budget)

    def _encode(self, body):
        return super()._encode(completion(body) if isinstance(body, str) else body)


class _Listener(ThreadingHTTPServer):
    request_queue_size = 256


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError):  # Clients hang up on answers that are too slow or too large.
            if self._shake_hands():
                super().handle()

    def _shake_hands(self):
        try:
            if isinstance(self.connection, ssl.SSLSocket):
                self.connection.do_handshake()
        except ssl.SSLError:
            # Closing with a request unread would reset the connection, and may lose the alert.
            self.connection.shutdown(socket.SHUT_WR)
            while self.connection.recv(4096):
                pass
            return False
        return True

    def serve(self):
        server = self.server.owner
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Received(self.command, self.path, self.headers, body, time.monotonic())
        answer = server._answer(request)
        self.close_connection = answer.hang_up or answer.chunks is not None
        if answer.hang_up:
            return
        headers, chunks = {"Content-Type": "application/json"}, answer.chunks
        if chunks is None:
            chunks = [server._encode(answer.body)]
            headers["Content-Length"] = str(len(chunks[0]))
        else:
            headers["Connection"] = "close"
        self.send_response(answer.status)
        for name, value in (headers | answer.headers).items():
            self.send_header(name, value)
        self.end_headers()
        for chunk in chunks:
            self.wfile.write(chunk)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve

    def log_message(self, *_):
        pass
