"""Counts the tokens of a text: with tiktoken if its vocabulary is on disk, else by rule."""

import functools
import os
import re
from collections.abc import Callable, Iterator

from tracekit.cost import loading, names

Counter = Callable[[str], int]

#: tiktoken is slow on long runs of one character, and panics on very long ones.
_SLICE = 10_000

# Each match stands for about one token. Wide ranges are slow to compile, so that waits for a use.
_PIECE = (
    r" ?(?:[A-Z]?[a-z]{1,10}|[A-Z]{1,4})|[._'-][a-z]{1,8}|\d{1,3}"
    r"| ?[!-/:-@\[-`{-~]{1,3}\n*"
    r"| ?[\u00c0-\u024f][a-z]{0,3}| ?[\u0370-\u1fff]{1,4}"
    r"|\s{0,16}\n|[ \t]{1,64}(?= )|[^\u3000-\ud7ff]"
)
_EAST_ASIAN = r"[\u3000-\ud7ff]"


def approximate(text: str) -> int:
    return sum(
        len(re.findall(_PIECE, part)) + round(0.75 * len(re.findall(_EAST_ASIAN, part)))
        for part in _slices(text)
    )


def counter_for(model: str | None) -> Counter:
    """Other makers' vocabularies are not public, so OpenAI's newest stands in for them."""
    name = (model or "").lower().rpartition("/")[2]
    name = (names.fine_tuned_base(name) or name).removeprefix("ft:")
    is_older = re.match(r"gpt-4($|-)|gpt-3\.?5|text-embedding-|(davinci|babbage)-002", name)
    with loading.importing:
        return _counter(
            "cl100k_base" if is_older else "o200k_base", os.environ.get("TIKTOKEN_CACHE_DIR")
        )


@functools.cache
def _counter(vocabulary: str, folder: str | None) -> Counter:
    """Decided once for each folder, so that every reader of a call gets the same estimate."""
    from tracekit.cost import vocabularies

    if (encoding := vocabularies.load(vocabulary)) is None:
        return approximate
    return lambda text: sum(len(encoding.encode_ordinary(part)) for part in _slices(text))


def _slices(text: str) -> Iterator[str]:
    start = 0
    while len(text) - start > _SLICE:
        # A token starts at a space, so a cut there seldom changes the count.
        space = text.rfind(" ", start + _SLICE // 2, start + _SLICE)
        end = space if space > 0 else start + _SLICE
        yield text[start:end]
        start = end
    yield text[start:]
