"""Takes the Markdown marks out of a short text. A parser would be too slow for every write."""

import re

# Not compiled here, since `import tracekit` would wait for it.
_FENCED = r"(?ms)^[ \t]*```[^\n`]*\n(.*?)(?:^[ \t]*```|\Z)"
_RULE = r"(?m)^(?=.*(?:---|===|\*\*\*|___))[-=*_|: \t]+$"
_TABLE_ROW = r"(?m)^[ \t]*\|(.+)\|[ \t]*$"
_HEADING_OR_QUOTE = r"(?m)^[ \t]*(?:#{1,6}[ \t]|>[ \t])+"
_BULLET = r"(?m)^[ \t]*[-*+][ \t]+"
# `2 * 3 * 4`, `2**8`, `snake_case` and `__init__` are not emphasis.
_INLINE = r"""(?x)(?=[`!\[*~_])(?:`(?P<code>[^`\n]+)`
    |(?<![A-Za-z0-9\]])!?\[(?P<label>[^\[\]\n]*)\]\([^()\s]*\)
    |(?<![A-Za-z0-9*])(?P<mark>\*{1,3}|~~)(?P<stressed>[^\s*](?:[^\n]{0,300}?[^\s*])??)
        (?P=mark)(?![A-Za-z0-9*])
    |(?<!\w)_(?P<underscored>[^\W_][^_\n]*)(?<!\s)_(?!\w))"""


def without_markdown(text: str) -> str:
    text = text.replace("\r\n", "\n")
    if "```" not in text:
        return _prose(text)
    pieces = re.split(_FENCED, text)
    pieces[::2] = map(_prose, pieces[::2])  # the others are code
    return "".join(pieces)


def _prose(text: str) -> str:
    """Looking for a pattern's marks takes a small part of the time that the pattern does."""
    if "---" in text or "===" in text or "***" in text or "___" in text:
        text = re.sub(_RULE, "", text)
    if "#" in text or ">" in text:
        text = re.sub(_HEADING_OR_QUOTE, "", text)
    if "|" in text:
        text = re.sub(_TABLE_ROW, _cells, text)
    if "-" in text or "*" in text or "+" in text:
        text = re.sub(_BULLET, "· ", text)
    return _inline(text)


def _inline(text: str) -> str:
    is_marked = "`" in text or "[" in text or "*" in text or "~" in text or "_" in text
    return re.sub(_INLINE, _inner_text, text) if is_marked else text


def _cells(row: re.Match[str]) -> str:
    cells = ", ".join(filter(None, map(str.strip, row[1].split("|"))))
    return cells and f"{cells};"


def _inner_text(match: re.Match[str]) -> str:
    marked = match["label"] or match["stressed"] or match["underscored"] or ""
    return match["code"] or _inline(marked)
