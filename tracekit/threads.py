"""Starts tracekit's threads, which must take nothing that belongs to the application."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import Context

#: These are about the thread that gets them.
_NEVER_BLOCKED = ("SIGABRT", "SIGBUS", "SIGFPE", "SIGILL", "SIGPROF", "SIGSEGV", "SIGSYS")


def start_thread(
    name: str, work: Callable[[], object], *, for_users_code: bool = False, daemon: bool = True
) -> threading.Thread:
    """Raises `RuntimeError` if the interpreter is exiting.

    The thread gets an empty context, or it would keep its starter's spans and blocks alive. It
    blocks signals, or it would take those that the application has blocked. But subprocesses
    inherit a mask, so a thread for the user's code keeps its starter's, as the user's own would.
    """
    thread = threading.Thread(target=work, name=f"tracekit-{name}", daemon=daemon)
    with nullcontext() if for_users_code else _signals_blocked():
        Context().run(thread.start)
    return thread


def in_running_loop() -> bool:
    running_loop = getattr(sys.modules.get("asyncio"), "_get_running_loop", None)
    return running_loop is not None and running_loop() is not None


@contextmanager
def _signals_blocked() -> Iterator[None]:
    """A new thread inherits this, and so has no moment in which to take one."""
    if sys.platform == "win32":
        yield
        return
    import signal

    blocked = signal.valid_signals() - {getattr(signal, name) for name in _NEVER_BLOCKED}
    before = signal.pthread_sigmask(signal.SIG_BLOCK, ())
    try:  # blocking runs the handlers that are due, which may raise
        signal.pthread_sigmask(signal.SIG_BLOCK, blocked)
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
