"""Estimates the memory that a queue keeps alive, at almost no cost while it is small."""

#: Beyond the part that is only sampled.
WEIGHT_LIMIT = 192 * 2**20
_SAMPLED_PART = 64 * 2**20
# Odd, since starts and ends alternate.
_STRIDE = 17
_OVERHEAD = 64
_HOLDERS = ("span", "input", "output", "metadata", "events", "data")


class Scales:
    """Threads may race here, which only blurs an estimate."""

    def __init__(self) -> None:
        self._until_sample = _STRIDE
        self._sampled = self._weighed = 0.0
        #: An agent's spans share their history, which is in memory once.
        self._seen: set[int] = set()

    def admit(self, item: object) -> bool:
        """Add an item's weight. False if there is no room."""
        if self._sampled < _SAMPLED_PART:
            self._until_sample -= 1
            if self._until_sample <= 0:
                self._until_sample = _STRIDE
                self._sampled += _STRIDE * self._weigh(item)
            return True
        if self._weighed >= WEIGHT_LIMIT:
            return False
        self._weighed += self._weigh(item)
        return True

    def keep(self, share: float) -> None:
        """All but this share of the queue has left."""
        left = (self._sampled + self._weighed) * share
        self._sampled, self._weighed = min(left, _SAMPLED_PART), max(left - _SAMPLED_PART, 0)
        self._seen = set()

    def _weigh(self, item: object) -> int:
        total, seen, stack = 0, self._seen, [item]
        while stack:
            value = stack.pop()
            if isinstance(value, str | bytes) and len(value) < 4 * _OVERHEAD:
                total += _OVERHEAD + len(value)
            elif value is None or isinstance(value, int | float):
                total += _OVERHEAD // 2
            elif value is item or id(value) not in seen:
                seen.add(id(value))
                total += 3 * _OVERHEAD
                if isinstance(value, str | bytes):
                    total += value.__sizeof__()
                elif isinstance(value, dict):
                    stack += value.values()
                elif isinstance(value, list):
                    stack += value
                else:
                    stack += [getattr(value, name, None) for name in _HOLDERS]
        return total
