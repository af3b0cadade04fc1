"""The tokens that other models spent within one call, such as an advisor's.

They are part of the call's totals, and named in its details as `UNIT@MODEL`.
"""

from collections import Counter

from tracekit.model.span import Usage

_FIELDS = (
    "input_tokens",
    "output_tokens",
    "cache_read_tokens",
    "cache_write_tokens",
    "reasoning_tokens",
)


def with_share(usage: Usage, model: str, share: Usage) -> Usage:
    counts = _counts(share)
    named = Counter({f"{unit}@{model}": count for unit, count in counts.items()})
    return _usage(_counts(usage) + counts + named, usage.estimated)


def split_shares(usage: Usage) -> tuple[Usage, dict[str, Usage]]:
    """What the answering model spent, and what each of the others did."""
    if not any("@" in key for key in usage.details):
        return usage, {}
    own = _counts(usage)
    shares: dict[str, Counter[str]] = {}
    for key, count in usage.details.items():
        unit, _, model = key.partition("@")
        if model:
            shares.setdefault(model, Counter())[unit] = count
            own -= Counter({key: count, unit: count})
    return _usage(own, usage.estimated), {model: _usage(n, False) for model, n in shares.items()}


def _counts(usage: Usage) -> Counter[str]:
    return +Counter({name: getattr(usage, name) for name in _FIELDS} | usage.details)


def _usage(counts: Counter[str], estimated: bool) -> Usage:
    details = {unit: count for unit, count in counts.items() if unit not in _FIELDS}
    return Usage(**{name: counts[name] for name in _FIELDS}, estimated=estimated, details=details)
