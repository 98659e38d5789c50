"""http_state.py PORT: an http backend with GitLab's rule that a serial is stored only once.

GET /count gives writes and megabytes moved. Under /flaky, the first write is stored but answered with 502.
"""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

states: dict[str, bytes] = {}
serials: set[tuple[str, int]] = set()
count = {"writes": 0, "bytes": 0}


class Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def answer(self, status: int, body: bytes = b"") -> None:
        self.send_response_only(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def body(self) -> bytes:
        return self.rfile.read(int(self.headers.get("Content-Length", 0)))

    def do_GET(self) -> None:
        name = self.path.partition("?")[0]
        if name == "/count":
            return self.answer(200, f"{count['writes']} {count['bytes'] / 1e6:.1f}\n".encode())
        count["bytes"] += len(states.get(name, b""))
        self.answer(200 if name in states else 404, states.get(name, b""))

    def do_POST(self) -> None:
        name, body = self.path.partition("?")[0], self.body()
        version, first = (name, json.loads(body)["serial"]), name not in states
        count["writes"] += 1
        count["bytes"] += len(body)
        if version in serials:
            return self.answer(422)
        serials.add(version)
        states[name] = body
        self.answer(502 if first and name.startswith("/flaky") else 200)

    def do_LOCK(self) -> None:
        self.body()
        self.answer(200)

    do_UNLOCK = do_LOCK


ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
