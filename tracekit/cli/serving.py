"""Runs the dashboard, for the commands that open it."""

import errno
import logging
import os
import socket
import threading
import webbrowser
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any, TypeVar

import click

DEFAULT_HOST = "127.0.0.1"
#: OTLP's port, so that an OpenTelemetry SDK's defaults point here.
DEFAULT_PORT = 4318

Command = TypeVar("Command", bound=Callable[..., Any])


def server_options(command: Command) -> Command:
    """Give a command the arguments `host`, `port` and `no_browser`."""
    host = click.option(
        "--host", default=DEFAULT_HOST, show_default=True, help="A loopback address to listen on."
    )
    port = click.option(
        "--port",
        type=click.IntRange(0, 65535),
        metavar="PORT",
        help=f"0 picks a free port.  [default: {DEFAULT_PORT}, or a free one if that is taken]",
    )
    no_browser = click.option("--no-browser", is_flag=True, help="Do not open a browser.")
    return host(port(no_browser(command)))


def serve_dashboard(
    location: str | os.PathLike[str] | None, *, host: str, port: int | None, open_browser: bool
) -> None:
    """Serve a store until Ctrl-C. With no `port`, use the default one or else any that is free."""
    # Imported here so that `--help` does not wait for Flask and SQLAlchemy.
    from waitress.server import create_server

    from tracekit_dashboard.app import create_app
    from tracekit_dashboard.security import is_loopback

    if not is_loopback(host):
        raise click.ClickException(
            f"Will not listen on {host!r}: the dashboard has no login, so it serves this machine "
            f"only. Use --host {DEFAULT_HOST}, and an SSH tunnel to reach it from elsewhere."
        )
    # A browser's burst of requests for static files is not worth a warning.
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    with closing(_listen(host, port)) as listener, suppress(KeyboardInterrupt):
        server = create_server(create_app(location), sockets=[listener], ident="tracekit")
        url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/"
        click.echo(f"Dashboard at {url} (Ctrl-C stops it)")
        if open_browser:
            # A text-mode browser does not return until it is closed.
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
        server.run()


def _listen(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    wanted = DEFAULT_PORT if port is None else port
    try:
        return socket.create_server((host, wanted), family=family)
    except OSError as error:
        taken = error.errno == errno.EADDRINUSE
        if taken and port is None:
            click.echo(f"Port {wanted} is in use, so a free one was picked.", err=True)
            return _listen(host, 0)
        if taken:
            raise click.ClickException(
                f"Port {wanted} is in use. Choose another with --port; 0 picks a free one."
            ) from None
        raise click.ClickException(
            f"Cannot listen on {host}, port {wanted}: {error.strerror}. Change --host or --port."
        ) from None
