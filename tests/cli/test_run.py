import subprocess
import sys

import pytest

import tracekit

PROGRAM = """
import sys
from langchain_core.runnables import RunnableLambda
RunnableLambda(str.upper).invoke(sys.argv[1])
open("missing.txt")
"""


@pytest.mark.parametrize("program", [["app.py"], ["-m", "app"]])
def test_a_program_is_traced_and_keeps_its_arguments_and_errors(tmp_path, program):
    (tmp_path / "app.py").write_text(PROGRAM)
    done = subprocess.run(
        [sys.executable, "-m", "tracekit", "run", "--project", "p", *program, "--flag"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )

    assert done.returncode == 1
    assert "Traceback" in done.stderr
    assert "FileNotFoundError" in done.stderr
    assert [(t.project, t.answer) for t in tracekit.Store().traces()] == [("p", "--FLAG")]
