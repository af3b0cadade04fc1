import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from click.testing import CliRunner

from tracekit.cli import main
from tracekit.cost import vocabularies


def doctor(*arguments):
    return CliRunner().invoke(main, ["doctor", *arguments])


@pytest.fixture
def served(monkeypatch):
    """The files of a loopback server that stands in for OpenAI's. Any other gets no reply."""
    files, closing = {}, threading.Event()

    class Files(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path not in files:
                closing.wait()
                return
            self.send_response(200)
            self.end_headers()
            self.wfile.write(files[self.path])

    with ThreadingHTTPServer(("127.0.0.1", 0), Files) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setattr(vocabularies, "DOWNLOAD_FROM", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "*")
        yield files
        closing.set()
        server.shutdown()


def test_reports_the_price_file(tmp_path, monkeypatch):
    file = tmp_path / "prices.csv"
    monkeypatch.setenv("TRACEKIT_PRICES", str(file))
    file.write_text("model,input\na,1\nb,2")
    result = doctor()
    assert result.exit_code == 0
    assert "genai-prices 0." in result.output
    assert "2 prices and 0 aliases" in result.output
    assert result.output.count("missing") == 2

    file.write_text("model,input\na,1\nb,x")
    result = doctor()
    assert result.exit_code == 1
    assert "line 3 ('b')" in result.output


def test_fetch_replaces_a_damaged_file(served, vocabulary_files, tmp_path):
    served.update({f"/{name}.tiktoken": f.read_bytes() for name, f in vocabulary_files.items()})
    damaged = tmp_path / "vocabularies" / vocabulary_files["o200k_base"].name
    damaged.parent.mkdir()
    damaged.write_text("cut short")
    assert doctor().output.count("missing") == 2

    result = doctor("--fetch-vocabularies")
    assert (result.exit_code, "missing" in result.output) == (0, False)
    assert damaged.read_bytes() == served["/o200k_base.tiktoken"]


@pytest.mark.parametrize("cause", ["wrong checksum", "timed out"])
def test_a_failed_fetch_leaves_nothing(served, monkeypatch, tmp_path, cause):
    if cause == "timed out":
        monkeypatch.setattr(vocabularies, "TIMEOUT", 0.1)
    else:
        served["/o200k_base.tiktoken"] = b"<html>Sign in</html>"
    result = doctor("--fetch-vocabularies")
    assert result.exit_code == 1
    assert cause in result.stderr
    assert not (tmp_path / "vocabularies").exists()
