"""Runs long work on a store in short transactions, so that writers get their turns."""

import threading
import time
from collections.abc import Iterator
from contextvars import Context

from tracekit.faults import Guard, warn_once
from tracekit.store.errors import StoreUnavailable

#: Yields between transactions.
Steps = Iterator[None]

_LONGEST_PAUSE = 0.11  # a waiting SQLite writer tries again at least every 0.1 s


def run(steps: Steps, seconds: float = float("inf")) -> bool:
    """Whether the work was finished in time. If not, it can be run further."""
    began = last = time.monotonic()
    for _ in steps:
        if (now := time.monotonic()) - began > seconds:
            return False
        time.sleep(min((now - last) / 2, _LONGEST_PAUSE))
        last = time.monotonic()
    return True


def run_or_hand_over(steps: Steps, seconds: float) -> None:
    """What is left after this time goes on in the background. Never raises."""
    if not _run_guarded(steps, seconds):
        work = (_run_guarded, steps, float("inf"))
        thread = threading.Thread(target=Context().run, args=work, name="tracekit-pruning")
        thread.daemon = True
        try:
            Context().run(thread.start)
        except RuntimeError:  # the interpreter is exiting
            return


def _run_guarded(steps: Steps, seconds: float) -> bool:
    with Guard("removing traces"):
        try:
            return run(steps, seconds)
        except StoreUnavailable as error:
            warn_once(f"old or deleted traces were not fully removed. {error}")
    return True
