import re
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import pytest
from click.testing import CliRunner

from tests.dashboard.samples import agent_run
from tracekit.cli import main
from tracekit.store import Store


@pytest.fixture
def taken_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]


@contextmanager
def running_ui(*arguments, default_port=0):
    """The real default port may belong to someone else, so tests move it."""
    program = (
        "import signal; from tracekit.cli import main, serving; "
        # A background job inherits an ignored SIGINT.
        "signal.signal(signal.SIGINT, signal.default_int_handler); "
        f"serving.DEFAULT_PORT = {default_port}; main()"
    )
    command = [sys.executable, "-c", program, "ui", "--no-browser", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as ui:
        try:
            yield ui, re.search(r"http://127\.0\.0\.1:\d+/", ui.stdout.readline())[0]
        finally:
            ui.kill()


def fetch(url):
    with build_opener(ProxyHandler({})).open(url) as response:
        return response.read().decode()


@pytest.mark.skipif(sys.platform == "win32", reason="Ctrl-C cannot be sent to one process")
def test_it_serves_the_named_store_until_ctrl_c(tmp_path):
    Store(tmp_path / "other.db").add(agent_run())
    with running_ui("--port", "0", "--store", str(tmp_path / "other.db")) as (ui, url):
        assert "forecaster" in fetch(url)
        ui.send_signal(signal.SIGINT)
        assert ui.communicate() == ("", "")
        assert ui.returncode == 0


def test_a_taken_default_port_gives_way_to_a_free_one(taken_port):
    with running_ui(default_port=taken_port) as (ui, url):
        assert ui.stderr.readline() == f"Port {taken_port} is in use, so a free one was picked.\n"
        assert "No traces yet" in fetch(url)


def test_a_taken_explicit_port_is_an_error(taken_port):
    result = CliRunner().invoke(main, ["ui", "--no-browser", "--port", str(taken_port)])
    assert result.exit_code == 1
    assert result.stderr == (
        f"Error: Port {taken_port} is in use. Choose another with --port; 0 picks a free one.\n"
    )


@pytest.mark.parametrize("host", ["0.0.0.0", "::", ""])
@pytest.mark.parametrize("command", ["ui", "demo"])
def test_without_a_token_only_loopback_is_served(command, host, taken_port):
    result = CliRunner().invoke(main, [command, "--host", host, "--port", str(taken_port)])
    assert (result.exit_code, result.stdout) == (1, "")
    assert "this machine only" in result.stderr


def test_the_server_lets_the_application_see_that_a_request_was_forwarded():
    with running_ui() as (_, url), pytest.raises(HTTPError, match="403"):
        fetch(Request(url, headers={"X-Forwarded-For": "192.0.2.1"}))
