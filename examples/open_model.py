"""Trace a small open model that runs on this machine's CPU.

Needs `pip install langchain-huggingface transformers torch`. The first run downloads about 270 MB.
"""

from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_huggingface import ChatHuggingFace, HuggingFacePipeline

import tracekit

pipeline = HuggingFacePipeline.from_model_id(
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    task="text-generation",
    pipeline_kwargs={"max_new_tokens": 60, "do_sample": False, "return_full_text": False},
)
prompt = ChatPromptTemplate([("system", "Answer in one sentence."), ("user", "{question}")])
chain = prompt | ChatHuggingFace(llm=pipeline) | StrOutputParser()

chain.invoke(
    {"question": "What is the capital of France?"},
    config={
        "run_name": "open_model",
        "callbacks": [tracekit.TraceHandler(), tracekit.ConsoleHandler()],
    },
)
print("See the trace with `tracekit ui`, or list it with `tracekit ls`.")
