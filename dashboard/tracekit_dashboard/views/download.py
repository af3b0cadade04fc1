"""One trace as a file."""

from flask import Blueprint, Response, request
from werkzeug.exceptions import BadRequest

from tracekit_dashboard.current import current_store
from tracekit_dashboard.downloads import FORMATS

blueprint = Blueprint("download", __name__)


@blueprint.get("/traces/<trace_id>/download")
def trace(trace_id: str) -> Response:
    form = FORMATS.get(request.args.get("format", "json"))
    if form is None:
        raise BadRequest(f"The format must be one of {', '.join(FORMATS)}.")
    found = current_store().trace(trace_id)
    response = Response(form.write(found), mimetype=form.media_type)
    name = f"trace-{found.id[:8]}.{form.extension}"
    response.headers.set("Content-Disposition", "attachment", filename=name)
    return response
