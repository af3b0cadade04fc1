"""An agent on an in-process model: five tool turns, a 2 kB system prompt, fresh 1 kB results."""

import os

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.utils.function_calling import convert_to_openai_tool
from support.workload import ANSWER, TOOL_TURNS


class ScriptedModel(BaseChatModel):
    model: str = "gpt-4o-mini"

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, tools, **options):
        return self.bind(tools=[convert_to_openai_tool(tool) for tool in tools])

    def _generate(self, messages, stop=None, run_manager=None, **options) -> ChatResult:
        turn = sum(isinstance(message, ToolMessage) for message in messages)
        call = {"name": "look_up", "args": {"query": f"page {turn}"}, "id": f"call_{turn}"}
        reply = AIMessage(
            ANSWER if turn == TOOL_TURNS else "",
            tool_calls=[] if turn == TOOL_TURNS else [call],
            usage_metadata={"input_tokens": 100, "output_tokens": 10, "total_tokens": 110},
            response_metadata={"model_name": self.model},
        )
        return ChatResult(generations=[ChatGeneration(message=reply)])


def look_up(query: str) -> str:
    """Look something up in the manual."""
    return os.urandom(444).hex(" ", 4)


def build_agent():
    return create_agent(ScriptedModel(), [look_up], system_prompt="Be brief. " * 200)
