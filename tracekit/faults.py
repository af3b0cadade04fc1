"""Reports problems through the `tracekit` logger, so that none reaches the application.

`warnings.warn` is avoided on purpose: under `-W error` it raises in the caller.
"""

import logging
from types import TracebackType

logger = logging.getLogger("tracekit")

_MAX_REMEMBERED = 1000
_reported: set[object] = set()


def _is_new(key: object) -> bool:
    if key in _reported or len(_reported) >= _MAX_REMEMBERED:
        return False
    _reported.add(key)
    return True


def warn_once(message: str) -> None:
    """Tell the user of something that they can mend."""
    if _is_new(message):
        logger.warning("tracekit: %s", message)


def report_fault(doing: str, error: BaseException) -> None:
    """Log a fault with its stack. Repeats are logged at debug level only."""
    level = logging.ERROR if _is_new((doing, type(error))) else logging.DEBUG
    logger.log(level, "tracekit: a fault while %s; the run goes on", doing, exc_info=error)


def forget_reports() -> None:
    _reported.clear()


class Guard:
    """`with Guard("saving spans"):` logs and swallows an `Exception`. Reusable and reentrant."""

    __slots__ = ("_doing",)

    def __init__(self, doing: str) -> None:
        self._doing = doing

    def __enter__(self) -> None:
        return None

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> bool:
        if isinstance(error, Exception):
            report_fault(self._doing, error)
            return True
        return False
