"""Finds the run that encloses the code that is running."""

from collections.abc import Callable, Collection
from contextlib import suppress
from contextvars import ContextVar, Token
from typing import TYPE_CHECKING, Protocol

from tracekit.core import scope

if TYPE_CHECKING:
    from tracekit.core.run import Run

entered_run: "ContextVar[Run | None]" = ContextVar("tracekit_run", default=None)

#: Names the enclosing run of a framework that keeps track of its own.
framework_run: "Callable[[], Run | None] | None" = None
#: That framework's open runs.
framework_runs: Collection[object] = ()


class Mirror(Protocol):
    """Makes a run the current span of another tracer. May be entered again after it is left."""

    def enter(self) -> None: ...
    def leave(self) -> None: ...


#: Set once another tracer exports our spans: its current trace, and its way to make one current.
outer_trace_id: Callable[[], str | None] | None = None
mirror_of: "Callable[[Run], Mirror | None] | None" = None


def mirror(run: "Run") -> Mirror | None:
    return mirror_of(run) if mirror_of else None


def own_run() -> "Run | None":
    """The innermost run that was entered in this context and not left."""
    run = entered_run.get()
    while run is not None and run.lingers and run.span.end is not None:
        run = run.entered_from
    return run


def enclosing_run(hinted: "Run | None" = None) -> "Run | None":
    """The parent for a new span: ours or the framework's, whichever lies inside the other."""
    if hinted is None and framework_run is not None:
        hinted = framework_run()
    if entered_run.get() is None:
        return hinted
    own = own_run()
    if hinted is None:
        return own
    ancestor = own
    while ancestor is not None and ancestor is not hinted:
        ancestor = ancestor.parent
    return hinted if ancestor is None else own


def is_observed() -> bool:
    """Whether any handler would hear of a span started here."""
    if scope.process_scope.handlers or scope.block_scope.get().handlers:
        return True
    if not framework_runs and entered_run.get() is None:
        return False  # what every decorated call pays while tracing is off
    run = enclosing_run()
    return run is not None and bool(run.inherited)


def enter(run: "Run", *, mirrored: bool = False) -> "Token[Run | None]":
    """`mirrored` is for callers that are sure to leave in the same context."""
    if mirrored and mirror_of and (current := mirror_of(run)):
        run.mirror = current
        current.enter()
    run.entered_from = own_run()
    return entered_run.set(run)


def leave(run: "Run", token: "Token[Run | None]") -> None:
    if run.mirror:
        run.mirror.leave()
        run.mirror = None
    if own_run() is run:
        with suppress(ValueError):
            entered_run.reset(token)
            return
    run.lingers = True  # a generator left it in another context, or out of order
