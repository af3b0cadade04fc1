"""Takes the Markdown marks out of a short text. A parser would be too slow for every write."""

import re

_FENCED = re.compile(r"^[ \t]*```[^\n`]*\n(.*?)(?:^[ \t]*```|\Z)", re.MULTILINE | re.DOTALL)
_RULE = re.compile(r"^(?=.*(?:---|===|\*\*\*|___))[-=*_|: \t]+$", re.MULTILINE)
_TABLE_ROW = re.compile(r"^[ \t]*\|(.+)\|[ \t]*$", re.MULTILINE)
_HEADING_OR_QUOTE = re.compile(r"^[ \t]*(?:#{1,6}[ \t]|>[ \t])+", re.MULTILINE)
_BULLET = re.compile(r"^[ \t]*[-*+][ \t]+", re.MULTILINE)
# `2 * 3 * 4`, `2**8`, `snake_case` and `__init__` are not emphasis.
_INLINE = re.compile(
    r"""`(?P<code>[^`\n]+)`
    |(?<![A-Za-z0-9\]])!?\[(?P<label>[^\[\]\n]*)\]\([^()\s]*\)
    |(?<![A-Za-z0-9*])(?P<mark>\*{1,3}|~~)(?P<stressed>[^\s*](?:[^\n]{0,300}?[^\s*])??)
        (?P=mark)(?![A-Za-z0-9*])
    |(?<!\w)_(?P<underscored>[^\W_][^_\n]*)(?<!\s)_(?!\w)""",
    re.VERBOSE,
)


def without_markdown(text: str) -> str:
    pieces = _FENCED.split(text.replace("\r\n", "\n"))
    pieces[::2] = map(_prose, pieces[::2])  # the others are code
    return "".join(pieces)


def _prose(text: str) -> str:
    text = _HEADING_OR_QUOTE.sub("", _RULE.sub("", text))
    text = _TABLE_ROW.sub(_cells, text)
    return _INLINE.sub(_inner_text, _BULLET.sub("· ", text))


def _cells(row: re.Match[str]) -> str:
    cells = ", ".join(filter(None, map(str.strip, row[1].split("|"))))
    return cells and f"{cells};"


def _inner_text(match: re.Match[str]) -> str:
    marked = match["label"] or match["stressed"] or match["underscored"] or ""
    return match["code"] or _INLINE.sub(_inner_text, marked)
