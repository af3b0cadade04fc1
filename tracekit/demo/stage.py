"""Gives a scenario real model clients whose replies are scripted."""

from contextlib import ExitStack
from dataclasses import replace

from langchain_openai import ChatOpenAI, OpenAIEmbeddings

from tracekit.demo.provider import Charge, Reply, ScriptedProvider

_SECONDS_TO_FIRST_WORD = 0.28
_SECONDS_PER_WORD = 0.009
_SECONDS_PER_REASONING_TOKEN = 0.0015


class Stage(ExitStack):
    """Each model has a provider of its own, so scenarios can run at the same time."""

    def __init__(self) -> None:
        super().__init__()
        self._providers: list[ScriptedProvider] = []

    @property
    def ledger(self) -> list[Charge]:
        return [charge for provider in self._providers for charge in provider.ledger]

    def model(self, name: str, *replies: Reply | str, streaming: bool = False) -> ChatOpenAI:
        provider = self._provider()
        script = [Reply(reply) if isinstance(reply, str) else reply for reply in replies]
        provider.script(*(_paced(reply, streaming) for reply in script))
        provider.responder = lambda request: Reply("The script has run out.", status=400)
        return provider.chat_model(name, streaming=streaming)

    def answering(self, name: str, answers: dict[str, str]) -> ChatOpenAI:
        """A model that replies by the last message, so that questions may come in any order."""
        provider = self._provider()
        replies = {question: _paced(Reply(text), False) for question, text in answers.items()}
        provider.responder = lambda request: replies[request.body["messages"][-1]["content"]]
        return provider.chat_model(name)

    def embeddings(self) -> OpenAIEmbeddings:
        provider = self._provider()
        provider.embedding_reply = Reply(delay=0.09)
        return provider.embeddings(dimensions=1536)

    def _provider(self) -> ScriptedProvider:
        provider = self.enter_context(ScriptedProvider())
        self._providers.append(provider)
        return provider


def _paced(reply: Reply, streaming: bool) -> Reply:
    thinking = _SECONDS_TO_FIRST_WORD + reply.reasoning_tokens * _SECONDS_PER_REASONING_TOKEN
    if streaming:
        return replace(reply, delay=thinking, chunk_delay=_SECONDS_PER_WORD)
    words = len(reply.pieces()) + 12 * len(reply.tool_calls)
    return replace(reply, delay=thinking + words * _SECONDS_PER_WORD)
