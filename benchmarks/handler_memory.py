"""Memory that one handler keeps over many chain calls with 10 kB prompts.

python benchmarks/handler_memory.py [--calls 5000]
"""

import argparse
import gc
import sys
import tempfile
from pathlib import Path

from langchain_core.runnables import RunnableLambda

import tracekit

MOST_GROWTH = 5.0


def live_bytes():
    """Of all objects in reach of the collector. tracemalloc would take ten times as long."""
    sizes, level = {}, gc.get_objects()
    while level:
        new = {id(each): each for each in level if id(each) not in sizes}
        sizes.update((key, sys.getsizeof(each, 0)) for key, each in new.items())
        level = gc.get_referents(*new.values())
    return sum(sizes.values())


def megabytes_after(numbers, handler):
    chain = RunnableLambda(len)
    for number in numbers:
        chain.invoke(f"{number} " + "prompt " * 1430, {"callbacks": [handler]})
    tracekit.flush(120)
    gc.collect()
    return live_bytes() / 10**6


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--calls", type=int, default=5000)
    calls = parser.parse_args().calls
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        path = Path(folder, "traces.db")
        handler = tracekit.TraceHandler(store=path)
        early = megabytes_after(range(calls // 10), handler)
        growth = megabytes_after(range(calls // 10, calls), handler) - early
        with tracekit.Store(path) as store:
            stored = len(store.traces())
    print(f"| Calls | Stored | Growth after call {calls // 10:,} |\n|---|---|---|")
    print(f"| {calls:,} | {stored:,} | {growth:.1f} MB |")
    sys.exit(stored != calls or growth > MOST_GROWTH)


if __name__ == "__main__":
    main()
