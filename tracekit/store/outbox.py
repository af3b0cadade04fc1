"""Carries spans from the application's threads towards a server, on a thread of its own."""

import atexit
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from contextvars import Context
from importlib import import_module
from typing import Generic, TypeVar

from tracekit.faults import Guard, logger, report_fault
from tracekit.model.display import plural

T = TypeVar("T")

QUEUE_LIMIT = 50_000
_BATCH_LIMIT = 512
_LINGER = 0.2
_SETTLE_EVERY = 60.0
#: Seconds for all outboxes together, leaving some of the promised five for the interpreter.
_EXIT_WAIT = 4.0

#: Set once the process is exiting.
exiting = threading.Event()
_outboxes: "list[Outbox[object]]" = []
_exit_waited = 0.0


class Outbox(Generic[T]):
    """A bounded queue that counts what it could not deliver. Subclasses deliver."""

    #: How long exit may go on waiting while batches keep getting through.
    exit_wait_while_moving = 0.0

    def __init__(self, destination: str) -> None:
        self._destination = destination
        self._reset()
        _outboxes.append(self)  # type: ignore[arg-type]

    def _deliver(self, items: list[T]) -> None:
        """Report with `_done` as it goes. What it does not report is lost."""
        raise NotImplementedError

    def _settle(self) -> None:
        """Push on what delivery has left in buffers. Runs on a flush, and now and then."""

    def _reset(self) -> None:
        # An Event in the queue is set once all before it has been dealt with.
        self._queue: deque[T | threading.Event] = deque()
        self._arrived = threading.Event()
        self._hurry = threading.Event()
        self._starting = threading.Lock()
        self._thread: threading.Thread | None = None
        self._unsettled = self._given_up = False
        self._in_hand = self._delivered = 0
        self._lost = self._lost_at_last_flush = self._lost_at_last_warning = 0
        #: What the destination did when spans were last lost.
        self._why: str | None = None

    def record(self, item: T) -> None:
        if len(self._queue) >= QUEUE_LIMIT:
            self._lost += 1
            self._why = self._why or "does not keep up"
            return
        self._queue.append(item)
        if not self._arrived.is_set():
            self._wake()
        if exiting.is_set():
            finish_outboxes()

    def wait(self, timeout: float) -> bool:
        """Whether everything queued so far was dealt with in time."""
        if threading.current_thread() is self._thread or not (self._thread or self._queue):
            return True
        return self._mark().wait(min(max(timeout, 0), threading.TIMEOUT_MAX))

    def _mark(self) -> threading.Event:
        reached = threading.Event()
        self._queue.append(reached)
        self._hurry.set()
        self._wake()
        return reached

    def _flush(self, timeout: float) -> bool:
        finished = self.wait(timeout)
        before, self._lost_at_last_flush = self._lost_at_last_flush, self._lost
        return finished and self._lost == before

    def _wake(self) -> None:
        self._arrived.set()
        # Not blocking, since a signal handler or finalizer may record a span in the middle of this.
        if self._thread is None and self._starting.acquire(blocking=False):
            prepare_for_exit(finish_outboxes)
            self._thread = threading.Thread(
                target=Context().run, args=(self._run,), name="tracekit-export", daemon=True
            )
            with suppress(RuntimeError):  # the interpreter is exiting
                Context().run(self._thread.start)

    def _run(self) -> None:
        settled = time.monotonic()
        while True:
            self._arrived.wait(_SETTLE_EVERY if self._unsettled else None)
            self._hurry.wait(_LINGER)
            self._arrived.clear()
            self._hurry.clear()
            marks = self._drain()
            if self._unsettled and (marks or time.monotonic() - settled >= _SETTLE_EVERY):
                self._unsettled, settled = False, time.monotonic()
                with Guard("flushing an export"):
                    self._settle()
            for mark in marks:
                mark.set()

    def _drain(self) -> list[threading.Event]:
        marks: list[threading.Event] = []
        remaining = len(self._queue)
        while remaining > 0:
            taken = [self._queue.popleft() for _ in range(min(remaining, _BATCH_LIMIT))]
            remaining -= len(taken)
            marks += (item for item in taken if isinstance(item, threading.Event))
            if items := {id(i): i for i in taken if not isinstance(i, threading.Event)}:
                self._in_hand, self._unsettled = len(items), True
                try:
                    self._deliver(list(items.values()))
                except Exception as error:
                    report_fault("exporting spans", error)
                self._lost, self._in_hand = self._lost + self._in_hand, 0
                if not self._lost_at_last_warning and not exiting.is_set():
                    self._warn(0)
        return marks

    def _done(self, count: int) -> None:
        self._in_hand -= count
        self._delivered += count

    def _finish(self, reached: threading.Event, deadline: float) -> None:
        limit = time.monotonic() + self.exit_wait_while_moving
        delivered = self._delivered
        while not reached.wait(max(deadline - time.monotonic(), 0)):
            if self._delivered == delivered or time.monotonic() > limit:
                self._given_up = True
                waiting = {id(i) for i in self._queue.copy() if not isinstance(i, threading.Event)}
                self._why = self._why or "did not take them in time"
                self._warn(len(waiting) + self._in_hand)
                return
            delivered, deadline = self._delivered, time.monotonic() + _EXIT_WAIT
        self._warn(0)

    def _warn(self, stranded: int) -> None:
        if (lost := self._lost + stranded) > self._lost_at_last_warning:
            self._lost_at_last_warning = lost
            logger.warning(
                "tracekit: %s not exported: %s %s",
                plural(lost, "span"),
                self._destination,
                self._why or "failed",
            )


def flush_outboxes(deadline: float) -> bool:
    for outbox in _outboxes:
        outbox._hurry.set()
    flushed = [outbox._flush(deadline - time.monotonic()) for outbox in list(_outboxes)]
    return all(flushed)


def prepare_for_exit(finish: Callable[[], None]) -> None:
    # A worker's imports may need this module, which refuses to load once exit has begun.
    with suppress(RuntimeError):
        import_module("concurrent.futures.thread")
    # The children of multiprocessing skip atexit, but run its own finalizers.
    if util := sys.modules.get("multiprocessing.util"):
        util.Finalize(None, finish, exitpriority=-100)


def finish_outboxes() -> None:
    global _exit_waited
    exiting.set()
    began = time.monotonic()
    used = [outbox for outbox in _outboxes if outbox._thread and not outbox._given_up]
    for outbox, reached in [(outbox, outbox._mark()) for outbox in used]:
        outbox._finish(reached, began + _EXIT_WAIT - _exit_waited)
    _exit_waited += time.monotonic() - began


def _forget_parents_work() -> None:
    for outbox in _outboxes:
        outbox._reset()


atexit.register(finish_outboxes)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parents_work)
