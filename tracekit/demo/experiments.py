"""Two experiments on one dataset. The second mends two answers and breaks one."""

from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate

from tracekit.demo import shop
from tracekit.demo.stage import Stage
from tracekit.evaluation.checks import contains
from tracekit.evaluation.evaluating import evaluate

#: Each question, what its answer must hold, and the answers of the two versions.
CASES = [
    (
        "How long do I have to return unused gear?",
        "60 days",
        "Unused gear can usually be returned within 30 days.",
        "You can return unused gear within 60 days of delivery.",
    ),
    (
        "What does express shipping cost?",
        "$14",
        "Express shipping is usually about $10.",
        "Express shipping costs $14.",
    ),
    (
        "Can I return a climbing rope?",
        "cannot",
        "No. For safety, climbing ropes cannot be returned.",
        "Yes, if it is unused and still has its tags.",
    ),
    (
        "Should I size up in hiking boots?",
        "half a size",
        "Yes, most people go half a size up.",
        "Yes: go half a size up, to leave room for thick socks.",
    ),
    (
        "How long is the warranty on a tent?",
        "lifetime",
        "Our tents have a lifetime warranty against faults.",
        "Tents have a lifetime warranty on materials and workmanship.",
    ),
]
_BRIEF = "You answer customers of an outdoor shop in one sentence."
_ARTICLES = "\n\n".join(shop.HELP_CENTRE[t] for t in ("returns", "shipping", "sizing", "warranty"))
VERSIONS = [
    ("faq_from_memory", "gpt-4.1", _BRIEF),
    ("faq_with_articles", "gpt-4o-mini", f"{_BRIEF}\n\n{_ARTICLES}"),
]


def record_experiments() -> None:
    dataset = [{"question": question, "expected": expected} for question, expected, *_ in CASES]
    with Stage() as stage:
        for version, (name, model_name, brief) in enumerate(VERSIONS):
            answers = {question: given[version] for question, _, *given in CASES}
            prompt = ChatPromptTemplate([("system", brief), ("user", "{question}")])
            chain = prompt | stage.answering(model_name, answers) | StrOutputParser()
            evaluate(chain, dataset, [contains()], name=name, concurrency=5, project="support")
