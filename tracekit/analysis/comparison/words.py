"""Word-level differences of two texts, in bounded time and space."""

import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

Side = Literal["both", "a", "b"]

# Scripts that put no spaces between words are compared by character.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_WORDS = re.compile(rf"\d+(?:[.,]\d+)+|[^\W{_UNSPACED}]+|\s+|.", re.DOTALL)
_SENTENCES = re.compile(r"[^\n.。]+[\n.。]?|[\n.。]")
#: Matching takes time in proportion to the product of the two lengths.
_MOST_PAIRS = 20_000**2
_LONGEST_BY_WORD = 30_000
_CONTEXT = 90
_LONGEST_CHANGE = 3000
_MOST_PIECES = 600


@dataclass(slots=True, frozen=True)
class Piece:
    """Some text that one run has or both have, or else a count of characters left out."""

    side: Side
    text: str = ""
    omitted: int = 0


def matches(a: Sequence[Hashable], b: Sequence[Hashable]) -> Iterator[tuple[int, int, int]]:
    """Where each equal stretch starts in `a` and `b`, and its length. The last is empty."""
    shortest = min(len(a), len(b))
    head = next((n for n in range(shortest) if a[n] != b[n]), shortest)
    tail = next((n for n in range(shortest - head) if a[~n] != b[~n]), shortest - head)
    if head:
        yield 0, 0, head
    middles = a[head : len(a) - tail], b[head : len(b) - tail]
    if 0 < len(middles[0]) * len(middles[1]) <= _MOST_PAIRS:
        from rapidfuzz.distance import LCSseq  # the dashboard starts sooner without it

        numbers: dict[Hashable, int] = {}
        left, right = ([numbers.setdefault(item, len(numbers)) for item in m] for m in middles)
        for block in LCSseq.editops(left, right).as_matching_blocks()[:-1]:
            yield head + block.a, head + block.b, block.size
    if tail:
        yield len(a) - tail, len(b) - tail, tail
    yield len(a), len(b), 0


class Differ:
    """Spends one allowance on all of a comparison, and then only says how long texts are."""

    def __init__(self) -> None:
        self._to_read = 10_000_000
        self._to_match = 600_000
        self._to_show = 500_000

    def pieces(self, a: str, b: str, *, whole: bool = False) -> list[Piece]:
        """`whole` is for names and numbers, of which a part means nothing."""
        if self._to_show <= 0 or self._to_read <= 0:
            return _left_out(len(a), len(b))
        stretches = [(a, b)] if whole else _on_lines(_joined(list(self._stretches(a, b))))
        pieces: list[Piece] = []
        for number, (old, new) in enumerate(stretches):
            if len(pieces) >= _MOST_PIECES or (pieces and self._to_show <= 0):
                rest = stretches[number:]
                return pieces + _left_out(*(sum(len(s[n]) for s in rest) for n in (0, 1)))
            if old == new:
                after = _CONTEXT if number < len(stretches) - 1 else 0
                more = _folded("both", old, _CONTEXT if number else _CONTEXT // 2, after)
            else:
                ends = _LONGEST_CHANGE // 2
                more = _folded("a", old, ends, ends) + _folded("b", new, ends, ends)
            self._to_show -= sum(len(piece.text) for piece in more)
            pieces += more
        return pieces

    def _stretches(self, a: str, b: str) -> Iterator[tuple[str, str]]:
        self._to_read -= len(a) + len(b)
        is_long = max(len(a), len(b)) > _LONGEST_BY_WORD
        for old, new in _split(a, b, _SENTENCES) if is_long else [(a, b)]:
            if old == new or not (old and new):
                yield old, new
            elif max(len(old), len(new)) <= _LONGEST_BY_WORD and self._to_match > 0:
                self._to_match -= len(old) + len(new)
                yield from _split(old, new, _WORDS)
            else:
                yield from _between_equal_ends(old, new)


def _split(a: str, b: str, unit: re.Pattern[str]) -> Iterator[tuple[str, str]]:
    left, right = unit.findall(a), unit.findall(b)
    i = j = 0
    for at_a, at_b, size in matches(left, right):
        yield "".join(left[i:at_a]), "".join(right[j:at_b])
        i, j = at_a + size, at_b + size
        yield (same := "".join(left[at_a:i])), same


def _between_equal_ends(a: str, b: str) -> list[tuple[str, str]]:
    from rapidfuzz.distance import Postfix, Prefix

    head = Prefix.similarity(a, b)
    tail = Postfix.similarity(a[head:], b[head:])
    end_a, end_b = len(a) - tail, len(b) - tail
    return [(a[:head], b[:head]), (a[head:end_a], b[head:end_b]), (a[end_a:], b[end_b:])]


def _joined(stretches: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """A space or a short word that two rewritten passages happen to share is part of the change."""
    stretches = [stretch for stretch in stretches if any(stretch)]
    groups: list[tuple[bool, list[str], list[str]]] = []
    for number, (old, new) in enumerate(stretches):
        is_same = old == new
        if is_same and 0 < number < len(stretches) - 1:
            around = (max(map(len, stretches[number + step])) for step in (-1, 1))
            is_same = len(old.strip().encode()) > min(4, *around)
        if not groups or groups[-1][0] != is_same:
            groups.append((is_same, [], []))
        groups[-1][1].append(old)
        groups[-1][2].append(new)
    return [("".join(old), "".join(new)) for _, old, new in groups]


def _on_lines(stretches: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """A lost message starts at its own role, though the next one's may be the same."""
    for n in range(1, len(stretches) - 1):
        (before, _), (old, new), (after, _) = stretches[n - 1 : n + 2]
        start = before.rpartition("\n")[2]
        if bool(old) != bool(new) and start and (old or new).endswith("\n" + start):
            moved = start + (old or new).removesuffix(start)
            stretches[n - 1] = (before.removesuffix(start),) * 2
            stretches[n] = (moved, "") if old else ("", moved)
            stretches[n + 1] = (start + after,) * 2
    return stretches


def _folded(side: Side, text: str, head: int, tail: int) -> list[Piece]:
    if len(text) <= head + tail + _CONTEXT:
        return [Piece(side, text)] if text else []
    start, end = text[:head], text[len(text) - tail :]
    # Cut between words, where there is a space near enough.
    start = re.sub(r"(?<=\s)\S{1,15}\Z", "", start)
    end = re.sub(r"\A\S{1,15}(?=\s)", "", end)
    gap = Piece(side, omitted=len(text) - len(start) - len(end))
    return [Piece(side, start), gap, *([Piece(side, end)] if end else [])]


def _left_out(in_a: int, in_b: int) -> list[Piece]:
    return [p for p in (Piece("a", omitted=in_a), Piece("b", omitted=in_b)) if p.omitted]
