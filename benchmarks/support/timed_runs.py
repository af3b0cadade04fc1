"""One measured process of overhead.py: TRACER WARM_UPS RUNS MODE... Prints seconds as JSON."""

import asyncio
import gc
import json
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from support.scripted_agent import build_agent
from support.tracers import TRACERS


class CallerClock:
    """CPU time of this thread and of the work that it hands to executors, at any depth.

    What a tracer's own threads hand to their executors is not the caller's.
    """

    def __init__(self) -> None:
        self._handed_over: list[float] = []
        role, submit = threading.local(), ThreadPoolExecutor.submit
        role.is_caller = True

        def timed(work, /, *args, **kwargs):
            role.is_caller, start = True, time.thread_time()
            try:
                return work(*args, **kwargs)
            finally:
                role.is_caller = False
                self._handed_over.append(time.thread_time() - start)

        def submit_timed(executor, /, *args, **kwargs):
            if getattr(role, "is_caller", False):
                return submit(executor, timed, *args, **kwargs)
            return submit(executor, *args, **kwargs)

        ThreadPoolExecutor.submit = submit_timed

    def __call__(self) -> float:
        return time.thread_time() + sum(self._handed_over)


def main(tracer: str, warm_ups: str, runs: str, *modes: str) -> None:
    caller_time = CallerClock()
    callbacks, flush = TRACERS[tracer]()
    agent, loop = build_agent(), asyncio.new_event_loop()

    def run(mode: str, times: int) -> None:
        for _ in range(times):
            question = {"messages": [("user", "Can I return it?")]}
            if mode == "invoke":
                agent.invoke(question, {"callbacks": callbacks})
            else:
                loop.run_until_complete(agent.ainvoke(question, {"callbacks": callbacks}))

    for mode in modes:
        run(mode, int(warm_ups))
    flush()
    seconds = {"start": time.process_time()}
    for mode in modes:
        gc.collect()
        process, caller, wall = time.process_time(), caller_time(), time.perf_counter()
        run(mode, int(runs))
        seconds[f"{mode} wall"] = time.perf_counter() - wall
        seconds[f"{mode} caller"] = caller_time() - caller
        flush()
        seconds[f"{mode} process"] = time.process_time() - process
    print(json.dumps(seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
