"""Scorers for `tracekit.evaluate`. Any function can be one too."""

from tracekit.evaluation.checks import contains, exact, numeric, regex, tool_sequence
from tracekit.evaluation.grader import qa_grader

__all__ = ["contains", "exact", "numeric", "qa_grader", "regex", "tool_sequence"]
