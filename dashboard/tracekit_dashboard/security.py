"""Keeps traces on this machine, and users' text from running as code."""

from ipaddress import ip_address
from urllib.parse import urlsplit

from flask import Flask, Response, request

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def install(app: Flask) -> None:
    app.before_request(_refuse_foreign_host)
    app.after_request(_add_headers)


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def _refuse_foreign_host() -> Response | None:
    """Any website can point its own name at 127.0.0.1; only the Host header gives it away."""
    try:
        host = urlsplit(f"//{request.host}").hostname or ""
    except ValueError:
        host = ""
    if is_loopback(host):
        return None
    refusal = "This dashboard answers only to localhost and loopback addresses.\n"
    return Response(refusal, 403, mimetype="text/plain")


def _add_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response
