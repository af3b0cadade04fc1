"""`tracekit doctor`: reports on what tracekit depends on. Each check is a function."""

import os
from collections.abc import Callable, Iterator
from importlib.metadata import version
from typing import Literal, NamedTuple

import click

from tracekit.cost import vocabularies
from tracekit.cost.entries import Alias
from tracekit.cost.price_files import read_price_file
from tracekit.model.display import escape_controls, plural


class Result(NamedTuple):
    level: Literal["ok", "note", "error"]
    text: str


def _price_table() -> Iterator[Result]:
    yield Result("ok", f"Price table: genai-prices {version('genai-prices')}")


def _price_file() -> Iterator[Result]:
    if not (path := os.environ.get("TRACEKIT_PRICES")):
        yield Result("ok", "Your prices: none (TRACEKIT_PRICES is not set)")
        return
    try:
        entries = read_price_file(path)
    except (OSError, ValueError) as error:
        yield Result("error", f"Your prices: {error}")
        return
    aliases = sum(isinstance(entry, Alias) for entry in entries)
    counts = f"{plural(len(entries) - aliases, 'price')} and {aliases} alias{'es' * (aliases != 1)}"
    yield Result("ok", f"Your prices: {counts} in {path}")


def _vocabularies() -> Iterator[Result]:
    for name in vocabularies.NAMES:
        if found := vocabularies.find(name):
            yield Result("ok", f"Vocabulary {name}: in {found[0].parent}")
        else:
            remedy = "`tracekit doctor --fetch-vocabularies` downloads it"
            yield Result("note", f"Vocabulary {name}: missing, so estimates are rougher; {remedy}")


_CHECKS: list[Callable[[], Iterator[Result]]] = [_price_table, _price_file, _vocabularies]


@click.command()
@click.option(
    "--fetch-vocabularies",
    is_flag=True,
    help="Download tiktoken's vocabularies (5 MB) from OpenAI, for closer token estimates.",
)
def command(fetch_vocabularies: bool) -> None:
    """Check the prices and vocabularies in use.

    \b
    Examples:
      tracekit doctor
      tracekit doctor --fetch-vocabularies
    """
    if fetch_vocabularies:
        for name in vocabularies.NAMES:
            if not vocabularies.find(name):
                vocabularies.fetch(name)
    results = [result for check in _CHECKS for result in check()]
    for level, text in results:
        click.echo(f"{level:<6}{escape_controls(text)}")
    if errors := sum(result.level == "error" for result in results):
        raise click.ClickException(f"{plural(errors, 'check')} failed.")
