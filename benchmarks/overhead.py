"""What each tracer adds to a span of a LangChain agent, in fresh processes and interleaved rounds.

scripts/benchmark overhead --only tracekit langsmith
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from support.processes import count_rows
from support.sink import running_sink
from support.tables import print_table, spread
from support.tracers import TRACERS, environment
from support.workload import ANSWER, SPANS_PER_RUN

MODES = ("invoke", "ainvoke")
PEERS = ("langsmith", "langfuse", "openinference")
CLOCKS = {"caller": "Caller's threads", "process": "Whole process", "wall": "Elapsed"}
WARM_UPS = 3

#: For each tracer, the seconds that each round's process reported.
Rounds = dict[str, list[dict[str, float]]]


def run_process(tracer: str, runs: int, modes: list[str]) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder, running_sink() as sink:
        store = Path(folder, "traces.db")
        arguments = [tracer, str(WARM_UPS), str(runs), *modes]
        process = subprocess.run(
            [sys.executable, "-m", "support.timed_runs", *arguments],
            cwd=Path(__file__).parent,
            env=environment(tracer, sink.url, store),
            stdout=subprocess.PIPE,
        )
        if process.returncode:
            raise SystemExit(f"The run of {tracer} failed. scripts/benchmark installs the peers.")
        arrived = count_rows(store, "spans") if store.exists() else sink.finished_spans()
        expected = 0 if tracer == "none" else (WARM_UPS + runs) * len(modes) * SPANS_PER_RUN
        if arrived != expected:
            raise SystemExit(f"{tracer} delivered {arrived:,} spans of {expected:,}")
        if sink.uploads and not sink.has_text(ANSWER):
            raise SystemExit(f"{tracer} delivered no content")
    return json.loads(process.stdout)


def measure(tracers: list[str], rounds: int, runs: int, modes: list[str]) -> Rounds:
    results: Rounds = {tracer: [] for tracer in tracers}
    for number in range(rounds):
        print(f"Round {number + 1} of {rounds}", file=sys.stderr)
        first = number % len(tracers)
        for tracer in tracers[first:] + tracers[:first]:
            results[tracer].append(run_process(tracer, runs, modes[:: -1 if number % 2 else 1]))
    return results


def added(results: Rounds, tracer: str, key: str, scale: float) -> list[float]:
    untraced = statistics.median(seconds[key] for seconds in results["none"])
    return [(seconds[key] - untraced) * scale for seconds in results[tracer]]


def report(results: Rounds, mode: str, runs: int) -> None:
    scale, keys = 1e6 / (runs * SPANS_PER_RUN), [f"{mode} {clock}" for clock in CLOCKS]
    rows = [["no tracer, in all", *(spread([r[k] * scale for r in results["none"]]) for k in keys)]]
    for tracer in list(results)[1:]:
        rows.append([tracer, *(spread(added(results, tracer, key, scale)) for key in keys)])

    def share(key: str) -> str:
        median = {tracer: statistics.median(added(results, tracer, key, 1)) for tracer in results}
        return f"{median['tracekit'] / min(median[peer] for peer in PEERS if peer in median):.2f}"

    if "tracekit" in results and results.keys() & PEERS:
        rows.append(["tracekit ÷ best peer", *map(share, keys)])
    print_table([f"`{mode}`: µs added to a span", *CLOCKS.values()], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    choices = list(TRACERS)[1:]
    parser.add_argument("--only", nargs="+", choices=choices, default=["bare", "tracekit", *PEERS])
    parser.add_argument("--modes", nargs="+", choices=MODES, default=list(MODES))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--runs", type=int, default=120, help="of the agent, in each mode and round"
    )
    options = parser.parse_args()
    if min(options.rounds, options.runs) < 1:
        parser.error("--rounds and --runs must be at least 1")
    results = measure(["none", *options.only], options.rounds, options.runs, options.modes)
    for mode in options.modes:
        report(results, mode, options.runs)
    print_table(
        ["Tracer", "Seconds of CPU added once, by imports and the first runs"],
        ([tracer, spread(added(results, tracer, "start", 1), 2)] for tracer in options.only),
    )


if __name__ == "__main__":
    main()
