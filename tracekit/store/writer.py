"""Carries spans from the application's threads to a store, in batches, on a thread of its own."""

import atexit
import os
import threading
import time
from collections import deque
from contextvars import Context
from typing import TYPE_CHECKING

from tracekit.faults import Guard, report_fault, warn_once
from tracekit.model.display import plural
from tracekit.model.span import Span, copy_span
from tracekit.privacy.policy import protected
from tracekit.store.errors import StoreBusy, StoreUnavailable
from tracekit.store.forks import no_fork
from tracekit.store.location import display_location
from tracekit.store.outbox import finish_outboxes, flush_outboxes, prepare_for_exit
from tracekit.store.retention import apply_retention

if TYPE_CHECKING:
    from tracekit.store.store import Store

#: A span takes two places: one at its start and one at its end.
QUEUE_LIMIT = 100_000
_BATCH_LIMIT = 2000
_LINGER = 0.2
_IDLE_CLOSE = 30.0
# How long exit waits for the next batch: a locked store may stay so, a slow machine gets there.
_EXIT_WAIT_IF_LOCKED = 10.0
_EXIT_WAIT = 60.0


class Writer:
    """The one writer of a store in this process."""

    def __init__(self, location: str) -> None:
        self._location = location
        self._reset()

    def _reset(self) -> None:
        # An Event in the queue is set once all before it has been dealt with.
        self._queue: deque[Span | threading.Event] = deque()
        self._arrived = threading.Event()
        self._hurry = threading.Event()
        self._starting = threading.Lock()
        self._thread: threading.Thread | None = None
        self._store: Store | None = None
        self._asleep = True
        self._batches = 0
        self._locked = self._given_up = False
        #: Starts and ends that were dropped, or could not be written.
        self.lost = 0
        self._lost_at_last_flush = 0

    def record(self, span: Span) -> None:
        """Queue a live span. It is read later, as it is then."""
        if len(self._queue) >= QUEUE_LIMIT:
            self._lose(1, "spans arrive faster than they can be saved, so some are dropped")
            return
        self._queue.append(span)
        if self._asleep:
            self._wake()
        if _exiting and span.status != "running":
            self._finish()

    def wait(self, timeout: float) -> bool:
        """Whether everything queued so far was dealt with in time."""
        if self._thread is None and not self._queue:
            return True
        done = threading.Event()
        self._queue.append(done)
        self._hurry.set()
        self._wake()
        if self._thread is None:
            self._drain(time.monotonic() + timeout)
        return done.wait(min(max(timeout, 0), threading.TIMEOUT_MAX))

    def _flush(self, timeout: float) -> bool:
        finished = self.wait(timeout)
        before, self._lost_at_last_flush = self._lost_at_last_flush, self.lost
        return finished and self.lost == before

    def _finish(self) -> None:
        if self._given_up:
            return
        batches, since = self._batches, time.monotonic()
        while not self.wait(1.0):
            if batches != self._batches:
                batches, since = self._batches, time.monotonic()
            if time.monotonic() - since > (_EXIT_WAIT_IF_LOCKED if self._locked else _EXIT_WAIT):
                self._given_up = True
                name = display_location(self._location)
                warn_once(f"the last spans were not saved, because {name} stayed busy")
                return
        self._close_store()

    def _wake(self) -> None:
        self._asleep = False
        self._arrived.set()
        # Not blocking, since a signal handler or finalizer may record a span in the middle of this.
        if self._thread is None and self._starting.acquire(blocking=False):
            try:
                self._start_thread()
            finally:
                self._starting.release()

    def _start_thread(self) -> None:
        if self._thread is not None:
            return
        prepare_for_exit(_finish_all)
        self._thread = threading.Thread(
            target=Context().run, args=(self._run,), name="tracekit-writer", daemon=True
        )
        try:
            Context().run(self._thread.start)
        except RuntimeError:  # the interpreter is exiting; `wait` writes on its caller's thread
            self._thread, self._asleep = None, True

    def _run(self) -> None:
        while True:
            if not self._arrived.wait(_IDLE_CLOSE):
                self._close_store()
                self._arrived.wait()
            self._hurry.wait(_LINGER)
            self._arrived.clear()
            self._hurry.clear()
            self._asleep = True
            self._drain(float("inf"))

    def _drain(self, deadline: float) -> None:
        """Write what is queued now. What comes meanwhile lingers, to make a batch worth writing."""
        remaining = len(self._queue)
        while remaining > 0 and self._queue:
            items = [self._queue.popleft() for _ in range(min(remaining, _BATCH_LIMIT))]
            remaining -= len(items)
            if spans := {id(item): item for item in items if isinstance(item, Span)}:
                self._write(list(spans.values()), deadline)
                self._batches += 1
                self._locked = False
                if self._store is not None:
                    apply_retention(self._store)
            for item in items:
                if isinstance(item, threading.Event):
                    item.set()

    def _write(self, spans: list[Span], deadline: float) -> None:
        while True:
            try:
                with no_fork():
                    self._open_store().add(map(as_it_stands, spans))
            except StoreUnavailable as error:
                if isinstance(error, StoreBusy) and time.monotonic() < deadline:
                    self._locked = True
                    time.sleep(_LINGER)
                    continue
                self._close_store()
                self._lose(len(spans), f"spans are not being saved. {error}")
            except Exception as error:
                if self._store is not None and len(spans) > 1:
                    # Halving isolates the span at fault and saves the others.
                    self._write(spans[: len(spans) // 2], deadline)
                    self._write(spans[len(spans) // 2 :], deadline)
                else:
                    self.lost += len(spans)
                    report_fault(f"saving {plural(len(spans), 'span')}", error)
            return

    def _open_store(self) -> "Store":
        if self._store is None:
            from tracekit.store.store import Store

            self._store = Store(self._location)
        return self._store

    def _close_store(self) -> None:
        store, self._store = self._store, None
        if store is not None:
            with Guard("closing the store"):
                store.close()

    def _lose(self, count: int, why: str) -> None:
        self.lost += count
        warn_once(why)


def as_it_stands(span: Span) -> Span:
    """An ended span, or the start of one that another thread may be ending right now."""
    if span.status != "running":
        return protected(span)
    start = copy_span(span)
    start.status = "running"
    start.end = start.output = start.error = start.usage = start.cost = start.price = None
    return protected(start)


_writers: dict[str, Writer] = {}
_exiting = False


def writer_for(resolved_location: str) -> Writer:
    return _writers.get(resolved_location) or _writers.setdefault(
        resolved_location, Writer(resolved_location)
    )


def flush(timeout: float = 5.0) -> bool:
    """Wait until all that was recorded is durable, and all that is to be exported has gone.

    False if the time runs out, or if any span was lost since the last flush.
    """
    deadline = time.monotonic() + timeout
    flushed = [writer._flush(deadline - time.monotonic()) for writer in list(_writers.values())]
    return flush_outboxes(deadline) and all(flushed)


def catch_up(resolved_location: str) -> None:
    """Let a reader see what this process has recorded."""
    if writer := _writers.get(resolved_location):
        writer.wait(5.0)


def _finish_all() -> None:
    global _exiting
    _exiting = True
    finish_outboxes()  # first, so that the writers work during its wait and not before it
    for writer in list(_writers.values()):
        writer._finish()


def _forget_parents_work() -> None:
    for writer in _writers.values():
        writer._reset()


atexit.register(_finish_all)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parents_work)
