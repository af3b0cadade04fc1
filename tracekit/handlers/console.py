"""Prints a live, indented account of each run."""

import functools
import re
import sys
import threading
import weakref
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Self, TextIO

from tracekit.core.handler import Handler
from tracekit.handlers import console_text as words
from tracekit.handlers.console_output import Entry, Style, write
from tracekit.model.messages import Message, is_messages, message_text, tool_calls
from tracekit.model.preview import answer_text, as_text, question_text
from tracekit.model.secrets import scrub, scrub_text
from tracekit.model.span import Event, Span
from tracekit.model.totals import Totals

# What LangChain builds an agent from. Shown, it would bury the agent's own steps.
_PLUMBING = re.compile(r"Runnable[A-Z].*|.*(?:PromptTemplate|OutputParser)|model|tools")
_ENDING_STYLES: dict[str, Style] = {"ok": "faint", "error": "error"}

#: The open runs of every console, by their root span's id.
_open_runs: "weakref.WeakValueDictionary[str, _Account]" = weakref.WeakValueDictionary()


@dataclass
class _Account:
    """What the steps of one run share."""

    label: str
    #: Another run was open at the same time, so each line says whose it is.
    crowded: bool = False
    last_error: tuple[str, str] | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)


@dataclass(slots=True)
class _Step:
    account: _Account
    parent: "_Step | None"
    kind: str
    shown: bool
    #: The indentation of what happens inside it.
    inner: int
    totals: Totals = field(default_factory=Totals)
    #: On an agent or a root: its model's last prompt and reply.
    conversation: list[Message] = field(default_factory=list)
    answered: bool = False

    def lineage(self) -> "Iterator[_Step]":
        step: _Step | None = self
        while step is not None:
            yield step
            step = step.parent

    def owner(self) -> "_Step":
        """The nearest agent, tool or root: on whose behalf a model is called here."""
        return next(s for s in self.lineage() if s.kind in ("agent", "tool") or s.parent is None)


class ConsoleHandler(Handler):
    """Prints each step as it happens: prompts, thoughts, actions, observations and the answer.

    `file` defaults to standard output. `color` defaults to on for a terminal, unless `NO_COLOR`
    is set. A text longer than `max_length` loses its middle; None shows everything.
    """

    def __init__(
        self,
        file: TextIO | None = None,
        *,
        color: bool | None = None,
        max_length: int | None = 2000,
    ) -> None:
        if file is not None and not hasattr(file, "write"):
            raise TypeError(f"file must be an open text file, such as sys.stderr, not {file!r}")
        if max_length is not None and max_length < 1:
            raise ValueError(f"max_length must be positive, or None for no limit: {max_length!r}")
        self._file = file
        self._color = color
        self._max_length = max_length
        self._steps: dict[str, _Step] = {}

    def on_span_start(self, span: Span) -> None:
        parent = self._steps.get(span.parent_id or "")
        shown = parent is None or not _is_plumbing(span, parent)
        account = parent.account if parent else _open_account(span)
        depth = parent.inner if parent else 0
        step = self._steps[span.id] = _Step(account, parent, span.kind, shown, depth + shown)
        if shown:
            self._print(step, *_opening(span, step))

    def on_span_event(self, span: Span, event: Event) -> None:
        if step := self._steps.get(span.id):
            step.answered = step.answered or event.name == "agent_finish"
            self._print(step, *_happening(event, step.inner))

    def _on_call_billed(self, span: Span, replaces: Span | None) -> None:
        if step := self._steps.get(span.id):
            totals = Totals()
            totals.add_call(span)
            with step.account.lock:
                for above in step.lineage():
                    above.totals += totals

    def on_span_end(self, span: Span) -> None:
        if (step := self._steps.pop(span.id, None)) is None:
            return
        if step.parent is None:
            _open_runs.pop(span.id, None)
        entries = list(_result(span, step)) if step.shown else []
        # An exception is told once, not again by each step that it passes through.
        error = span.error and (span.error.type, span.error.message)
        if error and error != step.account.last_error:
            entries.append(Entry(step.inner, "error", "Error", f"{error[0]}: {error[1]}"))
        step.account.last_error = error
        if step.shown:
            style = _ENDING_STYLES.get(span.status, "warning")
            style = "strong" if style == "faint" and step.parent is None else style
            ending = words.ending(span, _name(span), step.totals)
            entries.append(Entry(step.inner - 1, style, "", f"< {ending}"))
        self._print(step, *entries)

    def __copy__(self) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        # An open file cannot travel to another process.
        options = {"color": self._color, "max_length": self._max_length}
        return functools.partial(_unpickle, type(self), self._file is sys.stderr, options), ()

    def _print(self, step: _Step, *entries: Entry) -> None:
        safe = [
            Entry(depth, style, scrub_text(label), words.shortened(scrub_text(text), limit))
            for depth, style, label, text in entries
            for limit in [self._max_length if label else None]
        ]
        if safe:
            margin = f"[{step.account.label}] " if step.account.crowded else ""
            write(safe, margin, self._file, self._color)


def _unpickle(cls: type[ConsoleHandler], to_stderr: bool, options: dict[str, Any]) -> Handler:
    return cls(sys.stderr if to_stderr else None, **options)


def _open_account(root: Span) -> _Account:
    account = _Account(root.trace_id[:6])
    _open_runs[root.id] = account
    # `valuerefs` is an atomic copy, so other threads may open and close runs meanwhile.
    accounts = [other for reference in _open_runs.valuerefs() if (other := reference())]
    if len(accounts) > 1:
        for other in accounts:
            other.crowded = True
    return account


def _is_plumbing(span: Span, parent: _Step) -> bool:
    if span.kind != "chain":
        return False
    in_agent = parent.owner().kind == "agent"
    return "langsmith:hidden" in span.tags or (in_agent and bool(_PLUMBING.fullmatch(span.name)))


def _name(span: Span) -> str:
    return span.model or (span.call and span.call.request_model) or span.name


def _opening(span: Span, step: _Step) -> Iterator[Entry]:
    heading = f"> Entering {span.kind} {span.name}"
    if span.kind not in ("agent", "chain"):
        heading = f"> Calling {'model' if span.call else span.kind} {_name(span)}"
    if step.parent is None:
        heading += f" (run {step.account.label})"
    yield Entry(step.inner - 1, "plain" if step.parent else "strong", "", heading)
    owner = (step.parent or step).owner()
    if span.kind == "llm" and is_messages(span.input):
        yield Entry(step.inner, "faint", "Prompt", "")
        for role, text in words.new_in_prompt(scrub(span.input), scrub(owner.conversation)):
            yield Entry(step.inner + 1, "faint", role, text)
        return
    follows_action = span.kind == "tool" and owner.kind == "agent"
    is_told = step.parent is None or (span.kind != "chain" and not follows_action)
    # A chain that streams learns its input only at its end.
    if is_told and span.input != {"input": ""} and (text := question_text(scrub(span.input))):
        yield Entry(step.inner, "strong", "Prompt" if span.kind == "llm" else "Input", text)


def _happening(event: Event, depth: int) -> Iterator[Entry]:
    data = scrub(event.data if isinstance(event.data, dict) else {"data": event.data})
    thought = words.thought_in(data.get("thought"))
    if thought and thought != as_text(data.get("output")).strip():
        yield Entry(depth, "thought", "Thought", thought)
    match event.name:
        case "agent_action":
            yield Entry(depth, "action", "Action", words.call_text(data["tool"], data["input"]))
        case "agent_finish":
            yield Entry(depth, "result", "Answer", answer_text(data.get("output")))
        case "retry":
            attempt = f"Retry after attempt {data.get('attempt')}"
            yield Entry(depth, "warning", attempt, words.value_text(data.get("error")))
        case "text":
            # Classic chains announce their prompt, which the model's own step shows.
            text = re.sub(r"\x1b\[[\d;]*m", "", as_text(data.get("text"))).strip()
            if text and not text.startswith("Prompt after formatting:"):
                yield Entry(depth, "faint", "Note", text)
        case _:
            label = f"Event {data.get('name', event.name)}"
            yield Entry(depth, "faint", label, words.value_text(data.get("data", data)))


def _result(span: Span, step: _Step) -> Iterator[Entry]:
    if span.output is None or span.kind == "embedding":
        return
    if span.kind == "llm":
        yield from _reply(span, step)
    elif span.kind == "tool":
        yield Entry(step.inner, "action", "Observation", words.value_text(scrub(span.output)))
    elif span.kind == "retriever":
        yield Entry(step.inner, "action", "Found", words.value_text(scrub(span.output)))
    elif (step.parent is None or span.kind == "agent") and not step.answered:
        label = "Answer" if span.status == "ok" else "Output"
        yield Entry(step.inner, "result", label, answer_text(scrub(span.output)))


def _reply(span: Span, step: _Step) -> Iterator[Entry]:
    owner, output = (step.parent or step).owner(), scrub(span.output)
    if is_messages(output) and is_messages(span.input):
        reply = output[0]
        owner.conversation = [*span.input, reply]
        for part in reply["parts"]:
            if part["type"] == "reasoning":
                yield Entry(step.inner, "thought", "Reasoning", as_text(part.get("content")))
        is_agents_turn = (
            tool_calls(reply)
            or (span.call and span.call.tools)
            or span.metadata.get("langgraph_node") == "model"
            or words.is_react_reply(message_text(reply))
        )
        if owner.kind == "agent" and span.status == "ok" and is_agents_turn:
            return  # the agent's events tell it, as a thought, an action or an answer
    yield Entry(step.inner, "result", "Reply", words.value_text(output))
