"""Makes one span of a call that both a framework and an SDK's hook see."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tracekit.core.run import Run

if TYPE_CHECKING:
    from tracekit.capture.sdk.call import SdkCall


class Host:
    """A framework's model run, with the SDK calls that it has made.

    A single call is the run itself, and tells it what the framework loses. Several calls may each
    have a model and a price of their own, so they become its children.
    """

    def __init__(self, run: Run) -> None:
        self.run = run
        self._calls: list[SdkCall] = []

    def receive(self, call: "SdkCall") -> None:
        self._calls.append(call)
        first = self._calls[0]
        if first is not call:
            if first.run is None:
                first.separate(self.run)
            call.open_span(self.run)

    def settle(self) -> Any:
        """Correct the run, which is about to end. Returns the reply as the SDK saw it."""
        calls, self._calls = self._calls, []
        if len(calls) != 1:
            return None
        (call,) = calls
        if self._reports_another(call):
            call.separate(self.run.parent)
            return None
        call.report_to(self.run)
        return call.reply.output()

    def _reports_another(self, call: "SdkCall") -> bool:
        """Whether the run's usage is of some other model, and the SDK call was made on the side."""
        told, seen, model = self.run.usage, call.reply.usage(), self.run.span.model
        if told is None or seen is None or model is None or told.input_tokens == seen.input_tokens:
            return False
        return not any(name and name in model for name in (call.reply.model, call.request_model))


def _nowhere() -> Host | None:
    return None


#: Names the model run on whose behalf the running code works. Replaced by a framework's capture.
find_host: Callable[[], Host | None] = _nowhere
