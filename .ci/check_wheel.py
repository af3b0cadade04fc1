"""Runs the installed `tracekit demo`, and reads its dashboard as a browser would."""

import re
import subprocess
import sys
import threading
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

command = [Path(sys.executable).with_name("tracekit"), "demo", "--no-browser", "--port", "0"]
with subprocess.Popen([*command, "--store", "demo.db"], stdout=subprocess.PIPE, text=True) as demo:
    watchdog = threading.Timer(120, demo.kill)
    watchdog.start()
    try:
        origin = next(m[0] for line in demo.stdout if (m := re.search(r"http://[\d.:]+", line)))

        def get(path):
            return build_opener(ProxyHandler({})).open(origin + path).read().decode()

        listing = get("/")
        assert re.search(r"\$0\.0+[1-9]", listing), "the list shows no cost"
        links = set(re.findall(r'"(/(?:traces|static)/[^"#?]+)', listing))
        assert len(links) > 10, links
        assert all(map(get, links))
        print(f"The wheel's dashboard served {len(links)} traces and files")
    finally:
        watchdog.cancel()
        demo.terminate()
