"""Token counts, made inclusive whichever way they were reported."""

from collections.abc import Mapping
from typing import NamedTuple

from tracekit.model.span import Usage
from tracekit.otel.incoming.attributes import Attributes


class UsageKeys(NamedTuple):
    """A vocabulary's spellings of each count."""

    input: tuple[str, ...]
    output: tuple[str, ...]
    total: tuple[str, ...]
    cache_read: tuple[str, ...]
    cache_write: tuple[str, ...]
    reasoning: tuple[str, ...]
    #: By their names in `Usage.details`.
    details: Mapping[str, tuple[str, ...]]


def read_usage(attributes: Attributes, keys: UsageKeys, *, has_output: bool) -> Usage | None:
    """None unless the input is known; then the other counts stay among the attributes."""
    inputs = attributes.count(*keys.input)
    if inputs is None and not has_output:
        inputs = attributes.count(*keys.total)
    if inputs is None:
        return None
    outputs = attributes.count(*keys.output)
    total = attributes.count(*keys.total)
    read = attributes.count(*keys.cache_read) or 0
    written = attributes.count(*keys.cache_write) or 0
    reasoning = attributes.count(*keys.reasoning) or 0
    if outputs is None:
        outputs = max((total or 0) - inputs, 0)
    beyond = (total or 0) - inputs - outputs
    # Some pass on Anthropic's or Bedrock's input, which leaves out the cache, or Gemini's output,
    # which leaves out thinking. Either a subset exceeds its whole, or the total gives it away.
    if read + written > inputs or beyond == read + written:
        inputs += read + written
    if reasoning > outputs or (beyond == reasoning and beyond != read + written):
        outputs += reasoning
    details = {name: n for name, names in keys.details.items() if (n := attributes.count(*names))}
    return Usage(inputs, outputs, read, written, reasoning, details=details)
