"""The list of traces."""

from flask import Blueprint, render_template, request

from tracekit.store import listing
from tracekit.store.errors import QueryError
from tracekit_dashboard.current import current_store

PAGE_SIZE = 50

blueprint = Blueprint("traces", __name__)


@blueprint.get("/")
def index() -> str:
    query = request.args.get("q", "").strip()
    cursor = request.args.get("cursor") or None
    page, hint = None, None
    try:
        page = listing.page(current_store(), query, cursor=cursor, limit=PAGE_SIZE)
    except QueryError as error:
        hint = str(error)
    if page is not None and not (page.traces or query or cursor):
        return render_template("traces/welcome.html")
    return render_template("traces/index.html", query=query, cursor=cursor, page=page, hint=hint)
