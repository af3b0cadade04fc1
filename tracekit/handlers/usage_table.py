"""A usage total as a small table, in text and in HTML."""

from html import escape

from tracekit.model.display import escape_controls, format_tokens, format_total_cost, plural
from tracekit.model.totals import Totals

_HEADINGS = ["Model", "Calls", "Input", "Cached", "Output", "Reasoning", "Cost"]


def _row(name: str, totals: Totals) -> list[str]:
    estimated = bool(totals.estimated_calls)
    return [
        escape_controls(" ".join(name.split())),
        f"{totals.calls:,}",
        format_tokens(totals.input_tokens, estimated),
        format_tokens(totals.cache_read_tokens),
        format_tokens(totals.output_tokens, estimated),
        format_tokens(totals.reasoning_tokens),
        format_total_cost(totals),
    ]


def _contents(by_model: dict[str, Totals]) -> tuple[list[list[str]], list[str]]:
    """The rows, dearest first, and the notes below them."""
    ranked = sorted(by_model.items(), key=lambda item: (-item[1].exact_cost, item[0]))
    rows = [_row(name, totals) for name, totals in ranked]
    notes = []
    for row, (_, totals) in zip(rows, ranked, strict=True):
        if count := totals.unpriced_calls:
            notes.append(f"{row[0]}: no price is known for {plural(count, 'call')}.")
        if count := totals.estimated_calls:
            notes.append(f"{row[0]}: the tokens of {plural(count, 'call')} are estimated (≈).")
    return [*rows, _row("Total", sum(by_model.values(), Totals()))], notes


def text_table(by_model: dict[str, Totals]) -> str:
    body, notes = _contents(by_model)
    rows = [_HEADINGS, *body]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = (
        "  ".join([name.ljust(widths[0]), *map(str.rjust, counts, widths[1:]), cost])
        for name, *counts, cost in rows
    )
    return "\n".join([*lines, *notes])


def html_table(by_model: dict[str, Totals]) -> str:
    (*body, total), notes = _contents(by_model)

    def line(cells: list[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    return (
        f"<table><thead>{line(_HEADINGS, 'th')}</thead>"
        f"<tbody>{''.join(line(row, 'td') for row in body)}</tbody>"
        f"<tfoot>{line(total, 'th')}</tfoot></table>"
    ) + "".join(f"<p>{escape(note)}</p>" for note in notes)
