"""A server on loopback that accepts OTLP and LangSmith's uploads, and reads them only later."""

import gzip
import io
import json
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import zstandard
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

#: Offers LangSmith's client its fastest path: multipart uploads, compressed as they are written.
_INFO = json.dumps({"version": "1.0.0", "instance_flags": {"zstd_compression_enabled": True}})
_RUN_OUTPUT = re.compile(rb'name="(?:post|patch)\.([0-9a-f-]{36})\.outputs"')


class Sink(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Requests)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.uploads: list[tuple[str, str | None, bytes]] = []

    def finished_spans(self) -> int:
        ids = set()
        for path, body in self._bodies():
            if path.endswith("/v1/traces"):
                groups = ExportTraceServiceRequest.FromString(body).resource_spans
                ids |= {s.span_id for g in groups for scope in g.scope_spans for s in scope.spans}
            else:
                ids |= set(_RUN_OUTPUT.findall(body))
        return len(ids)

    def has_text(self, text: str) -> bool:
        return any(text.encode() in body for _, body in self._bodies())

    def _bodies(self) -> Iterator[tuple[str, bytes]]:
        for path, encoding, body in self.uploads:
            if encoding == "zstd":
                yield path, zstandard.ZstdDecompressor().stream_reader(io.BytesIO(body)).readall()
            else:
                yield path, gzip.decompress(body) if encoding == "gzip" else body


@contextmanager
def running_sink() -> Iterator[Sink]:
    with Sink() as sink:
        threading.Thread(target=sink.serve_forever, args=[0.05]).start()
        try:
            yield sink
        finally:
            sink.shutdown()


class _Requests(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        self._answer(_INFO.encode())

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.uploads.append((self.path, self.headers["Content-Encoding"], body))
        self._answer(b"")

    def _answer(self, body: bytes) -> None:
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *details: object) -> None:
        pass
