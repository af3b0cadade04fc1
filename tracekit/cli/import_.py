"""`tracekit import`"""

import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING

import click

from tracekit.cli.json_records import read_records
from tracekit.cli.options import open_store, store_option
from tracekit.model.codec import FormatError, trace_from_data
from tracekit.model.display import plural
from tracekit.model.trace import Trace

if TYPE_CHECKING:
    from tracekit.store.store import Store

_SPANS_IN_A_BATCH = 2000


@click.command("import")
@click.argument("files", nargs=-1, type=click.Path(exists=True, dir_okay=False, allow_dash=True))
@store_option
def command(files: Sequence[str], location: str | None) -> None:
    """Add exported traces from files or standard input.

    Importing a file again changes nothing.

    \b
    Examples:
      tracekit import week.jsonl
      tracekit export --store old.db | tracekit import --store new.db
    """
    from tracekit.store.importing import add_traces

    if not files and sys.stdin.isatty():
        raise click.UsageError("Name a file to import, or pipe an export in.")
    traces = spans = added = 0
    store: Store | None = None
    with ExitStack() as stack:
        try:
            for batch in _batches(files or ["-"]):
                store = store or stack.enter_context(open_store(location))
                added += add_traces(store, batch)
                traces += len(batch)
                spans += sum(trace.span_count for trace in batch)
        except FormatError as error:
            kept = f"Imported the {plural(traces, 'trace')} before it" if traces else None
            raise click.ClickException(
                f"{error}. {kept or 'Nothing was imported'}; mend the file and import it again."
            ) from None
    known = f" ({spans - added:,} already stored)" if added < spans else ""
    click.echo(f"Imported {plural(traces, 'trace')} with {plural(spans, 'span')}{known}.")


def _batches(files: Sequence[str]) -> Iterator[list[Trace]]:
    """All that precedes a bad record is yielded before the error."""
    batch: list[Trace] = []
    size = 0
    for file in files:
        try:
            for trace in _traces(file):
                batch.append(trace)
                if (size := size + trace.span_count) >= _SPANS_IN_A_BATCH:
                    yield batch
                    batch, size = [], 0
        except FormatError as error:
            if batch:
                yield batch
            raise FormatError(f"{'standard input' if file == '-' else file}, {error}") from None
    if batch:
        yield batch


def _traces(file: str) -> Iterator[Trace]:
    with click.open_file(file, "rb") as stream:
        for line, record in read_records(stream):
            try:
                yield trace_from_data(record)
            except FormatError as error:
                raise FormatError(f"line {line}, {error}") from None
