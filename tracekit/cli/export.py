"""`tracekit export`"""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

import click

from tracekit.cli.options import TAKES_QUERY, open_existing_store, query_argument, store_option
from tracekit.cli.terminal import write_json
from tracekit.model.codec import encode_trace
from tracekit.model.trace import Trace
from tracekit.store.errors import AmbiguousId, TraceNotFound

if TYPE_CHECKING:
    from tracekit.store.store import Store

_ID_OR_PREFIX = re.compile("[0-9a-fA-F]{4,32}")


@click.command("export", context_settings=TAKES_QUERY)
@query_argument
@store_option
def command(query: str, location: str | None) -> None:
    """Print traces with their spans, one JSON object a line.

    QUERY is as for `tracekit ls`, or a trace's id, or a unique prefix of four digits or more.

    \b
    Examples:
      tracekit export > all.jsonl
      tracekit export project:support since:7d > week.jsonl
      tracekit export 3fa9c1 > bug.jsonl
    """
    with open_existing_store(location) as store:
        count = 0
        for trace in _chosen(store, query):
            write_json([encode_trace(trace)])
            count += 1
    if not count:
        click.echo("No trace matches." if query else "The store has no traces.", err=True)


def _chosen(store: "Store", query: str) -> Iterable[Trace]:
    from tracekit.store.listing import each_trace

    if _ID_OR_PREFIX.fullmatch(query):
        try:
            return [store.trace(query)]
        except TraceNotFound as error:
            # Anything shorter than an id may be a word, such as an order's number.
            if isinstance(error, AmbiguousId) or len(query) == 32:
                raise
    return each_trace(store, query)
