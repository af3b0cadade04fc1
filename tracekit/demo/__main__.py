"""The process in which `tracekit demo` records."""

import sys

from tracekit.demo.recording import record_scenarios
from tracekit.store.writer import flush

record_scenarios()
if not flush(timeout=30):
    sys.exit("The demo's traces could not be written to the store.")
