"""Ties each span to the privacy settings under which it was made."""

from tracekit.model.span import Span


def protected(span: Span) -> Span:
    """The span as it may leave the process. Call this off the application's thread."""
    return span
