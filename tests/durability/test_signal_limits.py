import signal
import subprocess
import sys

import pytest

from tests.support import run_python

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")

TRACED = """
import os, signal, time, tracekit
tracekit.init()
with tracekit.span("step"):
    pass
assert tracekit.flush(60)
"""


def test_sigterm_ends_a_process_that_never_gives_up_the_gil():
    source = TRACED + "print(flush=True); sum(range(10**13))"
    with subprocess.Popen([sys.executable, "-c", source], stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.5)
            process.terminate()
            assert process.wait(60) in (-signal.SIGALRM, -signal.SIGTERM)
        finally:
            process.kill()


def test_a_signal_that_the_application_blocks_stays_pending(tmp_path):
    source = TRACED + (
        "signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})\n"
        "os.kill(os.getpid(), signal.SIGTERM)\n"
        "time.sleep(0.5)\n"
        "print(signal.SIGTERM in signal.sigpending())\n"
    )
    assert run_python(tmp_path, source).stdout == "True\n"
