"""The forms in which one trace can be saved. None needs a store or a request."""

from collections.abc import Callable
from typing import NamedTuple

from tracekit.model.codec import encode_trace
from tracekit.model.trace import Trace
from tracekit_dashboard.downloads.html import to_html
from tracekit_dashboard.downloads.markdown import to_markdown


class Format(NamedTuple):
    extension: str
    media_type: str
    write: Callable[[Trace], bytes]


FORMATS = {
    "html": Format("html", "text/html", lambda trace: to_html(trace).encode()),
    "markdown": Format("md", "text/markdown", lambda trace: to_markdown(trace).encode()),
    "json": Format("json", "application/json", lambda trace: encode_trace(trace) + b"\n"),
}
