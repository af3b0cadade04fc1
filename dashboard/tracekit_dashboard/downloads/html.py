"""A trace as one HTML document, from the dashboard's macros and styles, with no script."""

from base64 import b64encode
from dataclasses import fields, is_dataclass, replace
from datetime import UTC, datetime
from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import Any

from flask import Flask
from jinja2 import Environment
from markupsafe import Markup

from tracekit.analysis.failure import failure_path
from tracekit.model.span import Span
from tracekit.model.trace import Trace
from tracekit_dashboard import templating
from tracekit_dashboard.waterfall import Row, lay_out

_SHEETS = ("tokens", "base", "components", "panel", "values", "standalone")
# A notebook saves its outputs, so there a trace gets only so many of each.
_NOTEBOOK_ROWS = 150
_NOTEBOOK_TEXT = 2000
_NOTEBOOK_ITEMS = 20
_NOTEBOOK_DETAILS = 300_000


def to_html(trace: Trace) -> str:
    """The whole trace."""
    rows, seconds, opened = _tree(trace)
    details = {row.span.id: _details(row.span, raw=True) for row in rows}
    return _document(trace, rows=rows, seconds=seconds, opened=opened, details=details, left_out=0)


def for_notebook(trace: Trace) -> str:
    """An abridged trace, in a frame that shares neither styles nor origin with the notebook."""
    if not trace.spans:
        return str(Markup("<pre>{}</pre>").format(repr(trace)))
    every_row, seconds, opened = _tree(trace)
    rows = [row for n, row in enumerate(every_row) if n < _NOTEBOOK_ROWS or row.span.id == opened]
    details, room = {}, _NOTEBOOK_DETAILS
    for row in sorted(rows, key=lambda row: row.span.id != opened):
        if len(html := _details(_shortened(row.span), raw=False)) <= room:
            details[row.span.id] = html
            room -= len(html)
    heading = replace(
        trace,
        spans=[],
        tags=trace.tags[:_NOTEBOOK_ITEMS],
        findings=trace.findings[:_NOTEBOOK_ITEMS],
        scores=trace.scores[:_NOTEBOOK_ITEMS],
    )
    document = _document(
        _shortened(heading),
        rows=rows,
        seconds=seconds,
        opened=opened,
        details=details,
        left_out=len(every_row) - len(rows),
    )
    frame = Markup(
        '<iframe title="Trace" sandbox srcdoc="{}"'
        ' style="width:100%;height:560px;border:1px solid #8884;border-radius:8px"></iframe>'
    )
    return str(frame.format(document))


def _tree(trace: Trace) -> tuple[list[Row], float, str]:
    waterfall = lay_out(trace.spans, datetime.now(UTC))
    opened = (failure_path(trace.spans) or [trace.root])[-1]
    return waterfall.rows, waterfall.seconds, opened.id


def _shortened(value: Any) -> Any:
    if isinstance(value, str) and (excess := len(value) - _NOTEBOOK_TEXT) > 0:
        return f"{value[:_NOTEBOOK_TEXT]}… ({excess:,} more characters)"
    if isinstance(value, list):
        return [_shortened(item) for item in value]
    if isinstance(value, dict):
        return {key: _shortened(item) for key, item in value.items()}
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{f.name: _shortened(getattr(value, f.name)) for f in fields(value)})
    return value


def _details(span: Span, raw: bool) -> Markup:
    return Markup(_environment().get_template("standalone/span.html").render(span=span, raw=raw))


def _document(trace: Trace, **context: Any) -> str:
    styles = _styles()
    digest = b64encode(sha256(styles.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'sha256-{digest}'; base-uri 'none'; form-action 'none'"
    template = _environment().get_template("standalone/trace.html")
    return template.render(trace=trace, styles=Markup(styles), policy=policy, **context)


@cache
def _styles() -> str:
    folder = files("tracekit_dashboard") / "static" / "css"
    return "".join((folder / f"{name}.css").read_text(encoding="utf-8") for name in _SHEETS)


@cache
def _environment() -> Environment:
    app = Flask("tracekit_dashboard")
    templating.install(app)
    return app.jinja_env
