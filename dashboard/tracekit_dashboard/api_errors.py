"""Under /api/, every error is JSON, whichever view or check raised it."""

from flask import Response, jsonify, request
from werkzeug.exceptions import HTTPException, MethodNotAllowed, NotFound

from tracekit.store.errors import AmbiguousId, QueryError, StoreError, TraceNotFound


def is_api_request() -> bool:
    return f"{request.path}/".startswith("/api/")


def as_json(error: HTTPException | StoreError) -> Response:
    response = jsonify(error=_message(error))
    response.status_code = _status(error)
    if isinstance(error, HTTPException):  # such as Allow and WWW-Authenticate
        response.headers.extend(h for h in error.get_headers() if h[0] != "Content-Type")
    return response


def _message(error: HTTPException | StoreError) -> str | None:
    if isinstance(error, NotFound) and not request.url_rule:
        return f"There is no route {request.path}. Start from /api/traces."
    if isinstance(error, MethodNotAllowed):
        allowed = ", ".join(sorted(error.valid_methods or ()))
        return f"This route takes {allowed}, not {request.method}."
    return error.description if isinstance(error, HTTPException) else str(error)


def _status(error: HTTPException | StoreError) -> int:
    if isinstance(error, HTTPException):
        return error.code or 500
    if isinstance(error, QueryError | AmbiguousId):
        return 400
    return 404 if isinstance(error, TraceNotFound) else 503
