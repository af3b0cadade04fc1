"""How soon `tracekit ui` shows its first page, and how soon a large trace opens in Chromium.

python benchmarks/large_trace.py --spans 10000
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from statistics import median

from playwright.sync_api import sync_playwright
from support import large_store

from tracekit.store import Store

_QUIET = ["--disable-background-networking", "--disable-component-update"]
_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--spans", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    rounds = range(options.rounds)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "traces.db")
        trace_id = store_one_trace(path, options.spans)
        first_page(path)  # compiles the bytecode, as installing does
        print("| Median | Seconds | Server's peak memory |\n|---|--:|--:|")
        for name, paths in (
            ("a new store", [Path(folder, f"{n}.db") for n in rounds]),
            ("an existing store", [path for _ in rounds]),
        ):
            seconds, memory = zip(*map(first_page, paths), strict=True)
            print(f"| Start to first page, {name} | {median(seconds):.2f} | {memory[0]} |")
        with dashboard(path) as (url, pid):
            seconds = list(openings(f"{url}traces/{trace_id}", options.rounds))
            name = f"A trace of {options.spans:,} spans opens"
            print(f"| {name} | {median(seconds):.2f} | {peak_memory(pid)} |")


def store_one_trace(path, size):
    """Many agent runs, one after another, under the first one's root."""
    spans = large_store.agent_run(0, large_store.START)
    root = spans[0]
    while len(spans) < size:
        run = large_store.agent_run(len(spans), root.end + timedelta(seconds=1))
        run[0].parent_id, root.end = root.id, run[0].end
        spans += run
    for span in spans:
        span.trace_id = root.trace_id
    with Store(path) as store:
        store.add(spans[:size])
        assert store.trace(root.trace_id).span_count == size, "spans were lost"
    return root.trace_id


@contextmanager
def dashboard(path):
    command = [sys.executable, "-c", "from tracekit.cli import main; main()", "ui"]
    command += ["--store", str(path), "--port", "0", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http://\S+", server.stdout.readline())[0], server.pid
        finally:
            server.terminate()


def first_page(path):
    start = time.perf_counter()
    with dashboard(path) as (url, pid), _direct.open(url) as response:
        assert b"</html>" in response.read()
        return time.perf_counter() - start, peak_memory(pid)


def peak_memory(pid):
    status = Path(f"/proc/{pid}/status")
    if not status.exists():
        return "unknown"
    kilobytes = int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1])
    return f"{kilobytes * 1024 / 10**6:.0f} MB"


def openings(url, rounds):
    """Seconds from the request until rows are drawn, each time with an empty cache."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=_QUIET)
        for _ in range(rounds):
            page = browser.new_page()
            page.goto(url, wait_until="commit")
            drawn = "() => document.querySelector('[role=treeitem]') && performance.now()"
            yield page.wait_for_function(drawn).json_value() / 1000
            page.close()


if __name__ == "__main__":
    main()
