"""Finds an agent's thought in what its model wrote."""

import re

# A ReAct log holds the action too, and a classic tool-calling agent's log holds little else.
_AFTER_THOUGHT = re.compile(
    r"^[ \t]*(?:Action\s*\d*\s*:|Invoking: `)|Final Answer:|<tool>|<final_answer>", re.MULTILINE
)


def thought_in(log: object) -> str:
    text = str(log or "")
    if text.lstrip().startswith("Invoking: `"):
        return text.partition("responded: ")[2].strip()
    return _AFTER_THOUGHT.split(text, maxsplit=1)[0].strip().removeprefix("Thought:").strip()


def is_react_reply(text: str) -> bool:
    return bool(_AFTER_THOUGHT.search(text))
