"""Tells the application the address at which its users see it."""

from collections.abc import Iterable
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from flask import Flask
from werkzeug.middleware.proxy_fix import ProxyFix

from tracekit_dashboard.settings import Settings


def install(app: Flask, settings: Settings) -> None:
    wrapped: WSGIApplication = app.wsgi_app
    if settings.path_prefix:
        wrapped = _under(settings.path_prefix, wrapped)
    if settings.trusts_proxy:
        wrapped = ProxyFix(wrapped, x_for=0, x_proto=1, x_host=1)
    app.wsgi_app = wrapped  # type: ignore[method-assign,assignment]


def _under(prefix: str, application: WSGIApplication) -> WSGIApplication:
    """A request may come with the prefix, or with it already removed by a proxy."""

    def mounted(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        path = environ.get("PATH_INFO", "")
        if environ.get("SCRIPT_NAME") != prefix and f"{path}/".startswith(f"{prefix}/"):
            environ["PATH_INFO"] = path.removeprefix(prefix) or "/"
        environ["SCRIPT_NAME"] = prefix
        return application(environ, start_response)

    return mounted
