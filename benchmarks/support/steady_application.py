"""Records a priced call ten times a second until it is killed: `HOW idle|busy`."""

import sys
import time
from contextlib import nullcontext

import tracekit


def pause(is_busy: bool) -> None:
    until = time.monotonic() + 0.1
    while time.monotonic() < until:
        if not is_busy:
            time.sleep(0.01)


def main(how: str, load: str) -> None:
    block = nullcontext()
    if how == "init()":
        tracekit.init()
    elif how == "tracing()":
        block = tracekit.tracing()
    else:
        block = tracekit.use_handlers(tracekit.TraceHandler())
    with block:
        while True:
            with tracekit.span("run", input=f"question {time.time()}"):
                with tracekit.span("call", kind="llm", input=f"prompt {time.time()}") as call:
                    call.model, call.usage = "gpt-4o", tracekit.Usage(100, 10)
                pause(load == "busy")


if __name__ == "__main__":
    main(*sys.argv[1:])
