"""Reads examples from a list, a file or a trace query."""

import io
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from tracekit.evaluation.examples import (
    EXPECTED,
    INPUT,
    Example,
    example_of,
    find_heading,
    plain_heading,
)
from tracekit.model.experiment import EXAMPLE_KEY, EXPERIMENT_KEY
from tracekit.model.json_records import read_records
from tracekit.model.tables import Row, decode_text, read_table
from tracekit.store.location import Location
from tracekit.store.store import Store

Dataset = str | os.PathLike[str] | Iterable[Any]

_FILE_NAME = re.compile(r"\.(csv|tsv|txt|json|jsonl|ndjson|xlsx?|ods|parquet|ya?ml)$", re.I)
_FILTER = re.compile(r"(^|\s)-?[\w.]{2,}:")
_HEADINGS = {name for group in (*INPUT, *EXPECTED) for name in group}
_LISTS = ("examples", "data", "rows", "items", "cases", "tests", "dataset", "records")


def load_examples(dataset: Dataset, store: Location = None) -> list[Example]:
    """Raises ValueError, naming the row, for what cannot be read or could be read two ways."""
    if isinstance(dataset, str) and not _names_a_file(dataset):
        return _from_query(dataset, store)
    if isinstance(dataset, str | os.PathLike):
        path = Path(dataset).expanduser()
        try:
            return _examples(_file_rows(path), "line")
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
    if isinstance(dataset, Mapping | bytes) or not isinstance(dataset, Iterable):
        raise TypeError(
            f"The dataset must be a list, a file's path or a query, not {type(dataset).__name__}."
        )
    if hasattr(dataset, "notna"):  # a pandas frame iterates over its headings
        frame: Any = dataset
        cells = frame.astype(object).where(frame.notna(), None)
        dataset = cells.to_dict("records") if frame.ndim == 2 else cells
    return _examples(enumerate(dataset, 1), "example")


def _names_a_file(text: str) -> bool:
    return os.path.isfile(text) or bool(_FILE_NAME.search(text) and not _FILTER.search(text))


def _examples(rows: Iterable[tuple[int, Any]], unit: str) -> list[Example]:
    examples = []
    for number, row in rows:
        try:
            examples.append(example_of(row))
        except ValueError as error:
            raise ValueError(f"{unit} {number}: {error}") from None
    if not examples:
        raise ValueError("the dataset has no examples")
    return examples


def _from_query(query: str, location: Location) -> list[Example]:
    """Oldest first. Earlier evaluations are left out, or each would enlarge the next."""
    ours = [EXPERIMENT_KEY] if "meta.experiment" in query else [EXPERIMENT_KEY, EXAMPLE_KEY]
    with Store(location) as store:
        examples = [
            example_of(trace)
            for trace in reversed(store.traces(query))
            if trace.root.input is not None and trace.root.metadata.keys().isdisjoint(ours)
        ]
    if not examples:
        raise ValueError(f"{query!r} is not a file, and as a query matches no trace with an input.")
    return examples


def _file_rows(path: Path) -> Iterator[tuple[int, Any]]:
    text = decode_text(path.read_bytes())
    suffix = path.suffix.lower()
    if "json" in suffix or (suffix not in (".csv", ".tsv") and text.lstrip()[:1] in "{["):
        return _json_rows(text)
    return _table_rows(text)


def _json_rows(text: str) -> Iterator[tuple[int, Any]]:
    records = list(read_records(io.BytesIO(text.encode("utf-8", "replace"))))
    if len(records) == 1 and find_heading(whole := records[0][1], INPUT) is None:
        lists = [whole[key] for key in _LISTS if isinstance(whole.get(key), list)]
        if len(lists) == 1:
            records = [(records[0][0], row) for row in lists[0]]
    return iter(records)


def _table_rows(text: str) -> Iterator[tuple[int, Any]]:
    table = read_table(text, lambda cells: any(plain_heading(c) in _HEADINGS for c in cells))
    if table is None:
        raise ValueError("no line names the columns; add one such as `input,expected`")
    header, rows = table
    _check_header(header, rows)
    for line, cells in rows:
        yield line, {h: cell or None for h, cell in zip(header.cells, cells, strict=True) if h}


def _check_header(header: Row, rows: list[Row]) -> None:
    try:
        for spellings in (INPUT, EXPECTED):
            find_heading(header.cells, spellings)
        if twice := [h for h in header.cells if h and header.cells.count(h) > 1]:
            raise ValueError(f"two columns are named {twice[0]!r}")
    except ValueError as error:
        raise ValueError(f"line {header.line}: {error}") from None
