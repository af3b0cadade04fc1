"""Error pages that name the cause and offer a way on."""

from collections.abc import Callable
from typing import Any

from flask import Flask, Response, render_template, request
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import Forbidden, HTTPException, NotFound, Unauthorized

from tracekit.store.errors import StoreError, TraceNotFound
from tracekit_dashboard.api_errors import as_json, is_api_request
from tracekit_dashboard.views import otlp

Handler = Callable[[Any], ResponseReturnValue]


def install(app: Flask) -> None:
    handlers: dict[type[Exception], Handler] = {
        Unauthorized: _refused,
        Forbidden: _refused,
        NotFound: _page_not_found,
        TraceNotFound: _trace_not_found,
        StoreError: _store_unreadable,
        HTTPException: lambda error: error,
    }
    for kind, handler in handlers.items():
        app.register_error_handler(kind, _unless_api(handler))


def _unless_api(handler: Handler) -> Handler:
    return lambda error: as_json(error) if is_api_request() else handler(error)


def _refused(error: HTTPException) -> Response:
    """In plain text, since whoever is refused may be refused the stylesheets too."""
    # A handler for a status comes before a blueprint's own for every status.
    if request.blueprint == "otlp":
        return otlp.refuse(error)
    headers = error.get_headers()
    return Response(f"{error.description}\n", error.code, headers, mimetype="text/plain")


def _page_not_found(error: NotFound) -> tuple[str, int]:
    return _page(404, "Page not found", f"There is nothing at {request.path}.")


def _trace_not_found(error: TraceNotFound) -> tuple[str, int]:
    advice = "If the link came from elsewhere, check that this dashboard reads the same store."
    return _page(404, "Trace not found", str(error), advice)


def _store_unreadable(error: StoreError) -> tuple[str, int]:
    return _page(503, "The store cannot be read", str(error))


def _page(status: int, title: str, *paragraphs: str) -> tuple[str, int]:
    return render_template("error.html", status=status, title=title, paragraphs=paragraphs), status
