"""Error pages that name the cause and offer a way on."""

from flask import Flask, Response, render_template, request
from werkzeug.exceptions import Forbidden, HTTPException, NotFound, Unauthorized

from tracekit.store.errors import StoreError, TraceNotFound
from tracekit_dashboard.views import otlp


def install(app: Flask) -> None:
    for refusal in (Unauthorized, Forbidden):
        app.register_error_handler(refusal, _refused)
    app.register_error_handler(NotFound, _page_not_found)
    app.register_error_handler(TraceNotFound, _trace_not_found)
    app.register_error_handler(StoreError, _store_unreadable)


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
