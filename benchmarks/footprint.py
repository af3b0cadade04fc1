"""What tracekit costs by being there: its import, an idle decorator, the first price, and memory.

scripts/benchmark footprint --only memory --spans 1000000
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from support.probes import BLOCKS, SPANS_PER_TRACE
from support.processes import count_rows, plain_environment
from support.tables import print_table, spread

PARTS = ("import", "decorator", "stall", "memory")
_PROBE = ("-m", "support.probes")
_IMPORT = (
    "import time{}; start = time.perf_counter(); "
    "import tracekit; print((time.perf_counter() - start) * 1000)"
)


def figures(*arguments: str, spans: int | None = None) -> Iterator[list[float]]:
    """Each line that a fresh Python prints. Its new store must then hold this many spans."""
    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder, "traces.db")
        with subprocess.Popen(
            [sys.executable, *arguments],
            cwd=Path(__file__).parent,
            env=plain_environment() | {"TRACEKIT_STORE": str(store)},
            stdout=subprocess.PIPE,
        ) as process:
            yield from (list(map(float, line.split())) for line in process.stdout)
        if process.returncode:
            raise SystemExit(f"python {' '.join(arguments)} failed")
        if spans is not None and (stored := count_rows(store, "spans")) != spans:
            raise SystemExit(f"{stored:,} spans of {spans:,} were stored")


def repeated(rounds: int, *arguments: str) -> str:
    return spread([figure for _ in range(rounds) for (figure,) in figures(*arguments)])


def timings(parts: list[str], rounds: int) -> Iterator[tuple[str, str]]:
    if "import" in parts:
        repeated(1, "-c", _IMPORT.format(""))  # caches the bytecode
        yield "`import tracekit`, ms", repeated(rounds, "-c", _IMPORT.format(""))
        usual = _IMPORT.format(", asyncio, dataclasses, json, logging")
        yield "The same after asyncio, dataclasses, json, logging", repeated(rounds, "-c", usual)
    if "decorator" in parts:
        yield "Added by a decorator with tracing off, ns", repeated(rounds, *_PROBE, "decorator")
        loaded = repeated(rounds, *_PROBE, "decorator", "langchain_core.runnables.base")
        yield "The same with LangChain imported", loaded
    if "stall" in parts:
        for block in BLOCKS:
            yield f"Longest stall under {block}, ms", repeated(rounds, *_PROBE, "stall", block)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--spans", type=int, default=50_000, help="over which to watch memory")
    options = parser.parse_args()
    traces = options.spans // SPANS_PER_TRACE
    if min(options.rounds, traces) < 1:
        parser.error(f"--rounds must be at least 1, and --spans at least {SPANS_PER_TRACE}")
    if set(options.only) != {"memory"}:
        print_table(["Cost", "Median (range)"], timings(options.only, options.rounds))
    if "memory" in options.only:
        curve = figures(*_PROBE, "memory", str(traces), spans=traces * SPANS_PER_TRACE)
        rows = ([f"{figure:,.0f}" for figure in line] for line in curve)
        print_table(["Spans recorded", "Seconds", "Resident MB"], rows)


if __name__ == "__main__":
    main()
