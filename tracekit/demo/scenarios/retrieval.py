"""A chain that answers from the help centre's nearest articles."""

from langchain_core.documents import Document
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnableParallel, RunnablePassthrough
from langchain_core.vectorstores import InMemoryVectorStore

from tracekit.demo import shop
from tracekit.demo.stage import Stage
from tracekit.handlers.trace import tracing

PROMPT = ChatPromptTemplate(
    [
        ("system", "Answer from these articles only, and cite them.\n\n{context}"),
        ("user", "{question}"),
    ]
)
QUESTIONS = {
    "customer-502": "Does the warranty cover a broken tent pole?",
    "customer-87": "Can boots that have been worn outdoors be returned?",
}


def format_articles(articles: list[Document]) -> str:
    return "\n\n".join(f"[{a.metadata['source']}] {a.page_content}" for a in articles)


def run(stage: Stage) -> None:
    model = stage.model(
        "gpt-4o-mini",
        "Yes. Tents have a lifetime warranty that covers a broken pole: send us a photo and we "
        "will post the part free [help/warranty].",
        "Not for a refund, but you can exchange them for another size once, within 30 days "
        "[help/returns].",
        streaming=True,
    )
    articles = [
        Document(text, id=topic, metadata={"source": f"help/{topic}"})
        for topic, text in shop.HELP_CENTRE.items()
    ]
    index = InMemoryVectorStore.from_documents(articles, stage.embeddings())
    context = index.as_retriever(search_kwargs={"k": 2}) | format_articles
    gather = RunnableParallel[str](context=context, question=RunnablePassthrough())
    chain = gather | PROMPT | model | StrOutputParser()
    for user, question in QUESTIONS.items():
        with tracing(project="support", user=user, tags=["help-centre"]):
            list(chain.stream(question, {"run_name": "help_centre_answer"}))
