"""Spans from LangChain and LangGraph. Nothing here is loaded until the application loads them."""

from types import ModuleType

from tracekit.capture.imports import when_imported
from tracekit.model.snapshot import register_lazily


def install() -> None:
    for package in ("langchain_core", "langgraph"):
        register_lazily(package, "tracekit.capture.langchain.values")
    when_imported("langchain_core.callbacks.base", _adopt_handlers)
    when_imported("langchain_core.tracers.context", _observe_scopes)
    when_imported("langchain_core.tools.base", _notice_handled_errors)


def _adopt_handlers(module: ModuleType) -> None:
    from tracekit.capture.langchain import bridge

    bridge.adopt_handlers()


def _observe_scopes(module: ModuleType) -> None:
    from tracekit.capture.langchain import bridge

    module.register_configure_hook(bridge.ScopeBridges(), inheritable=True)


def _notice_handled_errors(module: ModuleType) -> None:
    from tracekit.capture.langchain import tool_errors

    tool_errors.notice_in(module)
