import subprocess
import sys

import pytest

import tracekit

FAILING = """
import sys
from langchain_core.runnables import RunnableLambda
RunnableLambda(str.upper).invoke(sys.argv[1])
open("missing.txt")
"""
SPENDING = """
import sys, threading, tracekit

def ask(model):
    with tracekit.span("ask", kind="llm", model=model) as span:
        span.usage = tracekit.Usage(input_tokens=1000, output_tokens=100)

if sys.argv[1:]:
    tracekit.init(store=sys.argv[1])
ask("gpt-4o-mini")
threading.Timer(0.1, ask, ["private-model"]).start()
print("done")
sys.exit(3)
"""


def run(folder, source, *arguments):
    (folder / "app.py").write_text(source)
    command = [sys.executable, "-m", "tracekit", "run", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize("program", [["app.py"], ["-m", "app"]])
def test_a_program_is_traced_and_keeps_its_arguments_and_errors(tmp_path, program):
    done = run(tmp_path, FAILING, "--project", "p", *program, "--flag")

    assert done.returncode == 1
    assert "Traceback" in done.stderr
    *_, error, report = done.stderr.splitlines()
    assert error.startswith("FileNotFoundError")
    assert report.startswith("tracekit: no model calls.")
    assert [(t.project, t.answer) for t in tracekit.Store().traces()] == [("p", "--FLAG")]


@pytest.mark.parametrize("own_store", [[], ["own.db"]])
def test_it_ends_with_the_cost_and_where_to_look(tmp_path, store_path, own_store):
    done = run(tmp_path, SPENDING, "app.py", *own_store)

    store = tmp_path / "own.db" if own_store else store_path
    assert (done.returncode, done.stdout) == (3, "done\n")
    assert done.stderr.splitlines()[-1] == (
        "tracekit: 2 model calls, 2,200 tokens, $0.00021 + 1 unpriced call."
        f" To see the traces: tracekit ui --store {store}"
    )
    assert len(tracekit.Store(store).traces()) == 2
