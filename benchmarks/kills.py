"""Kills writers at random moments, and runs several at full speed into one new file.

python benchmarks/kills.py [--kills 200] [--processes 4] [--spans 20000]

Needs fork: writers are forked from this process, to spare each its imports.
"""

import argparse
import itertools
import multiprocessing
import os
import random
import sqlite3
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

import tracekit
from tracekit.store import Store

FORK = multiprocessing.get_context("fork")
SPANS_IN_A_TRACE = 5
KILLS_FOR_A_FILE = 10


def record_trace(name):
    with tracekit.span(name, input=os.urandom(100).hex()):
        for number in range(SPANS_IN_A_TRACE - 1):
            with tracekit.span("step", kind="tool", input=number) as step:
                step.output = os.urandom(100).hex()


def write_until_killed(path, prefix, confirm):
    tracekit.init(store=path)
    for number in itertools.count():
        record_trace(f"{prefix}-{number}")
        with tracekit.span(f"{prefix}-open"):
            if tracekit.flush(60):
                confirm.send(f"{prefix}-{number}")


def kill_once(path, prefix, chance):
    """Returns the names of the traces that flush() confirmed."""
    confirmations, confirm = FORK.Pipe(duplex=False)
    writer = FORK.Process(target=write_until_killed, args=(path, prefix, confirm))
    writer.start()
    confirm.close()
    # Some die while they create or open the store; the rest, in the middle of writing.
    confirmed = [confirmations.recv()] if chance.random() < 0.75 else []
    time.sleep(chance.uniform(0, 0.1))
    writer.kill()
    writer.join()
    with suppress(EOFError), confirmations:
        while True:
            confirmed.append(confirmations.recv())
    return confirmed


def is_sound(path):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def kills(folder, count):
    chance = random.Random(7)
    confirmed = missing = damaged = running = 0
    for number in range(count):
        path = folder / f"killed-{number // KILLS_FOR_A_FILE}.db"
        names = kill_once(path, f"writer{number}", chance)
        with Store(path) as store:
            traces = store.traces()
        whole = {t.name for t in traces if (t.status, t.span_count) == ("ok", SPANS_IN_A_TRACE)}
        confirmed += len(names)
        missing += len(set(names) - whole)
        running += sum(trace.status == "running" for trace in traces)
        damaged += not is_sound(path)
    return [
        (f"Stores damaged by {count} kills", damaged),
        (f"Traces missing, of {confirmed:,} that flush() confirmed", missing),
        ("Traces left `running`", running),
    ]


def write_and_exit(path, spans):
    tracekit.init(store=path)
    for _ in range(spans // SPANS_IN_A_TRACE):
        record_trace("burst")


def burst(folder, processes, spans):
    path, began = folder / "shared.db", time.monotonic()
    writers = [FORK.Process(target=write_and_exit, args=(path, spans)) for _ in range(processes)]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    seconds = time.monotonic() - began
    with Store(path) as store:
        stored = sum(trace.span_count for trace in store.traces("status:ok"))
    sent = processes * (spans - spans % SPANS_IN_A_TRACE)
    return [
        (f"Spans lost, of {sent:,} from {processes} processes in {seconds:.1f} s", sent - stored),
        ("Stores damaged by them", int(not is_sound(path))),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--processes", type=int, default=4)
    parser.add_argument("--spans", type=int, default=20_000, help="for each process")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        Store(folder / "imports.db").close()
        rows = kills(folder, options.kills) + burst(folder, options.processes, options.spans)
    print("| Check | Count |\n|---|---|")
    for check, count in rows:
        print(f"| {check} | {count:,} |")
    sys.exit(any(count for _, count in rows))


if __name__ == "__main__":
    main()
